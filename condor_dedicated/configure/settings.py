"""Everything that decides a fragment's bytes."""

from __future__ import annotations

import enum
import json
import re
from dataclasses import dataclass
from typing import Any

from condor_dedicated.condor.config.fragment import Policy, parse_caps
from condor_dedicated.condor.names import schedd_of
from condor_dedicated.condor.releases import (
    HAS_JOB_TRANSFORMS,
    HAS_NAMED_PERIODIC_RULES,
    HAS_PARALLEL_UNIVERSE,
    Releases,
)
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import Platform

MOST_SECONDS = 2**31 - 1

# Neither lets through a quote, a backslash, a $ or a line break, so a name stays text in a configuration.
_SCHEDD = re.compile(r"(?=.{1,255}\Z)(\w[\w.+-]*@)*\w([\w.+-]*\w)?@?", re.ASCII)
_GROUP = re.compile(r"(?=.{1,255}\Z)\w([\w.+:/@ -]*\w)?", re.ASCII)


class Role(str, enum.Enum):
    """The part that a host plays in the pool."""

    EXECUTE = "execute"
    SUBMIT = "submit"
    CENTRAL_MANAGER = "central-manager"

    @property
    def daemon(self) -> str:
        return {"execute": "STARTD", "submit": "SCHEDD"}.get(self.value, "NEGOTIATOR")


class SlotLayout(str, enum.Enum):
    """How a host is divided into slots."""

    KEEP = "keep"
    STATIC = "static"
    WHOLE_MACHINE = "whole-machine"


class KeepStart(str, enum.Enum):
    """How much of the site's policy also binds parallel jobs."""

    RULES = "rules"
    ALL = "all"
    HEALTH = "health"
    NONE = "none"


class Timers(str, enum.Enum):
    """Whether the schedd and the negotiator act sooner than by HTCondor's defaults."""

    QUICK = "quick"
    SCHEDD = "schedd"  # quick for the schedd alone
    KEEP = "keep"


# Each role's fields of Settings. Each is also a flag of init, and a key in the fragment's header.
FIELDS_OF = {
    Role.EXECUTE: ("scheduler", "policy", "slots", "group", "keep_start"),
    Role.SUBMIT: (
        "unused_claim_timeout",
        "fifo",
        "timers",
        "turns",
        "planner",
        "max_cores",
        "max_time",
        "default_time",
    ),
    Role.CENTRAL_MANAGER: ("timers", "reserve_after"),
}


def checked_schedd(name: str) -> str:
    """The schedd's name in `name`, which may start with `DedicatedScheduler@`."""
    if not _SCHEDD.fullmatch(schedd_of(name)):
        raise Problem(
            f"{name[:300]!a} is not a schedd's name, such as submit.example.org or mpi@submit.example.org. "
            "Use letters, digits and . _ + - @, with no quotes"
        )
    return schedd_of(name)


def checked_group(name: str) -> str:
    if not _GROUP.fullmatch(name):
        raise Problem(
            f"{name[:300]!a} cannot name a group. "
            "Use letters and digits, with spaces or . _ + - : / @ between them"
        )
    return name


