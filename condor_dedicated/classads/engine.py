"""What the rest of the package may ask of HTCondor's expression engine."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Union

from condor_dedicated.classads.ad import Ad


class Special(enum.Enum):
    """A ClassAd value that has no Python counterpart."""

    UNDEFINED = "undefined"
    ERROR = "error"
    COMPOUND = "a list, an ad or a time"


Value = Union[bool, int, float, str, Special]


def is_true(value: Value) -> bool:
    """As matchmaking sees it: true, or a number other than zero."""
    return isinstance(value, (int, float)) and bool(value)


class Question(NamedTuple):
    """An expression to evaluate inside the ad `my`, as it is matched with `target`."""

    expression: str
    my: Ad
    target: Ad


class Engine(Protocol):
    """An evaluator of ClassAd expressions."""

    def evaluate(self, questions: Sequence[Question], now: int) -> list[Value]:
        """One value for each question, with the clock at `now`. What does not parse is an error.

        A call may cost a process, so ask many questions at once. Questions that agree on every attribute
        within the expression's reach are evaluated once. Raises Problem for an expression in reach that is
        past the limits in `tokens` and `prepare`, or if HTCondor's tool fails.
        """
        ...

    def parses(self, expressions: Sequence[str]) -> list[bool]:
        """For each text, whether it is one whole expression."""
        ...
