"""Reads `-long` output: `Name = expression` lines, with strings escaped as in old ClassAds."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Optional

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.tokens import CLOSERS, is_plain, partners, tokenize
from condor_dedicated.util.errors import Problem

Attribute = tuple[str, str]

_LINE = re.compile(r"[\s>]*([A-Za-z_][\w.]*) *= *(?![=?])(.*)", re.ASCII)
_USUAL_LINE = re.compile(r'([A-Za-z_]\w*) = (\d+|"[^"\\]*")', re.ASCII)
_OPEN_STRING = re.compile(r' = "[^"\n]*\n')  # far quicker to look for
_BROKEN_STRING = re.compile(r'^\w+ = "[^"\n]*(?:\n(?!\w+ = )[^"\n]+){1,20}"$', re.MULTILINE)
_PLAIN = re.compile(r'"[^"\\]*"|-?[\w.]+')
# An old ClassAd escapes nothing but a quote, so `\"` may also be the end of a Windows path. HTCondor takes it
# so at the end of the line. Where that leaves a string open, we take it so before any punctuation.
_BACKSLASHES = (re.compile(r'\\(?!"(?!$))'), re.compile(r'\\(?!"(?!\s*(?:$|[],;)}&|?:]|[=!][=?!])))'))


class Attributes(dict[str, Optional[Attribute]]):
    """A cache of parsed lines: the attribute of each, or None where it is not one.

    Most lines recur in every ad of a pool. Each is parsed once, and all ads share the result.
    """

    def __init__(self) -> None:
        self._formulas: list[Attribute] = []

    def __missing__(self, line: str) -> Attribute | None:
        attribute: Attribute | None = None
        if found := _USUAL_LINE.fullmatch(line):
            attribute = sys.intern(found[1].lower()), found[2]
        elif (found := _LINE.fullmatch(line.rstrip())) and (source := _converted(found[2])):
            attribute = sys.intern(found[1].lower()), source
            if not is_plain(source):
                self._formulas.append(attribute)
        self[line] = attribute
        return attribute

    def formulas(self) -> list[Ad]:
        """Each distinct attribute that is no literal, as an ad: all that the ads can refer to is in these."""
        return [Ad([pair]) for pair in self._formulas]


def with_strings_joined(text: str) -> str:
    """The tools print a line break in a string as it is, as in the reason of a broken slot."""
    if not _OPEN_STRING.search(text):
        return text
    return _BROKEN_STRING.sub(lambda found: " ".join(found[0].split()), text)


def parse_long(text: str, attributes: Attributes | None = None) -> tuple[list[Ad], int]:
    """The ads that a tool has just printed, and the number of lines that could not be read."""
    attribute = (Attributes() if attributes is None else attributes).__getitem__
    ads, unreadable = [], 0
    for block in text.split("\n\n"):
        if block := block.strip():
            try:
                sources = dict(map(attribute, block.split("\n")))  # type: ignore[arg-type]
            except TypeError:
                pairs = list(map(attribute, with_strings_joined(block).split("\n")))
                unreadable += pairs.count(None)
                sources = dict(filter(None, pairs))
            if sources:
                ads.append(Ad.adopt(sources))
    return ads, unreadable


def parse_pieces(pieces: Iterable[str], attributes: Attributes) -> tuple[list[Ad], int]:
    """The same, for text that is cut anywhere."""
    ads, unreadable = [], 0
    unfinished: list[str] = []
    for piece in chain(pieces, ["\n\n"]):
        whole, blank, rest = piece.rpartition("\n\n")
        if blank:
            more, bad = parse_long("".join((*unfinished, whole)), attributes)
            ads += more
            unreadable += bad
            unfinished.clear()
        unfinished.append(rest)
    return ads, unreadable


def _converted(source: str) -> str | None:
    if _PLAIN.fullmatch(source):
        return source
    readings = (backslash.sub(r"\\\\", source) for backslash in _BACKSLASHES)
    try:
        return next(filter(_is_whole, readings), None)
    except Problem:  # it is too big: that is for whoever evaluates it to say, and spoils no other ad
        return source


def _is_whole(source: str) -> bool:
    """Whether all strings and brackets are closed, with no hanging operator or foreign character."""
    tokens = tokenize(source)
    words = [token[0] for token in tokens]
    if not words or partners(words) is None or any(token.lastgroup == "stray" for token in tokens):
        return False
    return tokens[-1].lastgroup in ("name", "literal") or words[-1] in CLOSERS.values()