@dataclass(frozen=True)
class Settings:
    """The settings of one fragment. `scheduler` is the schedd's exact name, with or without its prefix.

    None for `unused_claim_timeout` or `fifo` keeps what earlier files set, and for `condor_version` means a
    current release. With one of its two daemons alone, `Timers.SCHEDD` becomes QUICK or KEEP.
    Values that cannot be written safely raise `Problem`.
    """

    scheduler: str | None = None
    roles: tuple[Role, ...] = (Role.EXECUTE,)
    policy: Policy = Policy.OPPORTUNISTIC
    slots: SlotLayout = SlotLayout.KEEP
    group: str | None = None
    unused_claim_timeout: int | None = None
    fifo: bool | None = None
    platform: Platform = Platform.UNIX
    condor_version: tuple[int, int] | None = None
    keep_start: KeepStart = KeepStart.RULES
    timers: Timers = Timers.SCHEDD
    turns: bool = False
    reserve_after: int = 0
    planner: bool = False
    max_cores: tuple[str, ...] = ()  # each NAME=CORES
    max_time: int = 0  # seconds; 0 is none
    default_time: int = 0

    def __post_init__(self) -> None:
        try:
            roles = {Role(role) for role in self.roles}
            normal = {
                "roles": tuple(role for role in Role if role in roles),
                "policy": Policy(self.policy),
                "slots": SlotLayout(self.slots),
                "keep_start": KeepStart(self.keep_start),
                "timers": Timers(self.timers),
                "platform": Platform(self.platform),
                "max_cores": tuple(f"{name}={cap}" for name, cap in parse_caps(self.max_cores).items()),
                "scheduler": None if self.scheduler is None else checked_schedd(self.scheduler),
            }
        except ValueError as error:
            raise Problem(str(error)) from None
        if normal["timers"] is Timers.SCHEDD and not roles >= {Role.SUBMIT, Role.CENTRAL_MANAGER}:
            normal["timers"] = Timers.KEEP if Role.CENTRAL_MANAGER in roles else Timers.QUICK
        for name, value in normal.items():
            object.__setattr__(self, name, value)
        if not roles:
            raise Problem("a fragment needs a role: execute, submit or central-manager")
        if Role.EXECUTE in roles and self.scheduler is None:
            raise Problem("the execute role needs a scheduler")
        if self.group is not None:
            checked_group(self.group)
        seconds = self.unused_claim_timeout
        if seconds is not None and not (type(seconds) is int and 0 <= seconds <= MOST_SECONDS):
            raise Problem(f"the unused-claim timeout must be 0 to {MOST_SECONDS} seconds")
        if not (self.fifo is None or isinstance(self.fifo, bool)):
            raise Problem("fifo must be True, False or None")
        self._check_queue()
        if not self.is_for(HAS_PARALLEL_UNIVERSE):
            raise Problem(f"init writes for HTCondor {HAS_PARALLEL_UNIVERSE.first} and later")

    def _check_queue(self) -> None:
        if not (isinstance(self.turns, bool) and isinstance(self.planner, bool)):
            raise Problem("turns and planner must be True or False")
        for name in ("reserve_after", "max_time", "default_time"):
            most = MOST_SECONDS if name == "reserve_after" else MOST_SECONDS - 1  # which stands for no limit
            if not (type(seconds := getattr(self, name)) is int and 0 <= seconds <= most):
                raise Problem(f"{name.replace('_', '-')} must be 0 to {most} seconds")
        if 0 < self.max_time < self.default_time:
            raise Problem("--default-time is longer than --max-time")
        if self.max_cores and not self.planner:
            raise Problem("--max-cores needs --planner")
        if self.runs_program and not self.is_for(HAS_JOB_TRANSFORMS):
            raise Problem(f"--planner, --turns and --reserve-after need HTCondor {HAS_JOB_TRANSFORMS.first}")
        if self.enforces_limits and not self.is_for(HAS_NAMED_PERIODIC_RULES):
            raise Problem(f"--planner and time limits need HTCondor {HAS_NAMED_PERIODIC_RULES.first}")

    @property
    def enforces_limits(self) -> bool:
        """Backfill relies on limits, so the planner has them enforced too."""
        return Role.SUBMIT in self.roles and bool(self.planner or self.max_time or self.default_time)

    def is_for(self, releases: Releases) -> bool:
        """Whether the fragment is for one of these releases, which include the current one."""
        return self.condor_version is None or (*self.condor_version, 0) in releases

    @property
    def runs_program(self) -> bool:
        """Whether the fragment has a daemon run condor-dedicated."""
        reserves = Role.CENTRAL_MANAGER in self.roles and self.reserve_after > 0
        return reserves or (Role.SUBMIT in self.roles and (self.turns or self.planner))

    def recorded(self) -> dict[str, Any]:
        """What a fragment's header keeps. The release is left out, so that an upgrade changes nothing."""
        names = ["roles", *(name for role in self.roles for name in FIELDS_OF[role]), "platform"]
        plain: dict[str, Any] = json.loads(json.dumps({name: getattr(self, name) for name in names}))
        return plain
