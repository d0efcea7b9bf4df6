"""Tells what a clause of the site's policy is about. Clauses come with their macros expanded."""

from __future__ import annotations

import re

from condor_dedicated.classads.syntax import mentions, reach, references
from condor_dedicated.configure.site_config import POLICY, SiteConfig

_KEYBOARD = frozenset({"keyboardidle", "consoleidle"})
_OWNERS_LOAD = frozenset({"cpubusy", "cpubusytime", "cpubusyvalue", "cpuisbusy"})
_WHOLE_LOAD = frozenset({"loadavg", "totalloadavg"})
_JOBS_LOAD = frozenset({"condorloadavg", "totalcondorloadavg"})
_OF_THE_OWNER = _KEYBOARD | _OWNERS_LOAD | _WHOLE_LOAD
_YARDSTICKS = _JOBS_LOAD | {"currenttime", "mycurrenttime", "totalcpus", "detectedcpus"}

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


class Subjects:
    """The judge of one host's clauses."""

    def __init__(self, config: SiteConfig) -> None:
        self._config, self._slot = config, config.slot
        policy = (config.expanded(config.raw(name)) for name in POLICY)
        self._is_desktop = any(reach(text, self._slot) & _KEYBOARD for text in policy)

    def owner_names(self, text: str) -> set[str]:
        """The attributes in `text` through which it reads the keyboard, the console or the load."""
        return {name for name in references(text) if reach(f"'{name}'", self._slot) & _OF_THE_OWNER}

    def of_the_owner(self, clause: str, setting: str) -> str | None:
        """What `clause` is about, if that is a desktop's owner and nothing else."""
        names = reach(clause, self._slot)
        # An attribute of the site's that reads none of these is a switch of its own.
        ways = {name for name in names if name in self._slot and self.owner_names(f"'{name}'")}
        if names - ways - _OF_THE_OWNER - _YARDSTICKS:
            return None
        if names & _KEYBOARD:
            return "the keyboard"
        if names & _OWNERS_LOAD:
            return "the owner's load"
        # On a server, a limit on the whole load guards against overload. But a free slot's load is no job's.
        others_load = names & _JOBS_LOAD or self._is_desktop or (setting == "START" and "loadavg" in names)
        return "the owner's load" if names & _WHOLE_LOAD and others_load else None

    def beyond_health(self, clause: str, switch: bool) -> str | None:
        """What `clause` is about, unless it is a health check or a `switch`, which is one with a macro."""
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
        unknown = not (self._config.has_cron or _OF_A_MACHINE.fullmatch(name))
        return bool(_OF_A_JOB.fullmatch(name)) or (unknown and '"' in text)
