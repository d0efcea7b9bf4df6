"""Carries out the plan on a submit host: holds hosts, and lets one job at a time through to the scheduler."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from condor_dedicated.condor import admin
from condor_dedicated.condor.codes import IDLE, RUNNING
from condor_dedicated.condor.names import startd_of
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.diagnosis.matching.autocluster import matches_now
from condor_dedicated.diagnosis.model.jobs import Job, is_forgotten
from condor_dedicated.diagnosis.model.pool import NO_AD, CannotTell
from condor_dedicated.diagnosis.model.timers import seconds
from condor_dedicated.diagnosis.planning.expected import SET_ASIDE_SECONDS, planners_line
from condor_dedicated.diagnosis.planning.forecast import Forecast, IdleClaimsAre
from condor_dedicated.diagnosis.planning.plan import Start
from condor_dedicated.scheduling import gate
from condor_dedicated.scheduling.idle_claims import IdleClaims
from condor_dedicated.scheduling.queue import capacity_of, daemon_ads, slots_for, whole_ads
from condor_dedicated.scheduling.reservation import Hosts, holds_for
from condor_dedicated.snapshot.model import HostConfig

_HELD_AHEAD, _MOST_HELD = 120, 8  # hosts are held for the first job that waits, and for those due this soon
_PATIENCE = 90  # seconds for a job to start once it is let through, beside the schedd's own timers
_LOST_ITS_ROOM = 15  # seconds: a job that is due later than this goes back behind its gate
_CLAIMS_END = 12  # seconds within which a startd ends an idle claim when asked to
_LEFT_ALONE = 120  # seconds for which a startd that has failed is not asked again
_SETTLING = 15  # seconds for which the pool is still watched, once no job waits and none has ended


class Gatekeeper:
    """All that it remembers can be lost: the next process starts again from the queue and the slots."""

    def __init__(self, tools: Tools, schedd: str, config: HostConfig, report: Callable[[str], None]) -> None:
        self._tools, self._schedd, self._config, self._report = tools, schedd, config, report
        self._opened: int | None = None
        self._is_passing = False
        self._due = math.inf  # when that job should have started
        self._gathered = 0  # the most claims that it has had
        self._ready_since = math.inf  # since when the next job could have been let through
        self._claims = IdleClaims()
        self._left_alone: dict[str, float] = {}  # startds, and until when
        self._running: set[int | None] = set()
        self._watch_until = time.time() + _SETTLING
        self._free, self._held = 0.0, 0  # cores and hosts, at the last look

    def carry_out(self, queue: Sequence[Job]) -> None:
        """The gates are renewed last, so that they open by themselves if no plan can be made."""
        forgotten = self._forgotten(queue)
        queue = [job for job in queue if job.cluster not in forgotten]
        opened = next((job for job in queue if job.cluster == self._opened and job.status == IDLE), None)
        self._opened = opened.cluster if opened else None
        if opened and time.time() > self._due:
            self._report(f"Job {opened.cluster} has not started, and is set aside.")
            gate.set_aside(self._tools, opened, SET_ASIDE_SECONDS)
            self._opened = None
        elif self._is_watching(queue):
            self._plan(queue)
        gate.keep_closed(self._tools, queue, [*forgotten, self._opened or 0])

    def _forgotten(self, queue: Sequence[Job]) -> set[int]:
        """Their gates are left to open. A release that has mended the fault then starts them."""
        ads = daemon_ads(self._tools, "schedds") if any(job.waits for job in queue) else ()
        schedd = next((ad for ad in ads if ad.string("Name") == self._schedd), NO_AD)
        return {job.cluster or 0 for job in queue if is_forgotten(job, schedd)}

    def _is_watching(self, queue: Sequence[Job]) -> bool:
        now, running = time.time(), {job.cluster for job in queue if job.status == RUNNING}
        if any(job.waits for job in queue) or running != self._running:
            self._running, self._watch_until = running, now + _SETTLING
        # Once a job has its slots, the queue does not say which they are until it runs.
        is_starting = any(job.cluster == self._opened and not job.waits for job in queue)
        return now <= self._watch_until and not is_starting

    def _plan(self, queue: Sequence[Job]) -> None:
        # A job that has been let through goes first on every host, unless it passes one that waits.
        first = [self._opened] if self._opened and not self._is_passing else []
        waiting = planners_line([job for job in queue if job.waits], time.time(), first)
        line = whole_ads(self._tools, None, waiting)
        slots = slots_for(self._tools, line)
        capacity, shapes = capacity_of(self._tools, self._schedd, slots, queue, self._config)
        self._left_alone = {name: until for name, until in self._left_alone.items() if until > time.time()}
        asked = (slot.ad for slot in capacity.slots if startd_of(slot.name) not in self._left_alone)
        hosts = Hosts(self._tools, asked, self._report)
        line.sort(key=lambda job: (job.cluster not in first, job.cluster != hosts.by_hand))
        forecast = Forecast(capacity, shapes, line, backfill=True, idle_claims=IdleClaimsAre.ENDED)
        with self._going_on(hosts):
            hosts.hold(holds_for(forecast, _held(forecast, hosts), first), hosts.by_hand)
        if self._opened is not None:
            self._watch(forecast, hosts)
        else:
            self._choose(forecast, hosts, queue, line)

    def _choose(self, forecast: Forecast, hosts: Hosts, queue: Sequence[Job], line: Sequence[Job]) -> None:
        """Let the next job through, if one can start."""
        first = _first(forecast)
        # Only the first in line reuses claims, since a reservation does not bind one that has been made.
        if first and self._claims.are_enough_for(forecast.fit(first)):
            self._let_through(first, forecast)
            return
        job = first if first and _gathers(forecast, hosts, forecast.of[first]) else _due(forecast, line)
        self._ready_since = min(self._ready_since, forecast.now) if job else math.inf
        is_overdue = forecast.now > max(self._ready_since, self._claims.last_asked) + _CLAIMS_END
        if job and (is_overdue or not self._claims.are_in_the_way(forecast, job)):
            self._let_through(job, forecast)
            return
        if all(it.is_gated(forecast.now) for it in queue if it.status == IDLE):
            with self._going_on(hosts):
                self._claims.end(forecast.capacity, hosts)
        if job is None:
            self._offer_free_cores(forecast, hosts)

    @contextmanager
    def _going_on(self, hosts: Hosts) -> Iterator[None]:
        """One host that does not answer must not stop the queue."""
        try:
            yield
        except ToolError as error:
            self._report(str(error))
            self._left_alone |= dict.fromkeys(hosts.failed, time.time() + _LEFT_ALONE)

    def _let_through(self, job: Job, forecast: Forecast) -> None:
        gate.let_through(self._tools, job)
        self._opened, self._gathered, self._ready_since = job.cluster, 0, math.inf
        self._be_patient()
        passed = forecast.of[job].passes if job in forecast.of else None
        self._is_passing = job not in forecast.of or passed is not None
        self._report(f"Let job {job.cluster} through{f', while {passed.name} waits' if passed else ''}.")
        admin.reschedule(self._tools, self._schedd)

    def _be_patient(self) -> None:
        self._due = time.time() + _PATIENCE + seconds(self._config, "SCHEDD_INTERVAL")

    def _watch(self, forecast: Forecast, hosts: Hosts) -> None:
        """Follow the job that has been let through. Its claims are idle until it has them all."""
        start = next((it for it in forecast.starts if forecast.jobs[it.job].cluster == self._opened), None)
        claims = len(forecast.capacity.left_over)
        if claims > self._gathered or (start and _gathers(forecast, hosts, start)):
            self._gathered = max(claims, self._gathered)
            self._be_patient()
        elif start and not claims and start.time > forecast.now + _LOST_ITS_ROOM:
            self._report(f"Job {self._opened} has lost its room, and waits again.")
            self._opened = None

    def _offer_free_cores(self, forecast: Forecast, hosts: Hosts) -> None:
        """The negotiator would not come by itself for a minute."""
        free = sum(slot.free["cpus"] for slot in forecast.slots if slot.partitionable or not slot.claims)
        if free > self._free or (free and len(hosts.held) < self._held):
            for negotiator in daemon_ads(self._tools, "negotiators"):
                admin.negotiate(self._tools, negotiator.string("MyAddress") or "")
        self._free, self._held = free, len(hosts.held)


def _held(forecast: Forecast, hosts: Hosts) -> list[Start]:
    starts = [it for it in forecast.starts if forecast.jobs[it.job].cluster not in hosts.given_up]
    first = next((it for it in starts if it.time > forecast.now), None)
    ready = [it for it in starts if it.time <= forecast.now][:_MOST_HELD]
    soon = [it for it in starts if forecast.now < it.time <= forecast.now + _HELD_AHEAD][:_MOST_HELD]
    chosen = {it.job for it in (*ready, *soon, *([first] if first else []))}
    return [it for it in starts if it.job in chosen]


def _first(forecast: Forecast) -> Job | None:
    job = forecast.jobs[forecast.starts[0].job] if forecast.starts else None
    return job if job and not forecast.exceeded_caps(job) else None


def _due(forecast: Forecast, line: Sequence[Job]) -> Job | None:
    due = (forecast.jobs[start.job] for start in forecast.starts if start.time <= forecast.now)
    return next(due, None) or next((job for job in line if _is_a_puzzle(forecast, job)), None)


def _gathers(forecast: Forecast, hosts: Hosts, start: Start) -> bool:
    """Whether it waits for static slots that only the scheduler can keep for it."""
    slots = (forecast.slots[index] for index in start.placement)
    is_needed = any(not slot.partitionable and slot.claims and not hosts.can_hold(slot) for slot in slots)
    return is_needed and start.time > forecast.now


def _is_a_puzzle(forecast: Forecast, job: Job) -> bool:
    """Whether the plan finds no place for a job that may have one. Only the scheduler can tell."""
    if job in forecast.of or forecast.exceeded_caps(job):
        return False
    with suppress(CannotTell):
        fit = forecast.fit(job)
        return len(fit.needs) > 1 and fit.fits(fit.capacity.empty, matches_now)
    return True
