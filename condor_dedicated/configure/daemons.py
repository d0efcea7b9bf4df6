"""Compares this host's running daemons with its files."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.classads.ad import unquote
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.config.fragment import (
    DRAIN,
    GATES,
    MAX_CORES,
    RESERVE_AFTER,
    START_PLACES,
    TAKES_TURNS,
)
from condor_dedicated.condor.config.readers import ConfigReader, Sources
from condor_dedicated.condor.queries import evaluated
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.settings import Role, SlotLayout
from condor_dedicated.configure.verify import ADVERTISED, EXPRESSIONS

_LAYOUT = ("NUM_SLOTS_TYPE_1", "SLOT_TYPE_1", "SLOT_TYPE_1_PARTITIONABLE")
_OF_PLANNER = ("DEDICATED_PROGRAM", "DEDICATED_PLANNER_ARGS")
# The master must hear of a change to these, to start the planner anew.
FOR_THE_MASTER = {*_OF_PLANNER, GATES, TAKES_TURNS, MAX_CORES, "SCHEDD_INTERVAL", "UNUSED_CLAIM_TIMEOUT"}
_WATCHED = {
    Role.EXECUTE: (
        *(*ADVERTISED, *EXPRESSIONS, *_LAYOUT, "STARTD_ATTRS", "DEDICATED_JOB", START_PLACES),
        *(f"DEDICATED_{name}_{part}" for name in ("START", "PREEMPT") for part in ("FOUND", "KEPT")),
    ),
    Role.SUBMIT: (
        *("UNUSED_CLAIM_TIMEOUT", "DEDICATED_SCHEDULER_USE_FIFO", "SCHEDD_INTERVAL", "SCHEDD_MIN_INTERVAL"),
        *("JOB_TRANSFORM_NAMES", "JOB_TRANSFORM_DedicatedReuse", "JOB_TRANSFORM_DedicatedTimeLimit"),
        *("SUBMIT_REQUIREMENT_DedicatedMaxTime", GATES, TAKES_TURNS, MAX_CORES, *_OF_PLANNER),
    ),
    Role.CENTRAL_MANAGER: (
        *("NEGOTIATOR_CYCLE_DELAY", "NEGOTIATOR_MIN_INTERVAL", "DEDICATED_ABSENT"),
        *(RESERVE_AFTER, *_OF_PLANNER),
    ),
}
_SLOT_ATTRIBUTES = (
    *("Name", "Machine", "SlotType", "SlotTypeID", "State", "Activity", "Cpus", "TotalCpus"),
    *ADVERTISED,
    'replaceAll("[[:space:]]+", unparse(Start), " ")',  # on one line
    "DrainReason",
    DRAIN,
    "JobId",
    "RemoteUser",
    "JobUniverse =?= 11 || CurrentRank >= 9.0e9",
)


class Reload(enum.IntEnum):
    """What makes a daemon take up a change."""

    NOTHING = 0
    RECONFIG = 1
    RESTART = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class LocalSlot(NamedTuple):
    """One slot of this host, as condor_status prints it."""

    name: str
    machine: str
    kind: str
    type_id: str
    state: str
    activity: str
    cpus: str
    total_cpus: str
    scheduler: str
    policy: str
    group: str
    start: str
    drain_reason: str  # of condor_drain
    drained_for: str  # the reason of our own drain, or "undefined"
    job_id: str
    user: str
    runs_parallel_job: str

    @property
    def busy(self) -> bool:
        return self.state in ("Claimed", "Preempting") and self.activity != "Idle"

    @property
    def parallel(self) -> bool:
        return self.runs_parallel_job == "true"

    @property
    def cluster(self) -> int | None:
        number = self.job_id.partition(".")[0]
        return int(number) if number.isdecimal() else None

    @property
    def identity(self) -> tuple[str, ...]:
        return self.name, self.kind, self.scheduler, self.policy, self.group, self.start


@dataclass(frozen=True)
class DaemonState:
    """One daemon as it runs now. `slots` is empty for any but a startd."""

    loaded: Mapping[str, Setting]
    slots: tuple[LocalSlot, ...]

    @property
    def jobs(self) -> int:
        return sum(slot.busy for slot in self.slots)

    @property
    def process(self) -> str | None:
        return self.loaded["PID"].value if "PID" in self.loaded else None


@dataclass(frozen=True)
class LocalDaemon:
    """One daemon of this host, with the settings and the slot layout that it should run with."""

    role: Role
    values: Mapping[str, Setting]
    slots: SlotLayout
    old_slots: SlotLayout  # of the fragment that is being replaced

    @classmethod
    def read(
        cls, reader: ConfigReader, sources: Sources, role: Role, slots: SlotLayout, old_slots: SlotLayout
    ) -> LocalDaemon:
        names = [*_WATCHED[role], f"{_asked(role)}_ADDRESS_FILE"]
        return cls(role, reader.values(names, _asked(role), sources), slots, old_slots)

    @property
    def scheduler(self) -> str | None:
        setting = self.values.get("DEDICATEDSCHEDULER")
        return unquote(setting.value or "") if setting else None

    @property
    def name(self) -> str:
        return _asked(self.role).lower()

    def address(self) -> str:
        file = self.values.get(f"{_asked(self.role)}_ADDRESS_FILE")
        try:
            address = Path(file.value or "").read_text(errors="replace").split()[0] if file else ""
        except (OSError, IndexError):
            address = ""
        if not address.startswith("<"):
            raise ToolError(f"the {self.name} is not running")
        return address

    def query(self, tools: Tools) -> DaemonState:
        """Ask the daemon itself, so that no collector is needed."""
        address = self.address()
        try:
            loaded = in_daemon(tools, address, self.name, [*_WATCHED[self.role], "PID"])
            slots = query_slots(tools, startd=address) if self.role is Role.EXECUTE else ()
        except ToolError as error:
            raise ToolError(f"the {self.name} does not answer ({error})") from None
        return DaemonState(loaded, slots)

    def need(self, running: DaemonState) -> Reload:
        if self._other_layout(running):
            return Reload.RESTART
        return Reload.RECONFIG if self.stale(running) else Reload.NOTHING

    def stale(self, running: DaemonState) -> list[str]:
        """The settings in which the daemon lags behind the files."""
        return [
            name
            for name in _WATCHED[self.role]
            if not _agree(running.loaded.get(name.upper()), self.values.get(name.upper()))
        ]

    def _other_layout(self, running: DaemonState) -> bool:
        """Whether the running slots differ from the layout. A reconfig makes no new slots."""
        if not running.slots:
            return False
        if self.slots is not SlotLayout.KEEP:
            return not _laid_out(self.slots, running.slots)
        if self.old_slots is not SlotLayout.KEEP and _laid_out(self.old_slots, running.slots):
            return True
        # An earlier run may have replaced the fragment, so that only the site's settings tell.
        kinds = {slot.kind for slot in running.slots if slot.type_id == "1"}
        if "NUM_SLOTS_TYPE_1" not in self.values:
            return bool(kinds)
        partitionable = self.values.get("SLOT_TYPE_1_PARTITIONABLE")
        return "Static" in kinds and bool(partitionable and (partitionable.value or "").lower() == "true")


def _asked(role: Role) -> str:
    """The daemon that stands for a role. The master starts the planner, and passes a reconfig on."""
    return "MASTER" if role is Role.CENTRAL_MANAGER else role.daemon


def _agree(loaded: Setting | None, on_disk: Setting | None) -> bool:
    """Whether the two are the same, unexpanded: $RANDOM_INTEGER and $ENV differ by process."""
    if any(one and one.file and one.file.startswith("<") for one in (loaded, on_disk)):
        return True  # from one process's environment, which no reconfig changes
    return (loaded.raw.split() if loaded else []) == (on_disk.raw.split() if on_disk else [])


def _laid_out(layout: SlotLayout, slots: Sequence[LocalSlot]) -> bool:
    if any(slot.kind != "Static" or slot.type_id != "1" for slot in slots):
        return False
    cores = float(slots[0].total_cpus)
    shape = [float(slot.cpus) for slot in slots]
    return shape == ([1.0] * int(cores) if layout is SlotLayout.STATIC else [cores])


def query_slots(tools: Tools, constraint: str = "", startd: str | None = None) -> tuple[LocalSlot, ...]:
    return tuple(LocalSlot(*row) for row in evaluated(tools, "slots", _SLOT_ATTRIBUTES, constraint, startd))
