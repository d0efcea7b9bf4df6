"""Makes room for a parallel job. Each pass starts from what the pool shows, so a crash loses nothing."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor import admin
from condor_dedicated.condor.config.fragment import DRAIN_REASON
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.tools import Tools
from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Offers, emptied
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import CannotTell
from condor_dedicated.diagnosis.model.site_policy import makes_way
from condor_dedicated.diagnosis.model.slots import Slot, heeds_reservations
from condor_dedicated.scheduling.queue import collector_is_refilling, fits_of, idle_jobs, slots_for
from condor_dedicated.scheduling.reservation import LAG, ReservableHost
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import host_ranges

PATIENCE = 600  # seconds for which a job may leave its room unused, before the hosts are given back
REFILLING = "the collector has just restarted, and has yet to hear from all hosts. Try again in a few minutes"
_MOST_PRUNED = 300  # slots; pruning takes time with the square of their number
_RESUMED = {"Draining": "false", "Start": "true", "Requirements": "START", "State": '"Unclaimed"'}


@dataclass
class Reserver:
    """The keeper of one dedicated scheduler's reservation. It has one at a time."""

    tools: Tools
    hosts: Mapping[str, ReservableHost]
    report: Callable[[str], None]

    @property
    def schedd(self) -> str:
        return schedd_of(next(iter(self.hosts.values())).ad.string("DedicatedScheduler") or "")

    def held_for(self, cluster: int | None) -> list[ReservableHost]:
        return [host for host in self.hosts.values() if cluster is not None and host.cluster == cluster]

    @property
    def left_draining(self) -> list[ReservableHost]:
        """Hosts that were given back before the collector showed their draining, or just as it began."""
        return [host for host in self.hosts.values() if host.draining and host.cluster is None]

    def by_hand(self, cluster: int) -> bool:
        """Make room for this job now. Returns whether any host had to be reserved."""
        jobs = idle_jobs(self.tools, self.schedd)
        if not (wanted := [job for job in jobs if job.cluster == cluster]):
            raise Problem(f"{self.schedd} has no idle parallel job {cluster}")
        if marked := [host for host in self.hosts.values() if host.gave_up_on == cluster]:
            _on_each(marked, lambda host: host.forget_giving_up(self.tools))
            time.sleep(LAG)  # a pass that still saw the mark would end the new reservation
        if (reserved := self._make_room(wanted, jobs, by_hand=True)) is None:
            if collector_is_refilling(self.tools):
                raise Problem(REFILLING)
            raise Problem(
                f"no room can be made for job {cluster}: it would not fit the open hosts even if they were "
                "empty. A host with partitionable slots counts only once this release's init has run on it. "
                f"See: condor-dedicated doctor {cluster}"
            )
        return reserved

    def tend(self, after: int | None) -> bool:
        """Keep up a reservation made by hand, or make one for a job that has waited `after` seconds.

        Returns whether there is one now. With `after` None, only one made by hand is touched.
        """
        manual = {host.cluster for host in self.hosts.values() if host.by_hand}
        if after is None and not manual:
            return False
        jobs = idle_jobs(self.tools, self.schedd)
        hopeless = {host.gave_up_on for host in self.hosts.values()}
        manual -= hopeless  # the collector shows a cancel host by host
        reserved = self._make_room([job for job in jobs if job.cluster in manual], jobs, by_hand=True)
        if reserved is None and after is not None:
            due = [job for job in jobs if _waited(job) >= after and job.cluster not in hopeless]
            reserved = self._make_room(due, jobs, by_hand=False)
        if reserved is not None:
            return reserved
        held = [host for job in jobs if job.cluster not in hopeless for host in self.held_for(job.cluster)]
        if held and collector_is_refilling(self.tools):  # the job's other hosts have yet to show
            _on_each(held, lambda host: host.renew(self.tools))
            return True
        self.release(self.hosts.values())
        return False

    def release(self, hosts: Iterable[ReservableHost], gave_up: bool = False) -> None:
        if held := [host for host in hosts if host.until or host.draining]:
            _on_each(held, lambda host: host.release(self.tools, gave_up))
            self.report(f"Gave back {host_ranges(host.name for host in held)}.")

    def _make_room(self, candidates: Sequence[Job], queue: Sequence[Job], by_hand: bool) -> bool | None:
        """Make room for the first candidate that fits. Whether hosts are reserved, or None if none fits."""
        if not candidates:
            return None
        line, wanted = queue[: queue.index(candidates[-1]) + 1], set(candidates)
        admitted = []  # the scheduler plans for the jobs in front first, so refusing them would stall it
        ads = map(self._as_if_unreserved, slots_for(self.tools, line))
        for fit in fits_of(self.tools, self.schedd, line, ads):
            with suppress(CannotTell):
                if fit.fits(fit.capacity.empty, matches_now):
                    admitted.append(fit.job.cluster or 0)
                    if fit.job in wanted and (slots := self._choose(fit)):
                        return self._hold(fit, slots, admitted, by_hand)
        return None

    def _as_if_unreserved(self, ad: Ad) -> Ad:
        host = self.hosts.get(ad.string("Machine") or "")
        if host is None or not (host.until or host.draining):
            return ad
        # From the start of draining until a moment after its end, the ad has lost its START. The host was
        # open when it was chosen.
        lost = ad.boolean("Draining") or ad.string("State") == "Drained" or not heeds_reservations(ad)
        ours = ad.string("DrainReason") in (None, DRAIN_REASON)
        resumed = _RESUMED if lost and ours and not ad.boolean("DynamicSlot") else {}
        return ad.updated({"DedicatedAdmits": "true", **resumed})

    def _choose(self, fit: Fit) -> list[Slot]:
        """The fewest slots that hold the job once they are empty, from those that should be so soonest."""
        held = {host.name for host in self.held_for(fit.job.cluster)}

        def cost(slot: Slot) -> tuple[object, ...]:
            parallel = _has_parallel_job(slot)
            busy = 1 - slot.free.get("cpus", 0) / (slot.total.get("cpus") or 1)
            # A static slot needs no reservation: it is free, or RANK evicts its serial job.
            return slot.host not in held and slot.partitionable, parallel, slot.partitionable, busy, slot.name

        def enough(slots: Sequence[Slot]) -> bool:
            return fit.fits(emptied(slots), matches_now)

        def is_usable(slot: Slot) -> bool:
            if slot.partitionable:
                return slot.host in self.hosts
            return makes_way(slot) or slot not in with_serial_jobs

        with_serial_jobs = {claim.slot for claim in fit.capacity.claims if not claim.parallel}
        slots = sorted(filter(is_usable, fit.capacity.slots), key=cost)
        if not enough(slots):
            return []
        low, high = 1, len(slots)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if enough(slots[:middle]) else (middle + 1, high)
        offers = emptied(slots[:high]).items
        chosen = [one.slot for one in offers if any(shape.room_in(one, matches_now) for shape in fit.needs)]
        if fit.job.needs_group:
            chosen = [slot for slot in chosen if slot.group == chosen[-1].group]
        for slot in chosen[::-1] if len(chosen) <= _MOST_PRUNED else ():
            if enough(fewer := [other for other in chosen if other is not slot]):
                chosen = fewer
        return chosen

    def _hold(self, fit: Fit, slots: Sequence[Slot], admitted: Sequence[int], by_hand: bool) -> bool:
        cluster, chosen = fit.job.cluster, set(slots)
        hosts = {slot.host: self.hosts[slot.host] for slot in slots if slot.partitionable}
        before = self.held_for(cluster)
        free = [
            offer for offer in fit.capacity.now.items if offer.slot in chosen and offer.slot.partitionable
        ]
        static = emptied(slot for slot in slots if not slot.partitionable and not _has_parallel_job(slot))
        ready = fit.fits(Offers((*free, *static.items)), matches_now)
        since = (max((host.ready_since for host in before), default=0) or int(time.time())) if ready else 0
        if since and time.time() - since > PATIENCE:
            self.report(f"Job {cluster} has not used its room. See: condor-dedicated doctor {cluster}")
            self.release(before, gave_up=True)
            return False
        lacking: Counter[str] = Counter()  # nodes that a host will have room for only once it is empty
        for sign, offers in ((1, emptied(chosen).items), (-1, free)):
            for offer in offers:
                lacking[offer.slot.host] += sign * sum(one.room_in(offer, matches_now) for one in fit.needs)

        def hold(host: ReservableHost) -> None:
            host.reserve(self.tools, admitted, by_hand, since)
            if lacking[host.name] > 0 and not ready:
                host.drain(self.tools)
            else:
                host.stop_draining(self.tools)

        self.release(host for host in self.hosts.values() if host.name not in hosts)
        _on_each(hosts.values(), hold)
        if hosts and (set(hosts) != {host.name for host in before} or by_hand != before[0].by_hand):
            self.report(f"Reserved {host_ranges(hosts)} for job {cluster}.")
        if ready and hosts:  # or the schedd may not look for SCHEDD_INTERVAL; 25.14 ignores it
            admin.reschedule(self.tools, self.schedd)
        return bool(hosts)


def _has_parallel_job(slot: Slot) -> bool:
    return any(ad.integer("JobUniverse") == 11 and ad.string("Activity") != "Idle" for ad in slot.claims)


def _waited(job: Job) -> float:
    now = job.ad.integer("ServerTime") or time.time()
    return now - (job.ad.integer("EnteredCurrentStatus") or job.ad.integer("QDate") or now)


def _on_each(hosts: Iterable[ReservableHost], action: Callable[[ReservableHost], None]) -> None:
    """Act on all hosts side by side. The first failure is raised once all have been tried."""
    with ThreadPoolExecutor(16) as threads:
        for outcome in [threads.submit(action, host) for host in hosts]:
            outcome.result()
