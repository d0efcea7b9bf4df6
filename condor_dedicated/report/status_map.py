"""The map of hosts by cores. Each use has its own character, so colour adds nothing that is needed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from condor_dedicated.diagnosis.model.cores import Cores, CoreUse, HostCores, total
from condor_dedicated.report.page import Page
from condor_dedicated.util.text import cell_text, count, host_ranges

MOST_ROWS = 24
_LABEL, _BAR = 25, 30
_ROWS_NOT_DEDICATED = 4
_LOOKS = {
    CoreUse.PARALLEL: ("#", "green", "parallel"),
    CoreUse.SERIAL: ("s", "blue", "serial"),
    CoreUse.CLAIMED_IDLE: ("i", "yellow", "claimed and idle"),
    CoreUse.FREE: (".", "", "free"),
    CoreUse.RESERVED: ("r", "cyan", "reserved"),
    CoreUse.DRAINED: ("d", "red", "drained"),
    CoreUse.MISSING: ("?", "red", "missing"),
    CoreUse.UNAVAILABLE: ("x", "red", "under condor_drain, offline, broken or in the Owner state"),
    CoreUse.NOT_DEDICATED: ("-", "dim", "not dedicated"),
}
_SELDOM = (CoreUse.RESERVED, CoreUse.DRAINED, CoreUse.MISSING, CoreUse.UNAVAILABLE)

Row = Sequence[HostCores]


def cell(text: str, width: int) -> str:
    """Exactly `width` ASCII characters. The middle goes first, since names differ at either end."""
    text = cell_text(text).encode("ascii", "backslashreplace").decode()
    if len(text) > width:
        text = f"{text[: (width - 1) // 2]}~{text[-(width // 2) :]}"
    return text.ljust(width)


def write_map(page: Page, hosts: Sequence[HostCores], everything: bool) -> None:
    rows: Sequence[Row] = [[host] for host in hosts]
    if not everything and len(hosts) > MOST_ROWS:
        rows = _folded(hosts)
    domains = {host.name.partition(".")[2] for host in hosts}
    domain = domains.pop() if len(domains) == 1 else ""
    to_scale = len(rows) == len(hosts) and all(sum(host.cores.values()) <= _BAR for host in hosts)
    unit = "A MARK FOR EACH CORE" if to_scale else "SHARE OF THE CORES"
    page.line((f"  {'NAME':<{_LABEL}} {'HOSTS':>5} {'CORES':>7} {'FREE':>6}  {unit}", "bold"))
    for row in rows:
        cores = total(row)
        marks = cores if to_scale else _shares(cores)
        label = _label([host.name.partition(".")[0] if domain else host.name for host in row])
        page.line(
            f"  {cell(label, _LABEL)} {len(row):>5} {sum(cores.values()):>7} {cores[CoreUse.FREE]:>6}  ",
            *((mark * marks[use], style) for use, (mark, style, _) in _LOOKS.items()),
        )
    if len(rows) < len(hosts):
        page.line(f"  --all gives each of the {len(hosts)} hosts a line.")
    page.gap()
    cores = total(hosts)
    for use, (mark, style, words) in _LOOKS.items():
        if cores[use] or use not in _SELDOM:
            number, _, noun = count(cores[use], "core").partition(" ")
            page.line("  ", (mark, style), f" {number:>7} {noun:<5}  {words}")
    _drained(page, [host for host in hosts if host.drained])


def _drained(page: Page, hosts: Sequence[HostCores]) -> None:
    """In Slurm's words: a host is draining until its last job has ended."""
    alike: dict[tuple[bool, str | None], list[str]] = {}
    for host in hosts:
        busy = host.cores[CoreUse.PARALLEL] + host.cores[CoreUse.SERIAL] > 0
        alike.setdefault((busy, host.drained), []).append(host.name)
    page.gap()
    for (busy, reason), names in alike.items():
        page.prose(f"{'Draining' if busy else 'Drained '}  {host_ranges(names)}: {reason}", 2, hang=10)


def _folded(hosts: Sequence[HostCores]) -> list[Row]:
    """Dedicated hosts come first and get most of the rows, however few they are."""
    ours: list[HostCores] = []
    others: list[HostCores] = []
    for host in hosts:
        (others if host.cores[CoreUse.NOT_DEDICATED] == sum(host.cores.values()) else ours).append(host)
    last = _bands(others, _ROWS_NOT_DEDICATED)
    room = MOST_ROWS - len(last)
    return [*([[host] for host in ours] if len(ours) <= room else _bands(ours, room)), *last]


def _bands(hosts: Sequence[HostCores], most: int) -> list[Row]:
    """Neighbours by name share a row: those that are alike if that is enough, or else equal numbers."""
    runs: list[Row] = [list(run) for _, run in groupby(hosts, lambda host: host.cores)]
    if len(runs) <= most:
        return runs
    size = -(-len(hosts) // most)
    if size > 5:
        size = -(-size // 10) * 10
    return [hosts[start : start + size] for start in range(0, len(hosts), size)]


def _label(names: Sequence[str]) -> str:
    whole = host_ranges(names, most=len(names))
    return whole if len(whole) <= _LABEL or len(names) == 1 else f"{names[0]} to {names[-1]}"


def _shares(cores: Cores) -> Cores:
    """A full bar, in which a use that has any core has a mark."""
    everything = sum(cores.values())
    marks = {use: max(number * _BAR // everything, 1) if number else 0 for use, number in cores.items()}
    while everything and (missing := _BAR - sum(marks.values())):
        step = 1 if missing > 0 else -1
        able = [use for use in cores if cores[use] and marks[use] + step > 0]
        marks[max(able, key=lambda use: step * (cores[use] * _BAR - marks[use] * everything))] += step
    return marks
