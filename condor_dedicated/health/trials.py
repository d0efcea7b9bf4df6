"""Runs the self-test's jobs on chosen hosts, one job at a time, and leaves out hosts that cannot take one."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.submit_file import dry_run
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.results import Report
from condor_dedicated.health.evidence import failed_start
from condor_dedicated.health.job import CapturedJob, Tell, new_submission, run_job
from condor_dedicated.health.search import HostVerdict, Outcome
from condor_dedicated.health.survey import SURVEYED, Place, Survey, placed
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import host_ranges
from condor_dedicated.workflow import SnapshotSource

_COLLECTOR_LAG = 15  # seconds for which it may still show our last job in a slot
_LOOK_EVERY = 10  # seconds, while a job waits
_TRIES = 3
_UNCLAIMABLE = ("startd-unreachable", "claim-refused")  # doctor's findings that name a host
_SILENT = HostVerdict(False, "its startd does not answer the submit host: it is down, or behind a firewall")
_GONE = HostVerdict(None, "it has left the pool")
_ELSEWHERE = HostVerdict(None, "the job did not get a slot there")


class NeverStarted(Problem):
    """A job did not start, for no fault of one host. No other would."""

    def __init__(self, ran: CapturedJob) -> None:
        super().__init__(ran.reason)
        self.diagnosis: Report | None = ran.diagnosis


class Trials:
    """The jobs of one test of all hosts. `survey` is the last look at the pool."""

    def __init__(self, spec: JobSpec, source: SnapshotSource, tell: Tell) -> None:
        self._spec = spec.updated(nodes=1, requirements=(*spec.resources.requirements, SURVEYED))
        self._source, self._tell = source, tell
        with new_submission(source, tell) as submission:
            submission.write(self._spec)
            self._proposal = dry_run(source.tools, str(submission.folder.submit_file))
        self.look()
        self.jobs = self._surveyed_after = 0

    def run(
        self, hosts: Sequence[str], job: Callable[[JobSpec, Path], JobSpec] = lambda probe, folder: probe
    ) -> CapturedJob | Outcome:
        """A job of which one node began on each of `hosts`, or else why there is none."""
        missed: Collection[str] = hosts
        for _ in range(_TRIES):
            if left_out := self._left_out(hosts):
                return Outcome(settled=left_out)
            wait = _Wait(self, [self.survey.places[host][0] for host in hosts])
            with new_submission(self._source, self._tell) as submission:
                submission.write(job(placed(self._spec, wait.places), submission.folder.path))
                self.jobs += 1
                ran = run_job(submission, self._tell, wait.why_withdraw)
            machines = self.survey.machines
            ran = replace(ran, hosts={n: machines.get(it.lower(), it) for n, it in ran.hosts.items()})
            if wait.silent:
                return Outcome(settled=dict.fromkeys(wait.silent, _SILENT))
            if missed := wait.taken:
                continue
            if not ran.was_scheduled:
                return Outcome(settled=self._unclaimed(ran, hosts))
            if outcome := failed_start(ran, hosts, machines):
                return outcome
            if not (missed := set(hosts).difference(ran.hosts.values())):
                return ran
        return Outcome(settled=dict.fromkeys(missed, _ELSEWHERE))

    def look(self) -> Survey:
        snapshot = self._source.snapshot(self._proposal)
        self.survey: Survey = Survey(Pool(snapshot, find_engine(self._source.tools), self._proposal))
        return self.survey

    def _left_out(self, hosts: Sequence[str]) -> dict[str, HostVerdict]:
        if self._surveyed_after < self.jobs:
            deadline, self._surveyed_after = time.monotonic() + _COLLECTOR_LAG, self.jobs
            while not self.look().places.keys() >= set(hosts) and time.monotonic() < deadline:
                time.sleep(1)
        return {it: self.survey.left_out.get(it, _GONE) for it in hosts if it not in self.survey.places}

    def _unclaimed(self, ran: CapturedJob, hosts: Sequence[str]) -> dict[str, HostVerdict]:
        """The hosts for which a job has waited in vain."""
        report = ran.diagnosis or Report()
        for finding in report.findings:
            named = {host.lower() for host in finding.hosts} if finding.id in _UNCLAIMABLE else ()
            if blamed := [host for host in hosts if host.lower() in named]:
                return dict.fromkeys(blamed, HostVerdict(False, f"{finding.summary} ({finding.id})"))
        unclaimed = [host for host in hosts if not self.survey.is_claimed(host)]
        if ran.is_held or doctor.verdict_of(report).cause or len(unclaimed) in (0, len(hosts)):
            raise NeverStarted(ran)
        return dict.fromkeys(unclaimed, _ELSEWHERE)


class _Wait:
    """A job's wait for its slots. One that needs a slot which it cannot have would hold up the queue.

    Only what two looks in a row show counts, as the collector is always a little behind.
    """

    def __init__(self, trials: Trials, places: Sequence[Place]) -> None:
        self._trials, self.places, self._looked = trials, places, time.monotonic()
        self._seemed_taken: set[str] = set()
        self._seemed_silent: set[str] | None = None
        self.taken: set[str] = set()
        self.silent: set[str] = set()

    def why_withdraw(self, cluster: int) -> str | None:
        if time.monotonic() < self._looked + _LOOK_EVERY:
            return None
        with suppress(Problem):  # the job's follower says so too, and waits
            survey = self._trials.look()
            if cluster not in survey.running:
                self._compare(survey)
        self._looked = time.monotonic()
        lost = self.silent or self.taken
        return f"job {cluster} cannot have {host_ranges(lost)}" if lost else None

    def _compare(self, survey: Survey) -> None:
        taken = {place.host for place in self.places if not survey.still_has(place)}
        self.taken, self._seemed_taken = taken & self._seemed_taken, taken
        if self._seemed_silent is None:
            silent = survey.silent([place.host for place in self.places])
            # If none answers, that says more about this host.
            self._seemed_silent = silent if len(silent) < len(self.places) else set()
        else:
            self.silent = self._seemed_silent = survey.silent(sorted(self._seemed_silent))
