"""What the readers of `-json` and `-xml` output share."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.prepare import MAX_NESTING

# What lies deeper in a list or ad is left out. The rest is still too deep to evaluate, so only a job that
# needs this value goes unjudged.
DEEPEST = MAX_NESTING + 1

_OPERATORS = {"is": "=?=", "isnt": "=!="}
_RESPELT = re.compile(
    r"""(?P<quoted>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\bis(?:nt)?\b|\b\d\.\d+E[-+]\d\d?\b"""
)
_BYTES = re.compile(r"\\\\|(?P<octal>(?:\\[23][0-7][0-7])+)")


class Dump(NamedTuple):
    """A JSON or XML document: its ads up to the offset `end`, and the offset of any damage."""

    ads: list[Ad]
    end: int
    broken: int | None = None


@lru_cache(maxsize=4096)
def respelt(source: str) -> str:
    """An expression as `-long` spells it, so that the form of a dump makes no difference to a report."""
    return _RESPELT.sub(_respell, source)


def _respell(found: re.Match[str]) -> str:
    if found["quoted"]:
        return _BYTES.sub(_characters, found[0])
    if found[0] in _OPERATORS:
        return _OPERATORS[found[0]]
    real = f"{float(found[0]):.16G}"
    return real + ".0" if real.isdigit() else real


def _characters(found: re.Match[str]) -> str:
    if not found["octal"]:
        return found[0]
    return bytes(int(code, 8) for code in found[0].split("\\")[1:]).decode(errors="replace")
