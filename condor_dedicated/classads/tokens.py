"""Cuts an expression into tokens, as HTCondor's lexer does."""

from __future__ import annotations

import re
from itertools import islice

from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import printable

# Room for a list of 25,000 machine names.
MAX_LENGTH = 1_000_000
MAX_TOKENS = 160_000

CLOSERS = {"(": ")", "[": "]", "{": "}"}
KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})

# A string or comment that is never closed takes the rest of the text, so that nothing is scanned twice.
_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | //[^\n]* | /\*.*?\*/ )
    | (?P<name> [A-Za-z_]\w* | '[^'\\]*(?:\\.[^'\\]*)*' )
    | (?P<literal> "[^"\\]*(?:\\.[^"\\]*)*" | (?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\w* )
    | (?P<broken> (?:["']|/\*).* )
    | (?P<symbol> =[?!]= | [=!<>]= | && | \|\| | >>>? | << | \?\s*: | [-+*/%~^!&|<>=?:;,.()\[\]{}] )
    | (?P<stray> . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_PLAIN = re.compile(r'-?(?:0|[1-9]\d{0,18})(?:\.\d{1,30})?|"[ !#-\[\]-~]*"|true|false|undefined', re.ASCII)


def is_plain(source: str) -> bool:
    """A quick test for the commonest literals, which need no tokens."""
    return _PLAIN.fullmatch(source) is not None


def refusal(expression: str, excess: str) -> Problem:
    start = printable(" ".join(expression[:60].split()))
    return Problem(f"the expression that starts `{start}` is too big to evaluate: {excess}")


def tokenize(expression: str) -> list[re.Match[str]]:
    """The tokens, without blanks and comments. `lastgroup` is each one's kind."""
    if len(expression) > MAX_LENGTH:
        raise refusal(expression, f"it has over {MAX_LENGTH:,} characters")
    found = (token for token in _TOKEN.finditer(expression) if token.lastgroup != "blank")
    tokens = list(islice(found, MAX_TOKENS + 1))
    if len(tokens) > MAX_TOKENS:
        raise refusal(expression, f"it has over {MAX_TOKENS:,} names, values and operators")
    return tokens


def is_elvis(word: str) -> bool:
    """Whether a token is `?:`, which may have blanks inside."""
    return word[0] == "?" and word[-1] == ":"


def partners(words: list[str]) -> dict[int, int] | None:
    """The position of each opening bracket's closer, or None if the brackets do not pair up."""
    closer, opened = {}, []
    for position, word in enumerate(words):
        if word in CLOSERS:
            opened.append(position)
        elif word in (")", "]", "}"):
            if not opened or CLOSERS[words[opened[-1]]] != word:
                return None
            closer[opened.pop()] = position
    return None if opened else closer
