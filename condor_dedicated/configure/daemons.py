"""Compares this host's running daemons with its files, and makes them catch up."""

from __future__ import annotations

import enum
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from condor_dedicated.classads.ad import quote, unquote
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.config.readers import ConfigReader
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.settings import Role, Slots
from condor_dedicated.configure.verify import ADVERTISED, EXPRESSIONS
from condor_dedicated.util.errors import Problem

_LAYOUT = ("NUM_SLOTS_TYPE_1", "SLOT_TYPE_1", "SLOT_TYPE_1_PARTITIONABLE")
_WATCHED = {
    Role.EXECUTE: (*ADVERTISED, *EXPRESSIONS, *_LAYOUT, "STARTD_ATTRS", "DEDICATED_JOB"),
    Role.SUBMIT: ("UNUSED_CLAIM_TIMEOUT", "DEDICATED_SCHEDULER_USE_FIFO"),
}
_SLOT_ATTRIBUTES = (
    *("Name", "Machine", "SlotType", "SlotTypeID", "State", "Activity", "Cpus", "TotalCpus"),
    *ADVERTISED,
    "unparse(Start)",
)


class Need(enum.IntEnum):
    NOTHING = 0
    RECONFIG = 1
    RESTART = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class Slot(NamedTuple):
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

    @property
    def identity(self) -> tuple[str, ...]:
        return self.name, self.kind, self.scheduler, self.policy, self.group, self.start


@dataclass(frozen=True)
class Running:
    """One daemon as it runs now. `slots` is empty for a schedd."""

    loaded: Mapping[str, Setting]
    slots: tuple[Slot, ...]

    @property
    def jobs(self) -> int:
        return sum(slot.state in ("Claimed", "Preempting") and slot.activity != "Idle" for slot in self.slots)

    @property
    def process(self) -> str | None:
        return self.loaded["PID"].value if "PID" in self.loaded else None


@dataclass(frozen=True)
class Goal:
    """What one daemon should run with. `left` is the layout of a fragment that is being replaced."""

    role: Role
    values: Mapping[str, Setting]
    slots: Slots
    left: Slots

    @classmethod
    def read(
        cls, reader: ConfigReader, sources: Sequence[str], role: Role, slots: Slots, left: Slots
    ) -> Goal:
        names = [*_WATCHED[role], f"{role.daemon}_ADDRESS_FILE"]
        return cls(role, reader.values(names, role.daemon, sources), slots, left)

    @property
    def scheduler(self) -> str | None:
        setting = self.values.get("DEDICATEDSCHEDULER")
        return unquote(setting.value or "") if setting else None

    def look(self, tools: Tools) -> Running:
        """Ask the daemon itself, so that no collector is needed."""
        daemon = self.role.daemon
        file = self.values.get(f"{daemon}_ADDRESS_FILE")
        try:
            address = Path(file.value or "").read_text(errors="replace").split()[0] if file else ""
        except (OSError, IndexError):
            address = ""
        if not address.startswith("<"):
            raise ToolError(f"the {daemon.lower()} is not running")
        try:
            loaded = in_daemon(tools, address, daemon, [*_WATCHED[self.role], "PID"])
            slots = _slots(tools, "-direct", address) if self.role is Role.EXECUTE else ()
        except ToolError as error:
            raise ToolError(f"the {daemon.lower()} does not answer ({error})") from None
        return Running(loaded, slots)

    def need(self, running: Running) -> Need:
        if self._other_layout(running):
            return Need.RESTART
        return Need.RECONFIG if self.stale(running) else Need.NOTHING

    def stale(self, running: Running) -> list[str]:
        """The settings in which the daemon lags behind the files."""
        return [
            name
            for name in _WATCHED[self.role]
            if not _agree(running.loaded.get(name.upper()), self.values.get(name.upper()))
        ]

    def _other_layout(self, running: Running) -> bool:
        """Judged by the slots, since a reconfig gives the startd new settings but no new slots."""
        if not running.slots:
            return False
        if self.slots is not Slots.KEEP:
            return not _laid_out(self.slots, running.slots)
        if self.left is not Slots.KEEP and _laid_out(self.left, running.slots):
            return True
        # An earlier run may have replaced the fragment, so that only the site's settings tell.
        kinds = {slot.kind for slot in running.slots if slot.type_id == "1"}
        if "NUM_SLOTS_TYPE_1" not in self.values:
            return bool(kinds)
        partitionable = self.values.get("SLOT_TYPE_1_PARTITIONABLE")
        return "Static" in kinds and bool(partitionable and (partitionable.value or "").lower() == "true")


def _agree(loaded: Setting | None, on_disk: Setting | None) -> bool:
    """Unexpanded, since $RANDOM_INTEGER and $ENV give each process a value of its own."""
    if any(one and one.file and one.file.startswith("<") for one in (loaded, on_disk)):
        return True  # from one process's environment, which no reconfig changes
    return (loaded.raw.split() if loaded else []) == (on_disk.raw.split() if on_disk else [])


def _laid_out(layout: Slots, slots: Sequence[Slot]) -> bool:
    if any(slot.kind != "Static" or slot.type_id != "1" for slot in slots):
        return False
    cores = float(slots[0].total_cpus)
    shape = [float(slot.cpus) for slot in slots]
    return shape == ([1.0] * int(cores) if layout is Slots.STATIC else [cores])


def _slots(tools: Tools, *where: str) -> tuple[Slot, ...]:
    lines = tools.run("condor_status", *where, "-af:t", *_SLOT_ATTRIBUTES).splitlines()
    rows = (line.split("\t") for line in lines)
    return tuple(Slot(*row) for row in rows if len(row) == len(Slot._fields))


def reconfigure(tools: Tools, role: Role) -> None:
    tools.run("condor_reconfig", "-daemon", role.daemon.lower())


def restart_startd(tools: Tools) -> None:
    """Peacefully: a job that slipped in since the last look runs to its end."""
    tools.run("condor_restart", "-peaceful", "-daemon", "startd")


def wait_until_applied(tools: Tools, goal: Goal, before: Running, step: Need, patience: float) -> None:
    """Wait until the daemon has taken `step`, and the collector shows the same slots as the startd does."""
    deadline = time.monotonic() + patience
    while lag := _lag(tools, goal, before, step):
        if time.monotonic() > deadline:
            raise Problem(f"after {patience:.3g} s, {lag}")
        time.sleep(0.5)


def _lag(tools: Tools, goal: Goal, before: Running, step: Need) -> str | None:
    try:
        running = goal.look(tools)
        if step is Need.RESTART and running.process == before.process:
            return "the startd has not restarted"
        for name in goal.stale(running):
            if running.loaded.get(name.upper()) == before.loaded.get(name.upper()):
                return (
                    f"the {goal.role.daemon.lower()} still has its old {name}. "
                    "Does ALLOW_ADMINISTRATOR let you reconfigure it?"
                )
        if goal.role is Role.SUBMIT:
            return None
        if not running.slots:
            return "the startd has no slot"
        machine = running.slots[0].machine
        shown = _slots(tools, *tools.pool_arguments, "-constraint", f"Machine == {quote(machine)}")
    except ToolError as error:
        return str(error)
    if goal.scheduler and all(slot.scheduler != goal.scheduler for slot in running.slots):
        return f"no slot advertises {goal.scheduler}"
    lasting = {slot.identity for slot in running.slots if slot.kind != "Dynamic"}
    if not lasting <= {slot.identity for slot in shown}:
        return f"the collector does not show the slots of {machine} as its startd has them"
    return None
