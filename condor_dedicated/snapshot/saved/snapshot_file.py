"""The snapshot file: one JSON document, which every later release must be able to read.

A release may add members without raising SCHEMA, since readers ignore those that they do not know.
"""

from __future__ import annotations

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.config import Setting
from condor_dedicated.snapshot.ad_types import KINDS, STORED
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import (
    ConfigFile,
    Failure,
    Gap,
    HostConfig,
    LogLine,
    NodeEvent,
    NodeStep,
    Origin,
    Silence,
    Snapshot,
)
from condor_dedicated.util.errors import Problem
from condor_dedicated.version import __version__

SCHEMA = 1
KIND = "condor-dedicated snapshot"

_MARK = re.compile(rf'"kind"\s*:\s*"{KIND}"')
_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_FIRST_ASKED = Path(__file__).with_name("first_asked.json")  # by the release whose files do not say
_T = TypeVar("_T")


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


def _optional(value: object, kind: type[_T]) -> _T | None:
    return None if value is None else _typed(value, kind)


def _records(value: object) -> list[dict[str, Any]]:
    return [_typed(item, dict) for item in _typed(value, list)]


def _words(value: object) -> tuple[str, ...]:
    return tuple(_typed(item, str) for item in _typed(value, list))


def _snapshot(document: dict[str, Any]) -> Snapshot:
    ads: dict[str, Any] = {
        kind: tuple(map(_ad, _records(document[kind])))
        for kind in STORED
        if (document[kind] if kind in KINDS else document.get(kind)) is not None
    }
    log = document["log"]
    return Snapshot(
        taken=_time(document["taken"]),
        schedd=_optional(document["schedd"], str),
        configs=tuple(map(_config, _records(document["configs"]))),
        log=None if log is None else tuple(map(_line, _records(log))),
        job_errors=tuple(map(_line, _records(document.get("job_errors", [])))),
        collector_log=tuple(map(_line, _records(document.get("collector_log", [])))),
        node_events=tuple(map(_node_event, _records(document.get("node_events", [])))),
        silent=tuple(map(_silence, _records(document.get("silent", [])))),
        gaps=tuple(Gap(*_words([gap["what"], gap["why"]])) for gap in _records(document["gaps"])),
        partial=frozenset(_words(document["partial"])),
        asked=_asked(document["asked"] if "asked" in document else json.loads(_FIRST_ASKED.read_bytes())),
        **ads,
    )


def _asked(value: object) -> Needs | None:
    if value is None:
        return None
    return Needs(*(" ".join(_words(_typed(value, dict).get(kind, []))) for kind in Needs._fields))


def _line(record: dict[str, Any]) -> LogLine:
    stamp, message = _words([record["stamp"], record["message"]])
    return LogLine(stamp, message, _optional(record.get("time"), int))


def _node_event(record: dict[str, Any]) -> NodeEvent:
    cluster, node = (_typed(record[name], int) for name in ("cluster", "node"))
    time, exit_code = (_optional(record[name], int) for name in ("time", "exit_code"))
    return NodeEvent(cluster, node, NodeStep(record["step"]), time, exit_code)


def _silence(record: dict[str, Any]) -> Silence:
    host, heard = _typed(record["host"], str), _optional(record.get("heard"), int)
    return Silence(host, Origin(record["origin"]), Failure(record["how"]), heard)


def _time(value: object) -> int:
    if not 0 <= (seconds := _typed(value, int)) < 1 << 37:
        raise ValueError("its time is out of range")
    return seconds


def _ad(record: dict[str, Any]) -> Ad:
    return Ad.adopt({sys.intern(name.lower()): sys.intern(_typed(it, str)) for name, it in record.items()})


def _config(record: dict[str, Any]) -> HostConfig:
    settings = _typed(record["settings"], dict)
    return HostConfig(
        host=_typed(record["host"], str),
        origin=Origin(_typed(record["origin"], str)),
        settings={name: _setting(_typed(setting, dict)) for name, setting in settings.items()},
        files=tuple(map(_file, _records(record["files"]))),
        error=_optional(record["error"], str),
    )


def _file(record: dict[str, Any]) -> ConfigFile:
    return ConfigFile(
        path=_typed(record["path"], str),
        read=_typed(record["read"], bool),
        scheduler_lines=tuple(map(_setting, _records(record["scheduler_lines"]))),
        faults=_words(record["faults"]),
    )


def _setting(record: dict[str, Any]) -> Setting:
    return Setting(
        name=_typed(record["name"], str),
        value=_optional(record["value"], str),
        raw=_typed(record["raw"], str),
        file=_optional(record["file"], str),
        line=_optional(record["line"], int),
        template=_optional(record.get("template"), str),
    )
