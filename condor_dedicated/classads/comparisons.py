"""Finds where a job's expression only compares a slot's attribute with a fixed string."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from condor_dedicated.classads.ad import Ad, unquote
from condor_dedicated.classads.tokens import is_plain, tokenize
from condor_dedicated.util.errors import Problem

_EQUALITIES = {"==", "!=", "=?=", "=!=", "is", "isnt"}
_BEFORE, _AFTER = {"(", "{", ",", "&&", "||"}, {")", "}", ",", "&&", "||"}  # all bind looser than these


def without_comparisons(expression: str, job: Ad, names: Collection[str]) -> tuple[str, dict[str, set[str]]]:
    """`expression` with `true` for each comparison of one of the target's `names` with a fixed string.

    Beside it, those strings for each name. Both are in lower case.
    """
    try:
        words = ["(", *(token[0] for token in tokenize(expression)), ")"]
    except Problem:
        return expression, {}
    compared: dict[str, set[str]] = {}
    if "[" in words:  # in a nested ad, names mean something else
        return expression, compared
    for at in [at for at, word in enumerate(words) if word.lower() in _EQUALITIES]:
        start = at - (1 if words[at - 2] in _BEFORE else 3)
        end = at + (2 if _AFTER.intersection(words[at + 2 : at + 3]) else 4)
        if start < 1 or end >= len(words) or words[start - 1] not in _BEFORE or words[end] not in _AFTER:
            continue
        sides = words[start:at], words[at + 1 : end]
        for one, other in (sides, sides[::-1]):
            if (name := _of_target(one, job)) in names and (text := _fixed(other, job)) is not None:
                compared.setdefault(name, set()).add(text.lower())
                words[start:end] = ["true", *[""] * (end - start - 1)]
    return (" ".join(words[1:-1]) if compared else expression), compared


def _of_target(words: Sequence[str], job: Ad) -> str:
    """The target's attribute that the words name, or ""."""
    *scope, name = map(str.lower, words)
    return name if scope == ["target", "."] or not (scope or name in job) else ""


def _fixed(words: Sequence[str], job: Ad) -> str | None:
    """The string that the words come to, as a literal or as an attribute of the job's."""
    *scope, last = words
    if scope and [word.lower() for word in scope] != ["my", "."]:
        return None
    source = job.get(last, "") if scope else last
    return unquote(source) if is_plain(source) else None
