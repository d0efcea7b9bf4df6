"""Finds the bad hosts among many with few jobs. It runs none itself.

A host passes only in a job that passed. It is blamed only if it fails alone, or beside hosts that have
passed. Whom a failed job points to decides only what is tried next, as that may be the bad host's victim.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

# The search gives up after this many failed jobs: in all if none has passed, else for each doubling of hosts.
_MOST_FAILURES = 14


class HostVerdict(NamedTuple):
    """`ok` is None for a host that was not tested, or of which the jobs cannot tell."""

    ok: bool | None
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    """What a job on some hosts showed. If it has `settled` any of them, it says nothing of the others."""

    failure: str = ""
    suspects: Collection[str] = ()
    is_local: bool = False  # the suspects failed at something for which they need no other node
    settled: Mapping[str, HostVerdict] = field(default_factory=dict)


class _TooManyFailures(Exception):
    pass


class Search:
    """One search. `trial` runs a job with a node on each of the hosts that it is given."""

    def __init__(self, hosts: Sequence[str], trial: Callable[[Sequence[str]], Outcome]) -> None:
        self._hosts, self._trial = hosts, trial
        self._gone: set[str] = set()  # they take part in no further job
        self._failed: set[frozenset[str]] = set()
        self._last_failure: dict[str, str] = {}
        self._largest_pass: set[str] = set()
        self.verdicts: dict[str, HostVerdict] = {}
        self.failures: list[str] = []
        self.unexplained = ""  # a failure that is laid to no host, and that did not go away

    def run(self) -> None:
        """Gives every host a verdict. If `trial` raises, those that are given by then stand."""
        with suppress(_TooManyFailures):
            singles = self._bisect()
            if not self._sound():
                self._find_a_pair(singles)
            for host in singles:
                self._try_beside_sound_ones(host)
            self._try_together()
        for host in self._hosts:
            if host not in self.verdicts and host in self._last_failure:
                self.unexplained = self._last_failure[host]
                self.verdicts[host] = HostVerdict(None, f"it or another host is at fault: {self.unexplained}")
            self.verdicts.setdefault(host, HostVerdict(None, "no other host was free to test it with"))

    def _bisect(self) -> list[str]:
        """Returns the hosts that are left over. Wide groups go first, so that some job passes early."""
        groups, singles = deque([list(self._hosts)]), []
        while groups:
            group = [host for host in groups.popleft() if host not in self._gone]
            if len(group) < 2:
                singles += group
            elif (outcome := self._try(group)).settled:
                groups.appendleft(group)
            elif outcome.failure:
                suspects = [host for host in group if host in outcome.suspects]
                others = [host for host in group if host not in outcome.suspects]
                if not 0 < len(suspects) <= len(others):
                    groups += _halves(group)
                else:  # a job may always point to the wrong host, so only the first is taken at its word
                    groups += [*([others] if len(self.failures) == 1 else _halves(others)), suspects]
        return singles

    def _find_a_pair(self, singles: Sequence[str]) -> None:
        """With no sound host to test them with, each runs alone, and then in pairs until one passes."""
        for host in singles:
            if failure := self._try([host]).failure:
                self._blame(host, failure)
        left = [host for host in singles if host not in self._gone]
        if len(left) == 1:
            self.verdicts[left[0]] = HostVerdict(True, "it ran alone, as no other host passed")
        for pair in map(frozenset, combinations(left, 2)):
            if not self._sound() and pair not in self._failed and self._gone.isdisjoint(pair):
                self._try(sorted(pair))

    def _try_beside_sound_ones(self, host: str) -> None:
        """It takes two partners to tell a bad host from a bad path between two hosts."""
        has_failed = False
        for partner in self._sound():
            if host in self.verdicts:
                return
            outcome = self._try([host, partner])
            if outcome.failure and (has_failed or (outcome.is_local and set(outcome.suspects) == {host})):
                self._blame(host, outcome.failure)
            has_failed |= bool(outcome.failure)

    def _try_together(self) -> None:
        """Hosts that passed in different jobs may yet fail with each other."""
        while len(sound := self._sound()) > 1 and not self._largest_pass.issuperset(sound):
            outcome = self._try(sound)
            if outcome.failure:
                self.unexplained = outcome.failure
                doubt = HostVerdict(None, f"it passed with some hosts, but {outcome.failure}")
                self.verdicts |= dict.fromkeys(outcome.suspects, doubt)
                return

    def _sound(self) -> list[str]:
        return [host for host, verdict in self.verdicts.items() if verdict.ok and host not in self._gone]

    def _blame(self, host: str, failure: str) -> None:
        self.verdicts[host] = HostVerdict(False, failure)
        self._gone.add(host)

    def _try(self, hosts: Sequence[str]) -> Outcome:
        doublings = len(self._hosts).bit_length() if self._largest_pass else 1
        if len(self.failures) >= _MOST_FAILURES * doublings:
            raise _TooManyFailures
        outcome = self._trial(hosts)
        for host, verdict in outcome.settled.items():
            self._gone.add(host)
            if verdict.ok is False or host not in self.verdicts:  # one that has passed may be busy by now
                self.verdicts[host] = verdict
        if outcome.failure:
            self.failures.append(outcome.failure)
            self._failed.add(frozenset(hosts))
            self._last_failure |= dict.fromkeys(hosts, outcome.failure)
        elif not outcome.settled and len(hosts) > 1:
            self.verdicts |= dict.fromkeys(hosts, HostVerdict(True))
            self._largest_pass = max(set(hosts), self._largest_pass, key=len)
        return outcome


def _halves(hosts: list[str]) -> list[list[str]]:
    return [hosts[: len(hosts) // 2], hosts[len(hosts) // 2 :]]
