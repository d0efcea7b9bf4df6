"""The snapshot file: one JSON document, which every later release must be able to read.

A release may add members without raising SCHEMA, since readers ignore those that they do not know.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from condor_dedicated.classads.ad import Ad, lowered
from condor_dedicated.snapshot.ad_types import KINDS, STORED
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Snapshot
from condor_dedicated.util.errors import Problem
from condor_dedicated.version import __version__

SCHEMA = 1
KIND = "condor-dedicated snapshot"

_MARK = re.compile(rf'"kind"\s*:\s*"{KIND}"')
_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_FIRST_ASKED = Path(__file__).with_name("first_asked.json")  # by the release whose files do not say
_IN_EVERY_FILE = (*KINDS, "taken", "schedd", "configs", "log", "gaps", "partial")
_T = TypeVar("_T")
_hints = cache(get_type_hints)


def to_text(snapshot: Snapshot) -> str:
    """ASCII, with a line for each ad, so that grep and diff are of use before the file is sent."""
    head = {"kind": KIND, "schema": SCHEMA, "written_by": __version__, "taken": snapshot.taken}
    head |= {"schedd": snapshot.schedd, "partial": sorted(snapshot.partial)}
    head["asked"] = snapshot.asked and {kind: it.split() for kind, it in snapshot.asked._asdict().items()}
    members = [f'"{name}": {json.dumps(value)}' for name, value in head.items()]
    for name in ("gaps", *STORED, "configs", "silent", "log", "job_errors", "node_events", "collector_log"):
        items = getattr(snapshot, name)
        rows = (json.dumps(dict(item) if isinstance(item, Ad) else asdict(item)) for item in items or ())
        listed = "[\n  " + ",\n  ".join(rows) + "\n ]" if items else json.dumps(items)
        members.append(f'"{name}": {listed}')
    return "{\n " + ",\n ".join(members) + "\n}\n"


def is_stored(text: str) -> bool:
    return KIND in text and _MARK.search(text) is not None


def from_text(text: str, name: str) -> Snapshot:
    start = _START.search(text)
    try:
        document = _typed(json.JSONDecoder().raw_decode(text, start.end() if start else 0)[0], dict)
        if (schema := _typed(document["schema"], int)) > SCHEMA:
            raise Problem(
                f"{name} is a snapshot of version {schema}, and this release reads up to version {SCHEMA}: "
                "upgrade condor-dedicated"
            )
        return _snapshot(document)
    except json.JSONDecodeError as error:
        raise Problem(f"the snapshot {name} is damaged or cut short at line {error.lineno}") from None
    except KeyError as error:
        raise Problem(f"the snapshot {name} is damaged: {error} is missing") from None
    except (ValueError, RecursionError) as error:
        raise Problem(f"the snapshot {name} is damaged: {error}") from None


def _typed(value: object, kind: type[_T]) -> _T:
    if type(value) is not kind:
        raise ValueError(f"{json.dumps(value)[:60]} is not of type {kind.__name__}")
    return value


def _snapshot(document: dict[str, Any]) -> Snapshot:
    for name in _IN_EVERY_FILE:
        if name not in document:
            raise KeyError(name)
    if "asked" not in document:
        document["asked"] = json.loads(_FIRST_ASKED.read_bytes())
    snapshot: Snapshot = _read(document, Snapshot)
    if not 0 <= snapshot.taken < 1 << 37:
        raise ValueError("its time is out of range")
    return snapshot


def _read(value: object, kind: Any) -> Any:
    """A JSON value as `kind`, which is a type of the model or the annotation of one of its fields."""
    container, inner = get_origin(kind), get_args(kind)
    if container is Union:  # Optional
        return None if value is None else _read(value, inner[0])
    if container in (tuple, frozenset):
        return container(_read(item, inner[0]) for item in _typed(value, list))
    if container is Mapping:
        return {name: _read(item, inner[1]) for name, item in _typed(value, dict).items()}
    if kind is Ad:
        return _ad(_typed(value, dict))
    if kind is Needs:
        lists = (_typed(value, dict).get(name, []) for name in Needs._fields)
        return Needs(*(" ".join(_read(words, tuple[str, ...])) for words in lists))
    if is_dataclass(kind):
        return _record(_typed(value, dict), kind)
    return kind(value) if issubclass(kind, Enum) else _typed(value, kind)


def _ad(members: dict[str, Any]) -> Ad:
    try:
        sources = list(map(sys.intern, members.values()))
    except TypeError:
        sources = [_typed(it, str) for it in members.values()]
    return Ad.adopt(dict(zip(lowered(tuple(members)), sources)))


def _record(members: dict[str, Any], kind: Any) -> Any:
    """A field with a default may be missing, as an earlier release did not write it."""
    values = {}
    for field in fields(kind):
        is_required = field.default is MISSING and field.default_factory is MISSING
        if is_required or field.name in members:
            values[field.name] = _read(members[field.name], _hints(kind)[field.name])
    return kind(**values)
