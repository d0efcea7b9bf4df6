"""Brings the host's daemons in line with a new fragment, and never at the cost of a running job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.configure.daemons import (
    Goal,
    Need,
    Running,
    reconfigure,
    restart_startd,
    wait_until_applied,
)
from condor_dedicated.configure.outcome import Outcome
from condor_dedicated.configure.settings import Role
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count


class Rollout:
    """Looks at each daemon once, when it is made. `silent` says why one could not be asked."""

    def __init__(self, tools: Tools, goals: Sequence[Goal]) -> None:
        self._tools, self._goals = tools, goals
        self._told: list[tuple[Goal, Need]] = []
        self.running: dict[Role, Running] = {}
        self.silent: dict[Role, str] = {}
        for goal in goals:
            try:
                self.running[goal.role] = goal.look(tools)
            except ToolError as error:
                self.silent[goal.role] = str(error)

    def need(self, otherwise: Need) -> Need:
        """`otherwise` stands for a daemon that could not be asked."""
        return max(
            (
                goal.need(self.running[goal.role]) if goal.role in self.running else otherwise
                for goal in self._goals
            ),
            default=Need.NOTHING,
        )

    def require_daemons(self, roles: Sequence[Role]) -> None:
        """Refuse to go on unless every daemon answered, and `roles` have one each."""
        present = {goal.role for goal in self._goals}
        absent = [f"DAEMON_LIST has no {role.daemon}" for role in roles if role not in present]
        for why in (*absent, *self.silent.values()):
            raise Problem(
                f"--reconfig cannot apply anything, as {why}. Nothing was changed. "
                "Without --reconfig, init writes the fragment, which the daemon reads when it starts"
            )

    def apply(self, outcome: Outcome, patience: float, progress: Callable[[str], None]) -> None:
        outcome.needs = Need.NOTHING
        for goal in self._goals:
            running = self.running[goal.role]
            step = goal.need(running)
            if step is Need.RESTART and running.jobs:
                outcome.needs = Need.RESTART
                outcome.notes.append(
                    f"The startd was not restarted, as it has {count(running.jobs, 'running job')}. "
                    "Run init --reconfig again when it is idle, or let its jobs finish and take no new ones "
                    "with: condor_restart -peaceful -daemon startd"
                )
                step = Need.RECONFIG if goal.stale(running) else Need.NOTHING
            if step is not Need.NOTHING:
                progress(f"Applying it to the {goal.role.daemon.lower()} with a {step.word}...")
                self._tell(goal, step)
                self._told.append((goal, step))
            try:
                wait_until_applied(self._tools, goal, running, step, patience)
            except Problem as problem:
                raise Problem(f"{problem}. The configuration is as it was before") from None
            outcome.applied = max(outcome.applied, step)
            if goal.role is Role.EXECUTE:
                outcome.advertised = goal.scheduler

    @contextmanager
    def reverted_on_failure(self) -> Iterator[None]:
        """Enter this before changing the file, so that the daemons reread it after it has been put back."""
        try:
            yield
        except BaseException:
            for goal, step in self._told:
                with suppress(ToolError):
                    self._tell(goal, step)
            raise

    def _tell(self, goal: Goal, step: Need) -> None:
        if step is Need.RESTART:
            restart_startd(self._tools)
        else:
            reconfigure(self._tools, goal.role)
