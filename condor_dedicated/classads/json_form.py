"""Reads `-json` and `-jsonl` output."""

from __future__ import annotations

import json
import re
import sys
from contextlib import suppress
from functools import lru_cache

from condor_dedicated.classads.ad import Ad, lowered, quote
from condor_dedicated.classads.dump import DEEPEST, Dump, respelt

_BETWEEN = re.compile(r"[\s,]*")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STRUCTURE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[][{}]', re.DOTALL)
_COMPOUND = {list, dict}
_CONSTANTS = {None: "undefined", True: "true", False: "false"}


def parse_json(text: str, start: int) -> Dump:
    """Read one list of ads, or one ad, an ad at a time, so that those before any damage are kept."""
    number = str.encode  # it stays as it was written, and no string equals it
    decoder = json.JSONDecoder(parse_int=number, parse_float=number, parse_constant=number, strict=False)
    listed = text[start] == "["
    ads: list[Ad] = []
    at = start + listed
    while True:
        at = between.end() if (between := _BETWEEN.match(text, at)) else at
        if listed and text.startswith("]", at):
            return Dump(ads, at + 1)
        if not text.startswith("{", at):
            return Dump(ads, at, broken=at)
        try:
            members, end = _decoded(decoder, text, at)
            ads.append(_ad(members))
        except json.JSONDecodeError as error:
            return Dump(ads, error.pos, broken=error.pos)
        except RecursionError:
            return Dump(ads, at + 1, broken=at)
        if not listed:
            return Dump(ads, end)
        at = end


def _decoded(decoder: json.JSONDecoder, text: str, start: int) -> tuple[dict[str, object], int]:
    try:
        return decoder.raw_decode(text, start)
    except RecursionError:
        kept, depth, since = [], 0, start
        for token in _STRUCTURE.finditer(text, start):
            if token[0] in "[{":
                depth += 1
                if depth == DEEPEST + 2:
                    kept += [text[since : token.start()], "null"]
            elif token[0] in "]}":
                depth -= 1
                if depth == DEEPEST + 1:
                    since = token.end()
                if not depth:
                    with suppress(json.JSONDecodeError):
                        return decoder.decode("".join(kept) + text[since : token.end()]), token.end()
                    break
        raise


def _ad(members: dict[str, object]) -> Ad:
    sources = [
        sys.intern(_source(it)) if type(it) in _COMPOUND else _recurring(it) for it in members.values()
    ]
    return Ad.adopt(dict(zip(lowered(tuple(members)), sources)))


@lru_cache(maxsize=4096)
def _recurring(value: object) -> str:
    """Most values recur in every ad of a pool."""
    return sys.intern(_source(value))


def _source(value: object, depth: int = 0) -> str:
    if depth == DEEPEST:
        return "error"
    if isinstance(value, bytes):
        return respelt(value.decode())
    if isinstance(value, str):
        expression = value.startswith("/Expr(") and value.endswith(")/")
        return respelt(value[6:-2]) if expression else quote(value)
    if isinstance(value, list):
        return "{ " + ",".join([_source(it, depth + 1) for it in value]) + " }"
    if isinstance(value, dict):
        members = (
            f"{name} = {_source(it, depth + 1)}" for name, it in value.items() if _NAME.fullmatch(name)
        )
        return "[ " + "; ".join(members) + " ]"
    return _CONSTANTS[None if value is None else bool(value)]
