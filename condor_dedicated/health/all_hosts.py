"""selftest --all: the probe and then the allreduce on every dedicated host, and a verdict on each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from condor_dedicated.diagnosis.results import Report
from condor_dedicated.health.allreduce import allreduce_job, unbuilt_nodes, why_wrong
from condor_dedicated.health.bandwidth import Links
from condor_dedicated.health.evidence import failed_links, failed_run
from condor_dedicated.health.job import Tell, probe_job, root_hint
from condor_dedicated.health.probe import (
    FAILED,
    FIREWALL_ADVICE,
    MEMLOCK_ADVICE,
    PASSED,
    UNKNOWN,
    ProbedNode,
    StageResult,
    read_probe,
)
from condor_dedicated.health.search import HostVerdict, Outcome, Search
from condor_dedicated.health.trials import NeverStarted, Trials
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count, listing, shortened
from condor_dedicated.workflow import SnapshotSource

_FURTHER_MEASUREMENTS = 2
_UNBUILT = HostVerdict(None, "its mpicc cannot build a program")


class HostResult(NamedTuple):
    """A host in the report."""

    name: str
    ok: bool | None
    megabytes_per_second: float | None
    reason: str


class AllHosts:
    """One test of every host. Each step takes the hosts that have passed those before it."""

    def __init__(self, spec: JobSpec, source: SnapshotSource, tell: Tell) -> None:
        self._source, self._mpi = source, spec.launch.mpi and spec.launch.mpi.lower()
        self._trials = Trials(probe_job(spec, tell), source, tell)
        survey = self._trials.survey
        self._verdicts = {**survey.left_out, **dict.fromkeys(sorted(survey.places), HostVerdict(True))}
        self._nodes: dict[str, ProbedNode] = {}
        self._links = Links()
        self._notes: list[str] = []
        self._is_unexplained = False
        self.diagnosis: Report | None = None

    @property
    def jobs(self) -> int:
        return self._trials.jobs

    def run(self) -> StageResult:
        """The verdict on the whole. `hosts` has that on each."""
        if not self._verdicts:
            self.diagnosis = doctor.about(self._source)
            return StageResult("hosts", FAILED, "no host is dedicated to this schedd")
        is_complete = False
        try:
            self._search(self._sound(), self._probe)
            self._find_slow_ones()
            self._compare_software()
            is_complete = True
        except Problem as problem:
            self.diagnosis = problem.diagnosis if isinstance(problem, NeverStarted) else None
            self._notes += [f"The test was cut short: {problem}", *root_hint()]
            self._settle(self._sound(), None, "the test was cut short")
        oks = Counter(verdict.ok for verdict in self._verdicts.values())
        has_failed = oks[False] or self._is_unexplained
        status = FAILED if has_failed else PASSED if oks[True] and is_complete else UNKNOWN
        counts = f"{oks[True]} passed, {oks[False]} failed and {oks[None]} unknown"
        summary = f"{count(len(self._verdicts), 'host')} in {count(self.jobs, 'job')}: {counts}"
        return StageResult("hosts", status, summary, tuple(dict.fromkeys(self._notes)))

    def hosts(self) -> list[HostResult]:
        return [
            HostResult(host, ok, _megabytes(self._links.rate(host)), shortened(" ".join(why.split()), 300))
            for host, (ok, why) in sorted(self._verdicts.items())
        ]

    def _sound(self) -> list[str]:
        return [host for host, verdict in self._verdicts.items() if verdict.ok]

    def _settle(self, hosts: Sequence[str], ok: bool | None, reason: str) -> None:
        self._verdicts |= dict.fromkeys(hosts, HostVerdict(ok, reason))

    def _search(self, hosts: Sequence[str], trial: Callable[[Sequence[str]], Outcome]) -> None:
        search = Search(hosts, trial)
        try:
            search.run()
        finally:
            self._verdicts |= search.verdicts
        if search.unexplained:
            self._is_unexplained = True
            self._notes.append(f"The jobs cannot tell which host is at fault: {search.unexplained}")
        elif search.failures and all(verdict.ok for verdict in search.verdicts.values()):
            self._notes.append(f"A job failed, but its hosts then passed: {search.failures[0]}")

    def _probe(self, hosts: Sequence[str]) -> Outcome:
        ran = self._trials.run(hosts)
        if isinstance(ran, Outcome):
            return ran
        probe, names = read_probe(ran.out), [host for _, host in sorted(ran.hosts.items())]
        if probe is None or len(probe.nodes) != len(names):
            return failed_run(ran, ran.reason)
        if outcome := failed_links(probe, names):
            self._notes.append(FIREWALL_ADVICE)
            return outcome
        if probe.error or ran.exit_code != 0:
            return failed_run(ran, probe.error or ran.reason)
        for host, node in zip(names, probe.nodes):
            self._nodes[host] = node
            for sender, rate in node.received.items():
                self._links.add(names[sender], host, rate)
        return Outcome()

    def _find_slow_ones(self) -> None:
        """A host that seems slow is measured again, among the fastest, in case it was only unlucky."""
        hosts, links = self._sound(), self._links
        fastest, gone = sorted(hosts, key=lambda host: -(links.rate(host) or 0)), set[str]()
        measured = Counter[str]()
        for _ in range(_FURTHER_MEASUREMENTS + 1):
            left = (it for it in links.seem_slow(hosts) if it not in gone)
            if slow := [it for it in left if measured[it] < _FURTHER_MEASUREMENTS]:
                partners = [it for it in fastest if it not in gone and it not in slow][: len(slow) + 1]
                outcome = self._probe([*slow, *partners])
                gone.update(outcome.settled)
                if not (outcome.settled or outcome.failure):
                    measured.update(slow)
        usual = links.usual(hosts)
        for host in links.seem_slow(hosts):
            slower = f"far slower than the usual {_megabytes(usual):g} MB/s"
            if measured[host] and links.is_slow_itself(host, usual):
                self._settle([host], False, slower)
            else:
                self._settle([host], None, f"it seemed {slower}, which could not be confirmed")
        if len(hosts) == 2:
            self._notes.append("Two hosts share one link, so neither can be found to be the slower.")

    def _compare_software(self) -> None:
        """A host must have the MPI that was asked for, or else each that most hosts have."""
        mpis = Counter(mpi for node in self._nodes.values() for mpi in node.compilers)
        wanted = [self._mpi] if self._mpi else [it for it in mpis if 2 * mpis[it] > len(self._nodes)]
        mpi = next(iter([*wanted, *(name for name, _ in mpis.most_common())]), "")
        for host in self._sound():
            node = self._nodes[host]
            if lacking := [it for it in wanted if it not in node.compilers]:
                self._settle([host], False, f"it lacks {listing(lacking)}")
            elif not node.compilers:
                self._settle([host], False, "it has no MPI")
            elif node.memlock_fault:
                self._settle([host], False, f"its jobs {node.memlock_fault}")
                self._notes.append(MEMLOCK_ADVICE)
            elif mpi not in node.compilers:
                self._settle([host], None, f"it has no {mpi}; give --mpi {next(iter(node.compilers))}")
        if self._sound():
            self._reduce(mpi)

    def _reduce(self, mpi: str) -> None:
        """Execute hosts need no compiler. But one that fails where most work is a broken MPI."""
        hosts = [host for host in self._sound() if self._nodes[host].compilers[mpi]]
        without = [host for host in self._sound() if not self._nodes[host].compilers[mpi]]
        self._search(hosts, lambda some: self._allreduce(some, mpi))
        unbuilt = [host for host in hosts if self._verdicts[host] == _UNBUILT]
        if 2 * len(unbuilt) <= len(hosts):
            self._settle(unbuilt, False, f"the mpicc of its {mpi} cannot build a program")
        else:
            without += unbuilt
        self._settle(without, True, f"it has no mpicc that works, so {mpi} was found but not run")

    def _allreduce(self, hosts: Sequence[str], mpi: str) -> Outcome:
        nodes = [self._nodes[host] for host in hosts]
        ran = self._trials.run(hosts, lambda probe, folder: allreduce_job(probe, mpi, nodes, folder))
        if isinstance(ran, Outcome):
            return ran
        if unbuilt := unbuilt_nodes(ran) & ran.hosts.keys():
            return Outcome(settled={ran.hosts[node]: _UNBUILT for node in unbuilt})
        if why := why_wrong(ran, len(hosts)):
            outcome = failed_run(ran, why)
            return replace(outcome, failure=f"an allreduce with {mpi} fails: {outcome.failure}")
        return Outcome()


def _megabytes(rate: float | None) -> float | None:
    return None if rate is None else float(f"{rate / 1e6:.3g}")
