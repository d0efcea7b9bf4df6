"""Divides the site's START into the clauses that also bind parallel jobs, and those that are waived."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import conjuncts, mentions, reach
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.config.readers import ConfigReader, FileReader
from condor_dedicated.condor.config.syntax import DEEPEST, MACRO, Macros, statements
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

_SUBJECTS = {
    "the keyboard": r"(keyboard|console)idle",
    "the load": r".*loadavg|cpu(is)?busy.*",
    "the clock": r"clock(min|day)",
    "the slot's own jobs": r"state|activity|entered.*|remote.*|currentrank|jobstart|child.*|slot\d+_.*",
}
_NOW = re.compile(r"\b(time|formattime)\s*\(|\b(my)?currenttime\b", re.IGNORECASE)
# What a name without MY. or TARGET. means is not written down, so the usual ones are known by sight.
_OF_A_JOB = re.compile(
    r"owner|(os|nice)?user|scheduler|cmd|iwd|arg(ument)?s|qdate|(cluster|proc)id|(m(in|ax)|current)hosts"
    r"|(request|want|job|acct|accounting|x509|project|numjob|numshadow).*|is\w*job|\w*(image|set|executable)size"
    r"|(memory|disk)usage|concurrencylimits|maxruntime|ntdomain|globaljobid"
)
_OF_A_MACHINE = re.compile(r"machine|name|arch|opsys.*|slot.*|.*domain|(total|detected|has|condor).*")
_FOR_HTCONDOR = re.compile(r"(if|include|use\s+(policy|feature))\b(?!\s*=)", re.IGNORECASE)
_DUMP = "Give the output of condor_config_val -dump, from such a host before init has run there"
_LARGEST_FILE = 4 << 20


class Clause(NamedTuple):
    """One clause of the site's START. `text` has its macros unexpanded, so that a switch keeps working."""

    text: str
    about: str | None  # why it is waived, or None if it is kept


def site_clauses(host: LocalHost) -> list[Clause]:
    """The clauses of START as the files before the fragment leave it. A bare True is none."""
    return _clauses(host.reader, host.around_fragment()[0], host.sources_with(None))


def clauses_in(files: Sequence[str]) -> list[Clause]:
    """The same for another host, from copies of its files. A START that they leave in doubt is a Problem."""
    for file in files:
        _require_plain(file)
    reader = FileReader(None)
    places = reader.places(".*", files)
    if "START" not in places:
        raise Problem(f"START is not set in {listing(files)}. {_DUMP}")
    if "DEDICATED_JOB" in places:
        raise Problem(f"{places['DEDICATED_JOB']} is of init's own policy, which hides the site's START")
    settings = reader.values(list(places), "STARTD", files)
    if Macros(settings, complete=False).expand("$(START)") is None:
        raise Problem(f"START ({places['START']}) is empty, or needs a macro that is not set. {_DUMP}")
    return _clauses(reader, files, files)


def _require_plain(file: str) -> None:
    if not os.path.isfile(file) or os.path.getsize(file) > _LARGEST_FILE:
        raise Problem(f"cannot read START from {file}: it is not a regular file of up to 4 MiB")
    try:
        lines = Path(file).read_text("utf-8", "replace").splitlines()
    except OSError as error:
        raise Problem(f"cannot read START from {file}: {error.strerror}") from None
    for number, line in statements(lines):
        if _FOR_HTCONDOR.match(line):
            raise Problem(f"only HTCondor can tell what {file}, line {number}, does to START. {_DUMP}")


def _clauses(reader: ConfigReader, earlier: Sequence[str], sources: Sequence[str]) -> list[Clause]:
    start = reader.values(["START"], "STARTD", earlier).get("START")
    if start is None:
        return []
    clauses = _Splitter(reader, sources).split(start.raw, 0)
    return [clause for clause in dict.fromkeys(clauses) if clause.text.lower() != "true"]


class _Splitter:
    """A splitter of unexpanded expressions, with the macros and slot attributes of one host."""

    def __init__(self, reader: ConfigReader, sources: Sequence[str]) -> None:
        self._reader, self._sources = reader, sources
        self._macros: dict[str, Setting | None] = {}
        lists = self._values(["STARTD_ATTRS", "STARTD_EXPRS", "STARTD_CRON_JOBLIST"])
        self._has_cron = bool(lists.pop())
        names = [name for name in split_list(" ".join(lists)) if re.fullmatch(r"\w+", name)]
        self._slot = Ad({name: value or "undefined" for name, value in zip(names, self._values(names))})

    def _values(self, names: Sequence[str]) -> list[str]:
        if unread := sorted({name.upper() for name in names} - set(self._macros)):
            found = self._reader.values(unread, "STARTD", self._sources)
            self._macros.update({name: found.get(name) for name in unread})
        return [(one.value or "") if (one := self._macros[name.upper()]) else "" for name in names]

    def _expanded(self, raw: str) -> str:
        values = iter(self._values([macro["name"] for macro in MACRO.finditer(raw)]))
        return MACRO.sub(lambda macro: next(values) or macro["default"] or "", raw)

    def split(self, raw: str, depth: int) -> Iterator[Clause]:
        whole, written = conjuncts(self._expanded(raw)), conjuncts(raw)
        if whole != tuple(part for one in written for part in conjuncts(self._expanded(one))):
            written = whole  # a macro without parentheses has changed what && joins
        for text in written:
            parts = conjuncts(self._expanded(text))
            subjects = [self._subject(part, switch=bool(MACRO.search(text))) for part in parts]
            macro = MACRO.fullmatch(text)
            setting = macro and self._macros.get(macro["name"].upper())
            if all(subjects) or not any(subjects):
                yield Clause(text, subjects[0])
            elif setting and depth < DEEPEST:
                yield from self.split(setting.raw, depth + 1)
            else:
                yield from map(Clause, parts, subjects)

    def _subject(self, clause: str, switch: bool) -> str | None:
        names = reach(clause, self._slot)
        texts = [clause, *filter(None, self._slot.sources(names))]
        if any(self._of_a_job(scope, name.lower(), text) for text in texts for scope, name in mentions(text)):
            return "the job"
        for subject, pattern in _SUBJECTS.items():
            if any(re.fullmatch(pattern, name) for name in names):
                return subject
        # A health check may compare the time with that of its last report. Opening hours need no such name.
        if any(map(_NOW.search, texts)) and not names - {"currenttime", "mycurrenttime", *self._slot}:
            return "the clock"
        return None if names or switch else "nothing: a constant"

    def _of_a_job(self, scope: str, name: str, text: str) -> bool:
        if scope or name in self._slot:
            return scope == "target"
        unknown = not (self._has_cron or _OF_A_MACHINE.fullmatch(name))
        return bool(_OF_A_JOB.fullmatch(name)) or (unknown and '"' in text)
