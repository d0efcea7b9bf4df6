"""Turns many questions into the few that differ, for either engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.prepare import Dialect, attribute_name
from condor_dedicated.classads.syntax import Projection, Projector
from condor_dedicated.condor.releases import HAS_LOOSE_ELVIS, parse_release

Case = tuple[str, Projection, Projection]  # an expression, my ad and the target


def distinct(questions: Sequence[Question]) -> tuple[list[Case], list[int]]:
    """The cases that differ, and each question's place among them."""
    pair = Projector().pair
    cases: dict[Case, int] = {}
    places = [
        cases.setdefault((expression, *pair(expression, my, target)), len(cases))
        for expression, my, target in questions
    ]
    return list(cases), places


def dialect_of(view: Projection, now: int) -> Dialect:
    """The dialect of the release that wrote the ad, or of current releases if the ad does not tell."""
    return Dialect(now, parse_release(view.sources.get("condorversion")) in HAS_LOOSE_ELVIS)


def ad_text(view: Projection, dialect: Dialect, text: Callable[[str, Dialect], str], *more: str) -> str:
    """The view as `[a=b;...]`, with each expression put through `text` and `more` assignments added."""
    named = (
        f"{attribute_name(name)}={text(source, dialect)}"
        for name, source in view.sources.items()
        if name and name.isprintable()
    )
    return f"[{';'.join((*named, f'CurrentTime={dialect.now}', *more))}]"
