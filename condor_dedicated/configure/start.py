"""Divides the site's START into the clauses that also bind parallel jobs, and those that are waived."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import conjuncts, mentions, reach
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.config.syntax import DEEPEST, MACRO
from condor_dedicated.configure.host import LocalHost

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


class Clause(NamedTuple):
    """One clause of the site's START. `text` has its macros unexpanded, so that a switch keeps working."""

    text: str
    about: str | None  # why it is waived, or None if it is kept


def site_clauses(host: LocalHost) -> list[Clause]:
    """The clauses of START as the files before the fragment leave it. A bare True is none."""
    start = host.reader.values(["START"], "STARTD", host.around_fragment()[0]).get("START")
    if start is None:
        return []
    clauses = _Splitter(host).split(start.raw, 0)
    return [clause for clause in dict.fromkeys(clauses) if clause.text.lower() != "true"]


class _Splitter:
    """A splitter of unexpanded expressions, with the macros and slot attributes of one host."""

    def __init__(self, host: LocalHost) -> None:
        self._reader, self._sources = host.reader, host.sources_with(None)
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
