"""Reads `-json` and `-jsonl` output."""

from __future__ import annotations

import json
import re
import sys
from contextlib import suppress

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.dump import DEEPEST, Dump, respelt

_BETWEEN = re.compile(r"[\s,]*")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STRUCTURE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[][{}]', re.DOTALL)
_CONSTANTS = {None: "undefined", True: "true", False: "false"}


class _Number(str):
    """A number, as it was written."""


def parse_json(text: str, start: int) -> Dump:
    """Read one list of ads, or one ad, an ad at a time, so that those before any damage are kept."""
    decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, strict=False)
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
            sources = {sys.intern(name.lower()): sys.intern(_source(it)) for name, it in members.items()}
        except json.JSONDecodeError as error:
            return Dump(ads, error.pos, broken=error.pos)
        except RecursionError:
            return Dump(ads, at + 1, broken=at)
        ads.append(Ad.adopt(sources))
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


def _source(value: object, depth: int = 0) -> str:
    if depth == DEEPEST:
        return "error"
    if isinstance(value, _Number):
        return respelt(str(value))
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
