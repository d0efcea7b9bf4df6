"""Carries out the plan on a submit host: holds hosts, and lets one job at a time through to the scheduler."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from condor_dedicated.condor import admin
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.model.capacity import Offer
from condor_dedicated.diagnosis.model.jobs import IDLE, RUNNING, Job, is_forgotten
from condor_dedicated.diagnosis.model.pool import NO_AD, CannotTell
from condor_dedicated.diagnosis.model.slots import amounts
from condor_dedicated.diagnosis.planning.forecast import Forecast, caps_of
from condor_dedicated.diagnosis.planning.plan import Start
from condor_dedicated.scheduling import gate
from condor_dedicated.scheduling.queue import capacity_of, daemon_ads, slots_for, whole_ads
from condor_dedicated.scheduling.reservation import Hosts, holds_for

_HELD_AHEAD, _MOST_HELD = 120, 8  # hosts are held for the first job that waits, and for those due this soon
_PATIENCE = 90  # seconds for a job to start once it is let through, beside the schedd's own timers
_SET_ASIDE = 300  # seconds for which one that did not is left out of the plan
_LOST_ITS_ROOM = 15  # seconds: a job that is due later than this goes back behind its gate
_SETTLING = 15  # seconds for which the pool is still watched, once no job waits and none has ended
_SHORT_TIMEOUT = 30  # idle claims that last no longer are waited out


class Schedd(NamedTuple):
    """The schedd's name, its SCHEDD_INTERVAL and UNUSED_CLAIM_TIMEOUT, and the caps on cores."""

    name: str
    interval: int
    claim_timeout: int
    caps: Mapping[str, int]


