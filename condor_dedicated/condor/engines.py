"""Chooses how expressions are evaluated on this host."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property

from condor_dedicated.classads.engine import Engine, Question, Value
from condor_dedicated.condor.bindings import BindingsEngine
from condor_dedicated.condor.status_engine import TOOL, StatusEngine
from condor_dedicated.condor.tools import Tools


def find_engine(tools: Tools) -> Engine | None:
    """The bindings where they import, else HTCondor's tools, else None."""
    return _LazyEngine(tools) if tools.find(TOOL) else _bindings()


def preload() -> None:
    """Import the bindings now, while there is time to spare."""
    # Where they see no configuration they set CONDOR_CONFIG, which tools that start meanwhile would inherit.
    if "CONDOR_CONFIG" in os.environ or os.path.isfile("/etc/condor/condor_config"):
        _bindings()


def _bindings() -> Engine | None:
    try:
        return BindingsEngine()
    except (ImportError, OSError):  # on Windows, OSError says that the bindings' DLL folder is missing
        return None


class _LazyEngine:
    """An engine that is chosen at its first use, as importing the bindings takes time."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools

    @cached_property
    def _engine(self) -> Engine:
        return _bindings() or StatusEngine(self._tools)

    def evaluate(self, questions: Sequence[Question], now: int) -> list[Value]:
        return self._engine.evaluate(questions, now)

    def parses(self, expressions: Sequence[str]) -> list[bool]:
        return self._engine.parses(expressions)
