"""Evaluates expressions in this process, with HTCondor's Python bindings."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from condor_dedicated.classads.engine import Question, Special, Value
from condor_dedicated.classads.prepare import ANY_RELEASE, Dialect, prepare
from condor_dedicated.classads.syntax import Projection
from condor_dedicated.classads.tokens import is_plain
from condor_dedicated.condor.questions import ad_text, dialect_of, distinct
from condor_dedicated.condor.releases import HAS_FINAL_BINDINGS, parse_release

_IMPORT = threading.Lock()


def load() -> Any:
    """The module `classad2`, set up as in a daemon. Raises ImportError."""
    with _IMPORT:
        return _load()


def _has_user_config() -> bool:
    if sys.platform == "win32":
        home = os.path.expanduser("~")
    else:
        import pwd

        try:
            home = pwd.getpwuid(os.geteuid()).pw_dir  # HTCondor ignores $HOME
        except KeyError:
            return False
    return os.path.exists(os.path.join(home, ".condor", "user_config"))


def _survives_import() -> bool:
    code = f"import sys; sys.path[:] = {sys.path!r}; import htcondor2"
    env = {**os.environ, "CONDOR_CONFIG": "ONLY_ENV"}
    try:
        trial = subprocess.run(
            [sys.executable, "-c", code], stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=60
        )
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0


@cache
def _load() -> Any:
    # Only importing htcondor2 gives classad2 the scopes and functions of matchmaking. That import reads the
    # configuration, and ends the process if it is broken. putenv hides it from the library alone: tools that
    # other threads start meanwhile get os.environ. Nothing hides the user's own file, so that is tried first.
    if _has_user_config() and not _survives_import():
        raise ImportError("htcondor2 cannot be imported with this user's configuration")
    before = os.environ.get("CONDOR_CONFIG")
    os.putenv("CONDOR_CONFIG", "ONLY_ENV")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # release 24 warns that there is no configuration
            import classad2

            if parse_release(classad2.version()) not in HAS_FINAL_BINDINGS:  # a site may have its own
                raise ImportError("the bindings are older than release 24")
            import htcondor2  # noqa: F401
    finally:
        if before is None:
            os.environ.pop("CONDOR_CONFIG", None)
            os.unsetenv("CONDOR_CONFIG")
        else:
            os.environ["CONDOR_CONFIG"] = before
    return classad2


class BindingsEngine:
    """The engine that evaluates with `classad2`."""

    def __init__(self) -> None:
        self._classad = load()
        self._failures = (self._classad.ClassAdException, RuntimeError, ValueError, SyntaxError)
        self._specials = {
            self._classad.Value.Undefined: Special.UNDEFINED,
            self._classad.Value.Error: Special.ERROR,
        }

    def evaluate(self, questions: Sequence[Question], now: int) -> list[Value]:
        cases, places = distinct(questions)
        dialect = cache(lambda view: dialect_of(view, now))

        @cache
        def tree(source: str, dialect: Dialect) -> Any:
            return self._parse(prepare(source, dialect))

        @cache
        def text(source: str, dialect: Dialect) -> str:
            sound = is_plain(source) or tree(source, dialect) is not None
            return (sound and prepare(source, dialect)) or "error"

        @cache
        def ad(view: Projection, side: str) -> Any:  # the bindings see no target if both sides are one object
            return self._classad.ClassAd(ad_text(view, dialect(view), text))

        values = [
            self._value(tree(expression, dialect(my)), ad(my, "my"), ad(target, "target"))
            for expression, my, target in cases
        ]
        return [values[place] for place in places]

    def parses(self, expressions: Sequence[str]) -> list[bool]:
        return [self._parse(prepare(expression, ANY_RELEASE)) is not None for expression in expressions]

    def _parse(self, text: str | None) -> Any:
        try:
            return None if text is None else self._classad.ExprTree(f"({text})")
        except self._failures:
            return None

    def _value(self, tree: Any, my: Any, target: Any) -> Value:
        try:
            value = Special.ERROR if tree is None else tree.eval(my, target)
        except UnicodeDecodeError as error:
            return error.object.decode(errors="replace")
        except self._failures:
            return Special.ERROR
        if type(value) in (bool, int, float, str, Special):
            return value
        return self._specials[value] if isinstance(value, self._classad.Value) else Special.COMPOUND
