"""One ClassAd, held as the source text of its attributes."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|.)", re.DOTALL)
_BOOLEANS = {"true": True, "false": False}
_LETTERS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_QUOTED = {ord("\\"): "\\\\", ord('"'): '\\"', **{code: f"\\{code:03o}" for code in (*range(32), 127)}}


def quote(text: str) -> str:
    """The ClassAd string literal for `text`."""
    return f'"{text.translate(_QUOTED)}"'


@lru_cache(maxsize=4096)
def unquote(source: str) -> str | None:
    """The text of a string literal, or None for any other expression."""
    if "\\" not in source:
        parts = source.split('"', 2)
        return parts[1] if len(parts) == 3 and not parts[0] and not parts[2] else None
    literal = _STRING.fullmatch(source)
    return _ESCAPE.sub(_unescape, literal[1]) if literal else None


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _LETTERS.get(code, code)


@lru_cache(maxsize=4096)
def _number(source: str | None) -> float | None:
    return float(source) if source and _NUMBER.fullmatch(source) else None


@lru_cache(maxsize=256)
def lowered(names: tuple[str, ...]) -> tuple[str, ...]:
    """An ad's names in lower case. Most ads of a pool have the same, and so share them."""
    return tuple(sys.intern(name.lower()) for name in names)


class Ad(Mapping[str, str]):
    """An immutable ClassAd: each attribute's expression, in the syntax of `[ a = b; ]` ads.

    Names ignore letter case, and iterate in lower case. The typed accessors read literals only, and
    give None for an attribute that is missing or needs evaluating.
    """

    __slots__ = ("_sources",)

    def __init__(self, sources: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        pairs = sources.items() if isinstance(sources, Mapping) else sources
        self._sources = {name.lower(): source for name, source in pairs}

    @classmethod
    def adopt(cls, sources: dict[str, str]) -> Ad:
        """Wrap, without a copy, a dict whose names are in lower case and which nobody will change."""
        ad = cls.__new__(cls)
        ad._sources = sources
        return ad

    def __getitem__(self, name: str) -> str:
        return self._sources[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __repr__(self) -> str:
        return f"Ad({self._sources!r})"

    def sources(self, names: Iterable[str]) -> tuple[str | None, ...]:
        """The expressions of many attributes at once, for `names` in lower case."""
        return tuple(map(self._sources.get, names))

    def numbers(self, names: Iterable[str]) -> Iterator[float | None]:
        """The same for numbers."""
        return map(_number, map(self._sources.get, names))

    def string(self, name: str) -> str | None:
        return unquote(self._sources.get(name.lower(), ""))

    def number(self, name: str) -> float | None:
        return _number(self._sources.get(name.lower()))

    def integer(self, name: str) -> int | None:
        number = _number(self._sources.get(name.lower()))
        return None if number is None else int(number)

    def boolean(self, name: str) -> bool | None:
        return _BOOLEANS.get(self._sources.get(name.lower(), "").lower())

    def updated(self, sources: Mapping[str, str]) -> Ad:
        changed = self._sources.copy()
        for name, source in sources.items():
            changed[name.lower()] = source
        return Ad.adopt(changed)


def alike(ads: Iterable[Ad], names: Iterable[str]) -> dict[tuple[str | None, ...], list[int]]:
    """The indexes of `ads`, by their expressions for `names`, which are in lower case.

    A pool has many slots and few kinds, so what depends on these attributes alone is worked out once a kind.
    """
    names = tuple(names)
    kinds = defaultdict(list)
    for index, ad in enumerate(ads):
        kinds[tuple(map(ad._sources.get, names))].append(index)
    return kinds
