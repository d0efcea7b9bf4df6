"""Evaluates expressions with `condor_status -ads`, where there are no bindings.

The tool evaluates within one ad, so each pair of ads is nested in a row that imitates a match:

    [ _cd_row = 7;
      _cd_left  = [ target = _cd_right._cd_ad; Memory = target.Memory; _cd_ad = [ ...; _cd_asked = ... ] ];
      _cd_right = [ target = _cd_left._cd_ad; Owner = target.Owner; _cd_ad = [ ... ] ] ]

A bare name that an ad lacks is looked for in the ad around it, which passes it on to the other side.
Unlike in a real match, that also happens to a bare name within an attribute that is itself an ad.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from urllib.parse import unquote

from condor_dedicated.classads.ad import quote
from condor_dedicated.classads.engine import Question, Special, Value
from condor_dedicated.classads.prepare import ANY_RELEASE, Dialect, attribute_name, prepare
from condor_dedicated.classads.syntax import Projection
from condor_dedicated.classads.tokens import is_plain
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.questions import ad_text, dialect_of, distinct
from condor_dedicated.condor.tools import ToolError, Tools

TOOL = "condor_status"

_Source = tuple[str, Dialect]

_FILE_SIZE = 1_000_000  # characters for one run of the tool, which holds all its ads in memory

# One line for each row: its number, a letter for the type, and the value. The tool's own way to print a
# value drops a real's last digit and leaves line breaks in strings.
_ESCAPED = r'replaceall("\r", replaceall("\n", replaceall("%", V, "%25"), "%0A"), "%0D")'
_ANSWER = (
    'isBoolean(V) ? (V ? "t" : "f") : isUndefined(V) ? "u" : isInteger(V) ? strcat("i", V) : isError(V) ? "e"'
    f' : isString(V) ? strcat("s", {_ESCAPED}) : isReal(V) || isRelTime(V) ? "r" : "c"'
).replace("V", "_cd_value")
_REAL = "isReal(V) || isRelTime(V) ? real(V) : 0.0".replace("V", "_cd_value")
_FORMAT = ("-format", "\\n%d ", "_cd_row", "-format", "%.17g ", _REAL, "-format", "%s", _ANSWER)
_LINE = re.compile(r"^(\d+) (?:([^ (\n]*)\S* (.)(.*))?", re.MULTILINE | re.ASCII)
_CONSTANTS: dict[str, Value] = {"t": True, "f": False, "u": Special.UNDEFINED, "c": Special.COMPOUND}

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SCOPED = re.compile(rf"{_QUOTED}|(?<!\. )\b(my|self|target|other) \. (\w+|{_QUOTED})", re.IGNORECASE)


def _value(real: str, kind: str, text: str) -> Value:
    if kind == "i":
        return int(text)
    if kind == "r":
        return float(real)
    return unquote(text) if kind == "s" else _CONSTANTS.get(kind, Special.ERROR)


@lru_cache(maxsize=4096)
def _strict(text: str, only_mine: frozenset[str], only_theirs: frozenset[str]) -> str:
    """Prepared `text` in which MY.x and TARGET.x are not passed on to the other ad, as a bare name is."""

    def settle(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        elsewhere = only_theirs if found[1].lower() in ("my", "self") else only_mine
        return "undefined" if found[2].strip("'").lower() in elsewhere else found[0]

    return _SCOPED.sub(settle, text)


@lru_cache(maxsize=4096)
def _passed_on(names: frozenset[str]) -> str:
    return "".join(f"{name}=target.{name};" for name in map(attribute_name, filter(str.isidentifier, names)))


def _files(rows: Iterable[str]) -> Iterator[list[str]]:
    lines: list[str] = []
    size = 0
    for row in rows:
        lines.append(f"[_cd_row={len(lines)};{row}]\n")
        size += len(row)
        if size > _FILE_SIZE:
            yield lines
            lines, size = [], 0
    if lines:
        yield lines


class StatusEngine:
    """The engine that evaluates with `condor_status`."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._parsed: dict[str, bool] = {}

    def evaluate(self, questions: Sequence[Question], now: int) -> list[Value]:
        cases, places = distinct(questions)
        views = {view: dialect_of(view, now) for _, *pair in cases for view in pair}
        sources = {(expression, views[my]) for expression, my, _ in cases}
        sources.update((source, views[view]) for view in views for source in view.sources.values())
        texts = self._parsable({source for source in sources if not is_plain(source[0])})
        names = cache(lambda view: frozenset(view.sources) - {"currenttime"})

        def side(view: Projection, other: Projection, other_side: str, asked: str | None = None) -> str:
            only_mine, only_theirs = names(view) - names(other), names(other) - names(view)

            def text(source: str, dialect: Dialect) -> str:
                if (source, dialect) not in texts:
                    return source
                return _strict(texts[source, dialect] or "error", only_mine, only_theirs)

            more = [] if asked is None else [f"_cd_asked={text(asked, views[view])}"]
            scopes = f"{_passed_on(only_theirs)}target={other_side}._cd_ad;other=target;my=_cd_ad"
            return f"[{scopes};_cd_ad={ad_text(view, views[view], text, *more)}]"

        values = self._run(
            f"_cd_left={side(my, target, '_cd_right', expression)};_cd_right={side(target, my, '_cd_left')};"
            "_cd_value=_cd_left._cd_ad._cd_asked"
            for expression, my, target in cases
        )
        return [values[place] for place in places]

    def parses(self, expressions: Sequence[str]) -> list[bool]:
        texts = self._parsable({(expression, ANY_RELEASE) for expression in expressions})
        return [texts[expression, ANY_RELEASE] is not None for expression in expressions]

    def _parsable(self, sources: set[_Source]) -> dict[_Source, str | None]:
        """Each source as prepared text, or None if it does not parse: the tool would stop reading there."""
        texts = {source: prepare(*source) for source in sources}
        untried = list({text for text in texts.values() if text is not None and text not in self._parsed})
        # The parentheses stand for the depth at which the text will lie in a row.
        trials = (quote(f"true ? true : (((({_for_eval(text)}))))") for text in untried)
        verdicts = self._run(f"_cd_value=eval({trial})" for trial in trials)
        self._parsed.update((text, verdict is True) for text, verdict in zip(untried, verdicts))
        return {source: text if text and self._parsed[text] else None for source, text in texts.items()}

    def _run(self, rows: Iterable[str]) -> list[Value]:
        values: list[Value] = []
        for lines in _files(rows):
            try:
                with scratch_file("rows.ads", "".join(lines).encode("ascii")) as path:
                    printed = self._tools.run(
                        TOOL, "-ads:new", str(path), *_FORMAT, env={"CONDOR_CONFIG": "ONLY_ENV"}
                    )
            except OSError as error:
                raise ToolError(f"{TOOL} needs a temporary file to evaluate expressions: {error}") from None
            answers = {int(row): _value(*answer) for row, *answer in _LINE.findall(printed)}
            if answers.keys() != set(range(len(lines))):
                raise ToolError(f"{TOOL} evaluated {len(answers)} of {len(lines)} expressions")
            values += (answers[row] for row in range(len(lines)))
        return values


def _for_eval(text: str) -> str:
    """Prepared `text` with stand-ins for its strings, as eval() may read their escapes by older rules."""
    return re.sub(_QUOTED, lambda found: f"{found[0][0]}x{found[0][0]}", text)