class Gatekeeper:
    """All that it remembers can be lost: the next process starts again from the queue and the slots."""

    def __init__(self, tools: Tools, schedd: Schedd, report: Callable[[str], None]) -> None:
        self._tools, self._schedd, self._report = tools, schedd, report
        self._opened: int | None = None
        self._due = math.inf  # when that job should have started
        self._ready_since: dict[int | None, float] = {}
        self._running: set[int | None] = set()
        self._watch_until = time.time() + _SETTLING
        self._free, self._held = 0.0, 0  # cores and hosts, at the last look

    def keep_gates(self, queue: Sequence[Job]) -> None:
        """This needs the schedd alone."""
        opened = next((job for job in queue if job.cluster == self._opened and job.status == IDLE), None)
        if opened is None:
            self._opened = None
        elif time.time() > self._due:
            self._report(
                f"Job {opened.cluster} has not started. See: condor-dedicated doctor {opened.cluster}"
            )
            gate.set_aside(self._tools, opened, _SET_ASIDE)
            self._opened = None
        gate.keep_closed(self._tools, queue, self._opened)

    def carry_out(self, queue: Sequence[Job]) -> None:
        now, running = time.time(), {job.cluster for job in queue if job.status == RUNNING}
        line = [job for job in queue if job.waits and not job.is_set_aside(now)]
        if line or running != self._running:
            self._running, self._watch_until = running, now + _SETTLING
        is_starting = self._opened is not None and all(job.cluster != self._opened for job in line)
        if now > self._watch_until or is_starting:  # the queue does not yet say which slots it has
            return
        if line:
            ads = daemon_ads(self._tools, "schedds")
            schedd = next((ad for ad in ads if ad.string("Name") == self._schedd.name), NO_AD)
            line = whole_ads(self._tools, None, [job for job in line if not is_forgotten(job, schedd)])
        capacity, shapes = capacity_of(self._tools, self._schedd.name, slots_for(self._tools, line), queue)
        hosts = Hosts(self._tools, (slot.ad for slot in capacity.slots), self._report)
        line.sort(key=lambda job: (job.cluster != self._opened, job.cluster != hosts.by_hand))
        forecast = Forecast(capacity, shapes, line, self._schedd.caps, backfill=True, reuses_claims=True)
        try:
            hosts.hold(holds_for(forecast, _held(forecast, hosts)), hosts.by_hand)
        except ToolError as error:  # the job may yet win the race for that host
            self._report(str(error))
        if self._opened is None:
            self._open_next(forecast, hosts, line)
        elif start := next((it for it in forecast.starts if _cluster(forecast, it) == self._opened), None):
            self._watch(forecast, hosts, start)
        self._offer_free_cores(forecast, hosts)

    def _open_next(self, forecast: Forecast, hosts: Hosts, line: Sequence[Job]) -> None:
        ready = (it for it in forecast.starts if it.time <= forecast.now or _gathers(forecast, hosts, it))
        start = next(ready, None)
        job = (
            forecast.jobs[start.job]
            if start
            else next((it for it in line if _is_a_puzzle(forecast, it)), None)
        )
        self._ready_since = {job.cluster: self._ready_since.get(job.cluster, time.time())} if job else {}
        if job is None or (start and self._awaits_idle_claims(forecast, start)):
            return
        gate.let_through(self._tools, job)
        self._opened = job.cluster
        self._due = time.time() + self._patience(forecast)
        passing = f", while {start.passes.name} waits" if start and start.passes else ""
        self._report(f"Let job {job.cluster} through{passing}.")
        admin.reschedule(self._tools, self._schedd.name)

    def _watch(self, forecast: Forecast, hosts: Hosts, start: Start) -> None:
        if start.time > forecast.now and _gathers(forecast, hosts, start):
            self._due = time.time() + self._patience(forecast)
        elif start.time > forecast.now + _LOST_ITS_ROOM:
            self._report(f"Job {self._opened} has lost its room, and waits again.")
            self._opened = None

    def _patience(self, forecast: Forecast) -> int:
        has_claims = any(claim.slot.partitionable for claim in forecast.capacity.idle)
        return _PATIENCE + self._schedd.interval + (self._schedd.claim_timeout if has_claims else 0)

    def _awaits_idle_claims(self, forecast: Forecast, start: Start) -> bool:
        """A job that took some would lose them while it waits for the rest, or hold more than it needs."""
        fit, timeout = forecast.fit(forecast.jobs[start.job]), self._schedd.claim_timeout
        if (
            not 0 < timeout <= _SHORT_TIMEOUT
            or time.time() > self._ready_since[fit.job.cluster] + timeout + 3
        ):
            return False
        usable = [
            claim
            for claim in forecast.capacity.claims
            if claim.slot.partitionable
            and forecast.capacity.is_left_over(claim)
            and any(it.room_in(Offer(claim.slot, amounts(claim.ad), False), matches_now) for it in fit.needs)
        ]
        sizes = {claim.ad.integer("Cpus") for claim in usable}
        are_enough = len(usable) >= fit.job.nodes and sizes == {start.job.cores / fit.job.nodes}
        return bool(usable) and not (are_enough and start.passes is None)

    def _offer_free_cores(self, forecast: Forecast, hosts: Hosts) -> None:
        """The negotiator would not come by itself for a minute. A job that is let through brings it too."""
        slots = forecast.slots
        free = sum(slot.free["cpus"] for slot in slots if slot.partitionable or not slot.claims)
        held = len(hosts.held)
        if (
            free
            and self._opened is None
            and not self._ready_since
            and (free > self._free or held < self._held)
        ):
            for negotiator in daemon_ads(self._tools, "negotiators"):
                admin.negotiate(self._tools, negotiator.string("MyAddress") or "")
        self._free, self._held = free, held


def _cluster(forecast: Forecast, start: Start) -> int | None:
    return forecast.jobs[start.job].cluster


def _held(forecast: Forecast, hosts: Hosts) -> list[Start]:
    starts = [it for it in forecast.starts if _cluster(forecast, it) not in hosts.given_up]
    first = next((it for it in starts if it.time > forecast.now), None)
    ready = [it for it in starts if it.time <= forecast.now][:_MOST_HELD]
    soon = [it for it in starts if forecast.now < it.time <= forecast.now + _HELD_AHEAD][:_MOST_HELD]
    return [it for it in starts if it is first or it in ready or it in soon]


def _gathers(forecast: Forecast, hosts: Hosts, start: Start) -> bool:
    """Whether it is first in line, and waits for static slots that only the scheduler can keep for it."""
    slots = (forecast.slots[index] for index in start.placement)
    waits = any(not slot.partitionable and slot.claims and not hosts.can_hold(slot) for slot in slots)
    return waits and start is forecast.starts[0] and not start.job.caps


def _is_a_puzzle(forecast: Forecast, job: Job) -> bool:
    """Whether the plan finds no place for a job that may have one. Only the scheduler can tell."""
    if job in forecast.of or job.cores > min(
        (cap for _, cap in caps_of(job, forecast.caps)), default=math.inf
    ):
        return False
    with suppress(CannotTell):
        fit = forecast.fit(job)
        return len(fit.needs) > 1 and fit.fits(fit.capacity.empty, matches_now)
    return True
