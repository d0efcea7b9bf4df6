"""Small phrases for messages."""

from __future__ import annotations

import re
from collections.abc import Iterable

from condor_dedicated.launcher.shared.hostlist import number_ranges

# Control characters, and the ones that reorder or break a line on a terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBERED = re.compile(r"([^.]*?)([0-9]{1,9})([^0-9.]*(?:\..*)?)")


def printable(text: str) -> str:
    """`text` with nothing left in it that a terminal would obey. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """The same with newlines escaped too."""
    return printable(text).replace("\n", "\\n")


def cell_text(text: str) -> str:
    """The same with tabs escaped too, which would shift a table's columns."""
    return one_line(text).replace("\t", "\\t")


def plural(noun: str, number: int) -> str:
    return noun if number == 1 else f"{noun}s"


def count(number: int, noun: str) -> str:
    return f"{number} {plural(noun, number)}"


def listing(items: Iterable[object], most: int = 5) -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{round(seconds)} s"


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def host_ranges(hosts: Iterable[str], most: int = 4) -> str:
    """Numbered names in Slurm's notation, `exec[1-4,7].lab.test`, cut short after `most` families."""
    families: dict[tuple[str, str], list[str]] = {}
    for host in sorted(set(hosts)):
        found = _NUMBERED.fullmatch(host)
        before, digits, after = found.groups() if found else (host, "", "")
        families.setdefault((before, after), []).append(digits)
    names: list[tuple[str, int]] = []
    for (before, after), numbers in families.items():
        if "" in numbers:
            numbers.remove("")
            names.append((before, 1))
        if numbers:
            ranges = number_ranges(sorted(numbers, key=lambda digits: (len(digits), digits)))
            middle = ranges if len(numbers) == 1 else f"[{shortened(ranges, 60)}]"
            names.append((before + middle + after, len(numbers)))
    hidden = sum(size for _, size in names[most:])
    return ", ".join(name for name, _ in names[:most]) + (f" and {hidden} more" if hidden else "")
