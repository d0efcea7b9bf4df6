"""The text of selftest --all: a row for each kind of result, so that 1,000 hosts take a few lines."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from condor_dedicated.health.all_hosts import HostResult
from condor_dedicated.health.probe import StageResult
from condor_dedicated.util.text import count, host_ranges, shortened

_WORDS = {False: "FAILED", None: "unknown", True: "passed"}
_MOST_ROWS = 16  # of one result. A pool of no more hosts has a row for each
_WIDEST_NAMES = 40


def host_table(hosts: Sequence[HostResult], whole: StageResult) -> Iterator[str]:
    rows = [("RESULT", "HOSTS", "MB/s", "")]
    for ok, word in _WORDS.items():
        alike: dict[str, list[HostResult]] = {}
        for host in hosts:
            if host.ok is ok:
                alike.setdefault(host.name if len(hosts) <= _MOST_ROWS else host.reason, []).append(host)
        groups = list(alike.values())
        rows += [(word, _names(group), _rates(group), group[0].reason) for group in groups[:_MOST_ROWS]]
        if rest := [host for group in groups[_MOST_ROWS:] for host in group]:
            rows.append((word, _names(rest), _rates(rest), "--format json has the reasons"))
    if hosts:
        names, rates = (max(len(row[column]) for row in rows) for column in (1, 2))
        for word, name, rate, reason in rows:
            yield f"{word:<9}{name:<{names}}  {rate:>{rates}}  {reason}".rstrip()
    yield f"\n{whole.summary[0].upper()}{whole.summary[1:]}."
    yield from (shortened(" ".join(note.split()), 400) for note in whole.details)
    failed = [host.name for host in hosts if host.ok is False]
    if failed and not any(host.ok for host in hosts):
        yield "No host passed, so the cause may lie in the options, or on the submit host."
    elif failed:
        named = shlex.join(failed) if len(failed) <= _MOST_ROWS else "HOST..."
        yield f"To keep jobs off {'it' if len(failed) == 1 else 'them'} until mended:"
        yield f"  condor-dedicated drain {named} --reason 'failed selftest'"


def _names(hosts: Sequence[HostResult]) -> str:
    names = host_ranges((host.name for host in hosts), most=2)
    return names if len(names) <= _WIDEST_NAMES or len(hosts) == 1 else count(len(hosts), "host")


def _rates(hosts: Sequence[HostResult]) -> str:
    rates = [host.megabytes_per_second for host in hosts if host.megabytes_per_second is not None]
    return " to ".join(f"{rate:g}" for rate in sorted({min(rates), max(rates)})) if rates else "-"
