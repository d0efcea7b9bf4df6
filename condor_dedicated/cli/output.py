"""Results go to stdout, everything else to stderr."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import typer

from condor_dedicated.cli.streams import is_lost_output
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import printable


def say(text: str) -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(document: Mapping[str, object]) -> None:
    print(json.dumps(document, indent=2))


@contextmanager
def failing_with(status: int, as_json: bool = False) -> Iterator[None]:
    """Turn a Problem, or a refusal by the system, into a message and an exit status."""
    try:
        yield
    except (Problem, OSError) as problem:
        if isinstance(problem, BrokenPipeError) or is_lost_output(problem):
            raise
        note(f"condor-dedicated: {problem}")
        if as_json:
            say_json({"schema": 1, "error": str(problem)})
        raise typer.Exit(status) from None


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """On a terminal, shows the step under way on one line, which is gone at the end."""

    def show(step: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{printable(step)[:60]:<63}\r", end="", file=sys.stderr, flush=True)

    try:
        yield lambda step: show(f"{step}...")
    finally:
        show("")
