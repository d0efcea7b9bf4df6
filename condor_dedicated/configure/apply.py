"""Brings the host's daemons in line with a new fragment, and never at the cost of a running job."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor import admin
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.daemons import FOR_THE_MASTER, DaemonState, LocalDaemon, Reload, query_slots
from condor_dedicated.configure.plan import InitResult
from condor_dedicated.configure.settings import Role
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count


class Reconfigurer:
    """The sender of reconfigs and restarts. It queries each daemon once, before the fragment changes."""

    def __init__(self, tools: Tools, daemons: Sequence[LocalDaemon]) -> None:
        self._tools, self._daemons = tools, daemons
        self._sent: list[tuple[LocalDaemon, Reload]] = []
        self.running: dict[Role, DaemonState] = {}
        self.errors: dict[Role, str] = {}  # why a daemon could not be asked
        for daemon in daemons:
            try:
                self.running[daemon.role] = daemon.query(tools)
            except ToolError as error:
                self.errors[daemon.role] = str(error)

    def need(self, otherwise: Reload) -> Reload:
        """The most that any daemon needs. One that could not be asked needs `otherwise`."""
        needs = (
            one.need(self.running[one.role]) if one.role in self.running else otherwise
            for one in self._daemons
        )
        return max(needs, default=Reload.NOTHING)

    def require_daemons(self, roles: Sequence[Role]) -> None:
        """Refuse to go on unless every daemon answered, and `roles` have one each."""
        present = {daemon.role for daemon in self._daemons}
        absent = [f"DAEMON_LIST has no {role.daemon}" for role in roles if role not in present]
        if reasons := [*absent, *self.errors.values()]:
            raise Problem(
                f"--reconfig cannot apply anything, as {reasons[0]}. Nothing was changed. "
                "Without --reconfig, init writes the fragment, which the daemon reads when it starts"
            )

    def apply(self, result: InitResult, timeout: float, progress: Callable[[str], None]) -> None:
        result.needs = Reload.NOTHING
        for daemon in self._daemons:
            running = self.running[daemon.role]
            step = daemon.need(running)
            if step is Reload.RESTART and running.jobs:
                result.needs = Reload.RESTART
                result.notes.append(
                    f"The startd was not restarted, as it has {count(running.jobs, 'running job')}. "
                    "Run init --reconfig again when it is idle, or let its jobs finish and take no new ones "
                    "with: condor_restart -peaceful -daemon startd"
                )
                step = Reload.RECONFIG if daemon.stale(running) else Reload.NOTHING
            if step is not Reload.NOTHING:
                progress(f"Applying it to the {daemon.name} with a {step.word}...")
                self._send(daemon, step)
                self._sent.append((daemon, step))
            deadline = time.monotonic() + timeout
            while lag := _lag(self._tools, daemon, running, step):
                if time.monotonic() > deadline:
                    raise Problem(f"after {timeout:.3g} s, {lag}. The configuration is as it was before")
                time.sleep(0.5)
            result.applied = max(result.applied, step)
            if daemon.role is Role.EXECUTE:
                result.advertised = daemon.scheduler

    @contextmanager
    def reverted_on_failure(self) -> Iterator[None]:
        """Enter this before changing the file, so that the daemons reread it after it has been put back."""
        try:
            yield
        except BaseException:
            for daemon, step in self._sent:
                with suppress(ToolError):
                    self._send(daemon, step)
            raise

    def _send(self, daemon: LocalDaemon, step: Reload) -> None:
        if step is Reload.RESTART:
            admin.restart_startd(self._tools)
        else:
            running = self.running[daemon.role]
            has_planner = "DEDICATED_PROGRAM" in {*running.loaded, *daemon.values}
            to_master = has_planner and not FOR_THE_MASTER.isdisjoint(daemon.stale(running))
            admin.reconfig(self._tools, "master" if to_master else daemon.name)  # which passes it on


def _lag(tools: Tools, daemon: LocalDaemon, before: DaemonState, step: Reload) -> str | None:
    """What is missing until the daemon has taken `step`, and the collector shows the startd's slots."""
    try:
        running = daemon.query(tools)
        if step is Reload.RESTART and running.process == before.process:
            return "the startd has not restarted"
        for name in daemon.stale(running):
            if running.loaded.get(name.upper()) == before.loaded.get(name.upper()):
                return (
                    f"the {daemon.name} still has its old {name}. "
                    "Does ALLOW_ADMINISTRATOR let you reconfigure it?"
                )
        if daemon.role is not Role.EXECUTE:
            return None
        if not running.slots:
            return "the startd has no slot"
        machine = running.slots[0].machine
        shown = query_slots(tools, constraint=f"Machine == {quote(machine)}")
    except ToolError as error:
        return str(error)
    if daemon.scheduler and all(slot.scheduler != daemon.scheduler for slot in running.slots):
        return f"no slot advertises {daemon.scheduler}"
    lasting = {slot.identity for slot in running.slots if slot.kind != "Dynamic"}
    if not lasting <= {slot.identity for slot in shown}:
        return f"the collector does not show the slots of {machine} as its startd has them"
    return None
