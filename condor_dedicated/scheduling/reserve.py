"""Makes room for one job where no gate is kept. Each pass starts from what the pool shows."""

from __future__ import annotations

import time
from collections.abc import Sequence

from condor_dedicated.condor import admin
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.planning.forecast import Forecast, IdleClaimsAre
from condor_dedicated.scheduling.queue import (
    brief_queue,
    capacity_of,
    collector_is_refilling,
    slots_for,
    whole_ads,
)
from condor_dedicated.scheduling.reservation import LAG, Hosts, holds_for
from condor_dedicated.util.errors import Problem

PATIENCE = 600  # seconds for which a job may leave its room unused, before the hosts are given back
REFILLING = "the collector has just restarted, and has yet to hear from all hosts. Try again in a few minutes"
_MOST_AHEAD = 100


class Reserver:
    """The keeper of one dedicated scheduler's reservation. It has one at a time."""

    def __init__(self, hosts: Hosts) -> None:
        self.hosts, self._tools = hosts, hosts.tools
        self.schedd = schedd_of(next(iter(hosts.all.values())).ad.string("DedicatedScheduler") or "")

    def by_hand(self, cluster: int) -> bool:
        """Make room for this job now. Returns whether any host had to be reserved."""
        queue = brief_queue(self._tools, self.schedd)
        if not (wanted := [job for job in queue if job.cluster == cluster and job.waits]):
            raise Problem(f"{self.schedd} has no idle parallel job {cluster}")
        if marked := [host for host in self.hosts.all.values() if host.gave_up_on == cluster]:
            self.hosts.on_each(
                marked, lambda host: host.update(self._tools, {"DedicatedGaveUpOn": "undefined"})
            )
            time.sleep(LAG)  # a pass that still saw the mark would end the new reservation
        if (reserved := self._make_room(wanted, queue, cluster)) is None:
            if collector_is_refilling(self._tools):
                raise Problem(REFILLING)
            raise Problem(
                f"no room can be made for job {cluster}: it would not fit the open hosts even if they were "
                "empty. A host with partitionable slots counts only once this release's init has run on it. "
                f"See: condor-dedicated doctor {cluster}"
            )
        return reserved

    def tend(self, after: int | None, by_hand: int | None = None) -> bool:
        """Keep up a reservation made by hand, or make one for a job that has waited `after` seconds.

        Returns whether there is one now. With `after` None, only one made by hand is touched.
        """
        by_hand = by_hand or self.hosts.by_hand
        if after is None and by_hand is None and not any(host.by_hand for host in self.hosts.held):
            return False
        queue, now = brief_queue(self._tools, self.schedd), time.time()
        line = [job for job in queue if job.waits and job.cluster not in self.hosts.given_up]
        if any(job.is_gated(now) for job in queue):  # a planner keeps the hosts
            return any(job.cluster == by_hand for job in line)
        reserved = self._make_room([job for job in line if job.cluster == by_hand], queue, by_hand)
        if reserved is None and after is not None:
            reserved = self._make_room(
                [job for job in line if now - (job.entered or now) >= after], queue, None
            )
        if reserved is not None:
            return reserved
        held = [host for job in line for host in self.hosts.held_for(job.cluster)]
        if held and collector_is_refilling(self._tools):  # the job's other hosts have yet to show
            self.hosts.on_each(held, lambda host: host.renew(self._tools))
            return True
        self.hosts.release(self.hosts.held)
        return False

    def _make_room(self, wanted: Sequence[Job], queue: Sequence[Job], by_hand: int | None) -> bool | None:
        """For the first of them that fits. Whether hosts are reserved, or None if none fits."""
        if not (line := whole_ads(self._tools, self.schedd, wanted)):
            return None
        capacity, shapes = capacity_of(self._tools, self.schedd, slots_for(self._tools, line), queue)
        # The scheduler gathers static slots by itself.
        slots = [slot for slot in capacity.slots if self.hosts.can_hold(slot) or not slot.partitionable]
        forecast = Forecast(
            capacity, shapes, line, backfill=False, idle_claims=IdleClaimsAre.FREE, slots=slots
        )
        if not forecast.starts:
            return None
        start = forecast.starts[0]
        cluster = forecast.jobs[start.job].cluster
        before = self.hosts.held_for(cluster)
        since = max((host.ready_since for host in before), default=0) or forecast.now
        is_ready = start.time <= forecast.now
        if is_ready and forecast.now - since > PATIENCE:
            self.hosts.report(f"Job {cluster} has not used its room. See: condor-dedicated doctor {cluster}")
            self.hosts.release(before, cluster)
            return False
        # The scheduler plans for the jobs in front first, so refusing them would stall it.
        waiting = [job.cluster or 0 for job in queue if job.waits]
        ahead = waiting[: waiting.index(cluster or 0)][:_MOST_AHEAD]
        holds = holds_for(forecast, [start], ahead)
        self.hosts.hold(holds, by_hand, since if is_ready else 0)
        if is_ready:  # or the schedd may not look for SCHEDD_INTERVAL; 25.14 ignores it
            admin.reschedule(self._tools, self.schedd)
        return any(name in self.hosts.all for name in holds)
