"""When the schedd and the negotiator last acted, and when they will again."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.releases import IGNORES_RESCHEDULE
from condor_dedicated.diagnosis.model.coverage import latest
from condor_dedicated.diagnosis.model.hosts import release_of, value_of
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.snapshot.model import HostConfig

SLACK = 15  # seconds for an ad to reach the collector, and for a busy daemon
DEFAULTS = {
    "SCHEDD_INTERVAL": 300,
    "SCHEDD_MIN_INTERVAL": 5,
    "JOB_START_DELAY": 0,
    "NEGOTIATOR_INTERVAL": 60,
    "NEGOTIATOR_CYCLE_DELAY": 20,
}


class Timer(NamedTuple):
    """Something that a daemon does every `period` seconds, by a `setting`, and next at `due` or sooner."""

    event: str
    setting: str
    period: int
    due: int
    config: HostConfig | None


def seconds(config: HostConfig | None, name: str) -> int:
    value = value_of(config, "NEGOTIATOR" if name.startswith("NEGOTIATOR") else "SCHEDD", name)
    return int(value) if value.isdecimal() and len(value) < 10 else DEFAULTS[name]


def last_cycle(pool: Pool) -> int:
    """The negotiator's own ad is sent every five minutes, but its accounts after each cycle."""
    snapshot = pool.snapshot
    return max(
        latest(snapshot.accounting or (), "LastUpdate"),
        latest(snapshot.negotiators or (), "LastNegotiationCycleEnd0"),
    )


class Timers:
    """The timers that one scheduler's jobs wait for. A time that is not known is 0."""

    def __init__(self, pool: Pool, schedd: str, schedd_ad: Ad, submitter: Ad) -> None:
        self._pool, self._config, self._now = pool, pool.schedd_config(schedd), pool.snapshot.taken
        self._others_idle = schedd_ad.integer("TotalIdleJobs") and release_of(schedd_ad) in IGNORES_RESCHEDULE
        self.last_count = schedd_ad.integer("LastHeardFrom") or 0
        self.last_request = submitter.integer("LastHeardFrom") or 0
        self.last_pass = max(self.last_request, pool.log.time)
        self.last_restart = max(
            latest([schedd_ad], "DaemonStartTime", "DaemonLastReconfigTime"),
            latest(pool.snapshot.masters or (), "COLLECTOR_StartTime"),
        )
        self.negotiator_restart = latest(
            pool.snapshot.negotiators or (), "DaemonStartTime", "DaemonLastReconfigTime"
        )
        self.two_short_passes = 2 * seconds(self._config, "SCHEDD_MIN_INTERVAL") + SLACK

    def _timer(self, event: str, config: HostConfig | None, last: int, *names: str, extra: int = 0) -> Timer:
        name = max(names, key=lambda name: seconds(config, name))
        period = seconds(config, name) + extra
        due = last + period if last + period >= self._now else self._now + period
        return Timer(event, name, period, due, config)

    @cached_property
    def first_pass(self) -> Timer:
        """A submission brings the next pass forward; in newer releases only if no other job is idle."""
        if self._others_idle:
            return self.next_pass
        return self._timer(
            "the schedd's first look at it", self._config, self.last_count, "SCHEDD_MIN_INTERVAL"
        )

    @cached_property
    def next_pass(self) -> Timer:
        names = ("SCHEDD_INTERVAL", "SCHEDD_MIN_INTERVAL")
        return self._timer("the schedd's next look at it", self._config, self.last_count, *names)

    @cached_property
    def next_cycle(self) -> Timer:
        pool, names = self._pool, ("NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY")
        lasts = latest(pool.snapshot.negotiators or (), "LastNegotiationCycleDuration0")
        event = "the negotiator's next cycle"
        return self._timer(event, pool.negotiator_config, last_cycle(pool), *names, extra=lasts)

    def job_start(self, since: int) -> Timer:
        return self._timer("the start of its shadow", self._config, since, "JOB_START_DELAY")

    @property
    def two_cycles_ago(self) -> int:
        return self._now - 2 * self.next_cycle.period - SLACK
