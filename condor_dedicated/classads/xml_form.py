"""Reads `-xml` output."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from itertools import chain, filterfalse
from xml.etree import ElementTree

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.dump import DEEPEST, Dump, respelt

_Members = list[tuple[str, str]]
_TAG = re.compile(r"</?c>|</classads>|<classads/>|<\?xml")


def parse_xml(text: str, start: int) -> Dump:
    """Read one `<classads>` document an ad at a time, so that those before any damage are kept.

    The parser never sees the prologue, so no document can declare entities.
    """
    ads: list[Ad] = []
    known: dict[str, _Members] = {}
    depth, opened, done = 0, start, start + 1
    for tag in _TAG.finditer(text, start + 1):
        if tag[0] == "<c>":
            opened = opened if depth else tag.start()
            depth += 1
        elif tag[0] == "</c>" and depth:
            depth -= 1
            if not depth:
                try:
                    ads.append(_ad(text[opened + len("<c>") : tag.start()], known))
                except (ElementTree.ParseError, ValueError, RecursionError):
                    return Dump(ads, tag.end(), broken=opened)
                done = tag.end()
        elif "classads" in tag[0] and not depth:
            return Dump(ads, tag.end())
        else:
            break
    return Dump(ads, done, broken=opened if depth else done)


def _ad(content: str, known: dict[str, _Members]) -> Ad:
    """The tools print an attribute a line, and most lines recur in every ad. Each is parsed once."""
    lines = content.split("\n")
    if fresh := list(filterfalse(known.__contains__, lines)):
        with suppress(ElementTree.ParseError):
            parsed = ElementTree.fromstring(f"<c><line>{'</line><line>'.join(fresh)}</line></c>")
            if len(parsed) == len(fresh):
                known.update(zip(fresh, map(_interned, parsed)))
    try:
        return Ad.adopt(dict(chain.from_iterable(map(known.__getitem__, lines))))
    except KeyError:  # an element has several lines
        return Ad.adopt(dict(_interned(ElementTree.fromstring(f"<c>{content}</c>"))))


def _interned(ad: ElementTree.Element) -> _Members:
    return [(sys.intern(name.lower()), sys.intern(source)) for name, source in _members(ad)]


def _members(ad: ElementTree.Element, depth: int = 0) -> _Members:
    return [(attribute.get("n", ""), _source(value, depth)) for attribute in ad for value in attribute]


def _source(value: ElementTree.Element, depth: int) -> str:
    if depth == DEEPEST:
        return "error"
    text = value.text or ""
    if value.tag == "s":
        return respelt('"' + text.replace('"', '\\"') + '"')  # all else in it is escaped already
    if value.tag in ("i", "r", "e"):
        return respelt(text.strip())
    if value.tag == "b":
        return "true" if value.get("v") == "t" else "false"
    if value.tag == "l":
        return "{ " + ",".join([_source(it, depth + 1) for it in value]) + " }"
    if value.tag == "c":
        return "[ " + "; ".join(f"{name} = {source}" for name, source in _members(value, depth + 1)) + " ]"
    if value.tag in ("at", "rt"):
        return f"{'absTime' if value.tag == 'at' else 'relTime'}({quote(text)})"
    return "undefined" if value.tag == "un" else "error"
