"""The logic of an expression: its branches, and what is left of it without some of its conditions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from condor_dedicated.classads.prepare import MAX_NESTING
from condor_dedicated.classads.syntax import conjuncts, disjuncts
from condor_dedicated.classads.tokens import is_elvis, partners, tokenize

_COMPARED = re.compile(r"(==|=\?=|is|!=|=!=|isnt) (true|false)")
_UNEQUAL = ("!=", "=!=", "isnt")


class Branches(NamedTuple):
    """The parts of `ifThenElse(condition, then, otherwise)` or `condition ? then : otherwise`."""

    condition: str
    then: str
    otherwise: str


def _pieces(expression: str) -> list[slice]:
    """The places of the tokens at the top. A pair of brackets with its content is one piece."""
    tokens = tokenize(expression)
    closer = partners([token[0] for token in tokens])
    pieces, position = [], 0
    while closer is not None and position < len(tokens):
        last = closer.get(position, position)
        pieces.append(slice(tokens[position].start(), tokens[last].end()))
        position = last + 1
    return pieces


def _words(expression: str) -> list[str]:
    return [expression[piece] for piece in _pieces(expression)]


def _symbols(expression: str, *wanted: str) -> list[slice]:
    return [piece for piece in _pieces(expression) if expression[piece] in wanted]


def branches(expression: str) -> Branches | None:
    """None unless the whole of `expression` is a choice between two values."""
    words = _words(expression)
    if len(words) == 2 and words[0].lower() == "ifthenelse" and words[1].startswith("("):
        text = words[1][1:-1]
        cuts = _symbols(text, ",")
        if len(cuts) != 2:
            return None
    else:
        text, cuts = expression, _symbols(expression, "?", ":")
        # A further choice is fine in the last branch, where it cannot be mistaken for this one.
        if [text[cut] for cut in cuts[:2]] != ["?", ":"] or any(map(is_elvis, words)):
            return None
    first, second = cuts[:2]
    parts = text[: first.start], text[first.stop : second.start], text[second.stop :]
    return Branches(*map(str.strip, parts))


def is_loose(expression: str) -> bool:
    """Whether an `&&` beside it would join only a part of it."""
    return any(word in ("||", "?") or is_elvis(word) for word in _words(expression))


def without(expression: str, is_waived: Callable[[str], bool], wanted: bool, depth: int = 0) -> str:
    """`expression` if each waived condition took the value that helps the whole to be `wanted`.

    A condition stays where neither value is sure to help, as in the test of an `ifThenElse`.
    """
    if depth > MAX_NESTING:
        return expression

    def inner(part: str, negated: bool = False) -> str:
        return without(part, is_waived, wanted != negated, depth + 1)

    for split, operator in ((conjuncts, "&&"), (disjuncts, "||")):
        parts = split(expression)
        if len(parts) > 1:
            left = tuple(map(inner, parts))
            return expression if left == parts else joined(left, operator)
    (condition,) = parts
    if is_waived(condition):
        return str(wanted)
    words = _words(condition)
    compared = _COMPARED.fullmatch(" ".join(words[1:]).lower())
    if len(words) == 2 and words[0] == "!":
        operand, form, negated = words[1], "!({})", True
    elif compared and words[0].startswith("("):
        operand, form = words[0], f"({{}}) {words[1]} {words[2]}"
        negated = (compared[1] in _UNEQUAL) == (compared[2] == "true")
    elif choice := branches(condition):
        rest = choice._replace(then=inner(choice.then), otherwise=inner(choice.otherwise))
        return expression if rest == choice else f"ifThenElse({', '.join(rest)})"
    else:
        return expression
    changed = inner(operand, negated)
    if changed == operand:
        return expression
    return str((changed == "True") != negated) if changed in ("True", "False") else form.format(changed)


def joined(parts: Sequence[str], operator: str) -> str:
    """`parts` joined by `&&` or `||`, less the constants that make no difference."""
    neutral, decisive = ("True", "False") if operator == "&&" else ("False", "True")
    if decisive in parts:
        return decisive
    left = [part for part in parts if part.lower() != neutral.lower()]
    if len(left) < 2:
        return left[0] if left else neutral
    return f" {operator} ".join(f"({part})" for part in left)
