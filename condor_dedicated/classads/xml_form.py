"""Reads `-xml` output."""

from __future__ import annotations

import re
import sys
from xml.etree import ElementTree

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.dump import DEEPEST, Dump, respelt

_TAG = re.compile(r"</?c>|</classads>|<classads/>|<\?xml")


def parse_xml(text: str, start: int) -> Dump:
    """Read one `<classads>` document an ad at a time, so that those before any damage are kept.

    The parser never sees the prologue, so no document can declare entities.
    """
    ads: list[Ad] = []
    depth, opened, done = 0, start, start + 1
    for tag in _TAG.finditer(text, start + 1):
        if tag[0] == "<c>":
            opened = opened if depth else tag.start()
            depth += 1
        elif tag[0] == "</c>" and depth:
            depth -= 1
            if not depth:
                try:
                    members = _members(ElementTree.fromstring(text[opened : tag.end()]))
                except (ElementTree.ParseError, ValueError, RecursionError):
                    return Dump(ads, tag.end(), broken=opened)
                ads.append(Ad.adopt({sys.intern(name.lower()): sys.intern(it) for name, it in members}))
                done = tag.end()
        elif "classads" in tag[0] and not depth:
            return Dump(ads, tag.end())
        else:
            break
    return Dump(ads, done, broken=opened if depth else done)


def _members(ad: ElementTree.Element, depth: int = 0) -> list[tuple[str, str]]:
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
