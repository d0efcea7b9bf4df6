"""Turns many questions into the few that differ, for either engine."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.prepare import Dialect, attribute_name
from condor_dedicated.classads.syntax import Projection, Projector

_RELEASE = re.compile(r"CondorVersion: ([0-9]{1,4})\.([0-9]{1,4})")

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
    """That of the release which wrote the ad, or of current releases if the ad does not tell."""
    release = _RELEASE.search(view.sources.get("condorversion", ""))
    return Dialect(now, release is not None and (int(release[1]), int(release[2])) < (23, 10))


def ad_text(view: Projection, dialect: Dialect, text: Callable[[str, Dialect], str], *more: str) -> str:
    """The view as `[a=b;...]`, with each expression put through `text` and `more` assignments added."""
    named = (
        f"{attribute_name(name)}={text(source, dialect)}"
        for name, source in view.sources.items()
        if name and name.isprintable()
    )
    return f"[{';'.join((*named, f'CurrentTime={dialect.now}', *more))}]"
