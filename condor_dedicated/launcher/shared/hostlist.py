"""Slurm's notation for lists of hosts and of counts."""

import re
from itertools import groupby
from typing import Iterable, List, Sequence

_MOST_HOSTS = 100000
_RANGES = r"[0-9]{1,9}(?:-[0-9]{1,9})?(?:,[0-9]{1,9}(?:-[0-9]{1,9})?)*"
_HOST = rf"(?:[\w.-]|\[{_RANGES}\])+"


def expand_hosts(text: str) -> List[str]:
    """`a[1-2],b` is a1, a2 and b. Raises ValueError."""
    if re.sub(_HOST, "", text).strip(", \t\r\n"):
        raise ValueError(f"{text[:80]!r} is no list of hosts")
    hosts: List[str] = []
    for entry in re.findall(_HOST, text):
        names = [""]
        for literal, ranges in re.findall(r"([^[]+)|\[(.*?)\]", entry):
            endings = [literal] if literal else []
            for low, _, high in (one.partition("-") for one in ranges.split(",") if one):
                numbers = range(int(low), int(high or low) + 1)
                if not numbers or len(hosts) + len(names) * (len(endings) + len(numbers)) > _MOST_HOSTS:
                    raise ValueError(f"{entry[:80]!r} has an empty range, or over {_MOST_HOSTS} hosts")
                endings += [str(number).zfill(len(low)) for number in numbers]
            names = [name + ending for name in names for ending in endings]
        hosts += names
    return hosts


def compress_hosts(hosts: Sequence[str]) -> str:
    """The reverse of `expand_hosts`. The order stays, as the first is where the script runs."""
    entries = []
    for prefix, alike in groupby(hosts, lambda host: re.sub("[0-9]{1,9}$", "[", host)):
        if not prefix.endswith("["):
            entries += list(alike)
            continue
        ranges = number_ranges(host[len(prefix) - 1 :] for host in alike)
        entries.append(prefix[:-1] + ranges if ranges.isdigit() else f"{prefix}{ranges}]")
    return ",".join(entries)


def number_ranges(numbers: Iterable[str]) -> str:
    """01, 02, 03 and 7 are `01-03,7`."""
    runs: List[List[str]] = []
    for digits in numbers:
        if runs and digits == str(int(runs[-1][-1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1:] = [digits]
        else:
            runs.append([digits])
    return ",".join(map("-".join, runs))


def compress_counts(counts: Sequence[int]) -> str:
    """2, 2 and 1 are `2(x2),1`."""
    runs = ((count, len(list(same))) for count, same in groupby(counts))
    return ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)
