"""Rewrites an expression so that it is safe to hand to the parser of any release, with its meaning kept."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from condor_dedicated.classads.tokens import CLOSERS, is_elvis, is_plain, partners, refusal, tokenize

# HTCondor 25 parses 165 brackets deep and evaluates 400 operators deep. Older releases may crash instead.
MAX_NESTING = 150
MAX_DEPTH = 350

_GROUP = 16
_DIVIDERS = frozenset({"&&", "||", ",", ";", "=", "?", ":"})
_CLOCKS = {
    "time": "int({})",
    "currenttime": "absTime({})",
    "abstime": "absTime({})",
    "formattime": "formatTime({})",
}
_ESCAPED = re.compile(r"\\[ -~]|\\?([^ -~])")
_NUL = re.compile(r"\\(?:000|0{1,2}(?![0-7]))")


class Dialect(NamedTuple):
    """The clock and the release, on which an expression's meaning depends besides the ads."""

    now: int
    loose_elvis: bool  # `?:` binds looser than `||` before release 23.10, and tightest of all since


ANY_RELEASE = Dialect(0, loose_elvis=True)  # whatever parses in some release parses in this dialect


class _Piece(NamedTuple):
    """A part of an expression, rewritten."""

    text: str
    height: int = 0  # of its tree
    operator: bool = False  # a prefix or infix one that binds looser than `.` and a tight `?:`


def _ascii(word: str) -> str:
    """A quoted string or name, on one line and in ASCII."""

    def escape(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return "".join(f"\\{byte:03o}" for byte in found[1].encode(errors="replace"))

    return _ESCAPED.sub(escape, word)


def _term(pieces: list[_Piece]) -> _Piece:
    """What lies between two dividers, with each tight `?:` and its operands in parentheses."""
    texts = []
    for _, run in groupby(pieces, lambda piece: piece.operator):
        words = [piece.text for piece in run]
        texts.append(f"( {' '.join(words)} )" if "?:" in words else " ".join(words))
    links = sum(piece.operator or piece.text[0] in ".[?" for piece in pieces)
    return _Piece(" ".join(texts), max((piece.height for piece in pieces), default=0) + links)


def _chain(terms: list[_Piece], operator: str) -> _Piece:
    """`terms` joined by an associative operator, as a shallow tree."""
    while len(terms) > _GROUP:
        groups = [_chain(terms[start : start + _GROUP], operator) for start in range(0, len(terms), _GROUP)]
        terms = [_Piece(f"({group.text})", group.height + 1) for group in groups]
    return _Piece(operator.join(term.text for term in terms), max(t.height for t in terms) + len(terms) - 1)


class _Bracket:
    """An open pair of brackets, with what has been read inside it."""

    def __init__(self, opener: str) -> None:
        self.pieces: list[_Piece] = []
        self._terms: list[list[_Piece]] = [[]]  # joined by `&&` within a list, and by `||` between lists
        self._done = [opener]
        self._unfinished: list[str] = []  # each `?` that lacks its `:`, and loose `?:` that lacks its end
        self._height = self._branches = 0

    def divide(self, word: str) -> None:
        """End a term at a divider, a loose `?:` or the closing bracket."""
        self._terms[-1].append(_term(self.pieces))
        self.pieces = []
        if word == "||":
            self._terms.append([])
        elif word != "&&":
            self._add(_chain([_chain(both, " && ") for both in self._terms], " || "), word)
            self._terms = [[]]

    def _add(self, chain: _Piece, word: str) -> None:
        self._height = max(self._height, chain.height + self._branches)
        self._done.append(f"( {chain.text} ) ?: (" if word == "?:" else chain.text)
        if word in ("?", "?:"):
            self._unfinished.append(word)
            self._branches += 1 if word == "?" else 2  # the operator, and the parentheses added here
        else:
            while self._unfinished and self._unfinished.pop() == "?:":
                self._done.append(")")
            self._branches = self._branches if word == ":" else 0
        if word != "?:":
            self._done.append(word)

    def close(self, closer: str) -> _Piece:
        self.divide(closer)
        return _Piece(" ".join(self._done).strip(), self._height + 1)


def prepare(source: str, dialect: Dialect) -> str | None:
    """`source` as one line of ASCII that means the same in every release and at any time.

    Long `||` and `&&` chains are regrouped. None for text that could reach past its place in an ad, or has
    a bad token. HTCondor finds other mistakes.
    """
    return source if is_plain(source) else _prepare(source, dialect)


def _words(source: str) -> list[str] | None:
    words: list[str] = []
    for token in tokenize(source):
        word = "?:" if is_elvis(token[0]) else _ascii(token[0])
        if token.lastgroup in ("broken", "stray") or word == "''" or _NUL.search(word.replace("\\\\", "_")):
            return None
        if token.lastgroup == "literal" and words[-2:] == ["?:", "-"]:
            word = words.pop() + word  # a negative number may follow a tight `?:`, but no operator
        words.append(word)
    return words if words and partners(words) is not None else None


@lru_cache(maxsize=16384)
def _prepare(source: str, dialect: Dialect) -> str | None:
    words = _words(source)
    if words is None:
        return None
    opened = [_Bracket("")]
    position = 0
    while position < len(words):
        word = words[position]
        position += 1
        if word.lower() in _CLOCKS and words[position : position + 2] == ["(", ")"]:
            opened[-1].pieces.append(_Piece(_CLOCKS[word.lower()].format(dialect.now), 1))
            position += 2
        elif word in CLOSERS:
            opened.append(_Bracket(word))
            if len(opened) > MAX_NESTING + 1:
                raise refusal(source, f"its brackets are nested over {MAX_NESTING} deep")
        elif word in CLOSERS.values():
            inner = opened.pop()
            opened[-1].pieces.append(inner.close(word))
        elif len(opened) == 1 and word in (",", ";", "="):
            return None
        elif word in _DIVIDERS or (word == "?:" and dialect.loose_elvis):
            opened[-1].divide(word)
        else:
            operator = word[-1] in "-+*/%~^!&|<>=" or word.lower() in ("is", "isnt")
            opened[-1].pieces.append(_Piece(word, operator=operator))
    whole = opened[0].close("")
    if whole.height > MAX_DEPTH:
        raise refusal(source, f"its operators are nested over {MAX_DEPTH} deep")
    return whole.text


@lru_cache(maxsize=16384)
def attribute_name(name: str) -> str:
    """`name` as the left side of an assignment, whatever characters it has."""
    return "'" + _ascii(name.replace("\\", "\\\\").replace("'", "\\'")) + "'"
