"""Learns what a fragment must know of its own host: the site's START and timers, and this program's path."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from condor_dedicated.condor.config.readers import FileReader
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.settings import KeepStart, Role, Settings
from condor_dedicated.configure.start import Clause, clauses_in, site_clauses
from condor_dedicated.util.errors import Problem

TIMERS_WITH_DEFAULTS = {Role.SUBMIT: "SCHEDD_MIN_INTERVAL", Role.CENTRAL_MANAGER: "NEGOTIATOR_MIN_INTERVAL"}
_PROGRAM = "condor-dedicated"


@dataclass(frozen=True)
class Site:
    """The facts about one host that go into its fragment. The defaults are for a host that is not at hand."""

    start: tuple[Clause, ...] = ()
    exact: bool = False  # whether `start` is as HTCondor reads it
    own_timers: frozenset[str] = frozenset()
    program: str = f"/usr/local/bin/{_PROGRAM}"

    def clauses(self, keep: KeepStart) -> list[Clause]:
        """`start`, as --keep-start divides it."""
        if keep is KeepStart.HEALTH:
            return list(self.start)
        return [
            Clause(one.text, None if keep is KeepStart.ALL else one.about or "the host") for one in self.start
        ]

    def keeps_all(self, keep: KeepStart) -> bool:
        """With nothing to waive, START is kept as a whole, so that a clause added later counts too."""
        nothing_waived = self.exact and not any(clause.about for clause in self.start)
        return keep is KeepStart.ALL or (keep is KeepStart.HEALTH and nothing_waived)


def survey(host: LocalHost, settings: Settings) -> Site:
    # condor_config_val reports a value that equals the default as the default, so the files are read here.
    earlier = list(filter(os.path.isfile, host.around_fragment()[0]))
    timers = [timer for role, timer in TIMERS_WITH_DEFAULTS.items() if role in settings.roles]
    own = frozenset(FileReader(None).places("|".join(timers), earlier) if timers else ())
    start = tuple(site_clauses(host)) if Role.EXECUTE in settings.roles else ()
    return Site(start, host.reader.exact, own, this_program() if settings.runs_program else Site.program)


def site_from(files: Sequence[str], settings: Settings) -> Site:
    """For a host that is not at hand. `files`, if there are any, hold its START."""
    known = files and Role.EXECUTE in settings.roles
    return Site(tuple(clauses_in(files)), exact=True) if known else Site()


def this_program() -> str:
    """A path by which HTCondor's daemons can start this program."""
    started_as = None if sys.argv[0].endswith(".py") else shutil.which(os.path.abspath(sys.argv[0]))
    beside_python = shutil.which(_PROGRAM, path=os.path.dirname(sys.executable))
    for path in (started_as, beside_python, shutil.which(_PROGRAM)):
        if path and path.isprintable() and "$" not in path:  # which a configuration file would expand
            return os.path.abspath(path)
    raise Problem(f"HTCondor is to run {_PROGRAM}. Install it on PATH, in a folder with no $ in its name")
