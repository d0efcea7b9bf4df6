"""The batch job that holds the nodes, from salloc's options."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from types import MappingProxyType

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.launcher.shared.slurm_options import (
    SALLOC,
    SALLOC_VARIABLES,
    Given,
    count,
    read_variables,
    unhonoured,
)
from condor_dedicated.slurm.batch_job import Batch
from condor_dedicated.slurm.layout import Layout
from condor_dedicated.slurm.script import BatchScript

_IGNORED = {"bell no-bell": "no bell rings"}
_REFUSED = {
    "array begin dependency hold no-shell requeue wait wrap": "that is for `condor-dedicated batch`",
    "input output error open-mode": "give it to srun, or redirect the command",
    "kill-command": "the command goes on when the job ends, and its steps fail",
    "x11": "no display is forwarded",
}


class InteractiveBatch(Batch):
    """Its script is never run. A command that is a step is put there, so that the files it names are sent.

    An option that cannot be honoured raises ValueError or InvalidOption.
    """

    _input_variables = MappingProxyType({})  # salloc reads no SBATCH_ variable

    def __init__(
        self,
        command: Sequence[str],
        flags: Given,
        spec: JobSpec,
        one_per_host: bool | None,
        send: Sequence[str],
        tell: Callable[[str], None],
    ) -> None:
        defaults = read_variables(SALLOC_VARIABLES, SALLOC, os.environ)
        given = {**defaults, **dict(flags)}
        warnings = unhonoured(given, _IGNORED, _REFUSED)
        self.command = tuple(command)
        self.patience = count("--immediate", given["immediate"] or "1", 0) if "immediate" in given else None
        name = command[0] if command else "interactive"
        step = shlex.join(command) if name in ("srun", "mpirun", "mpiexec") else ""
        content = os.fsencode(f"#!/bin/sh\n{step}\n")
        script = BatchScript(name, content, tuple(defaults.items()), tuple(warnings))
        super().__init__(script, [*flags, ("no-requeue", "")], spec, one_per_host, send, tell)

    def write(self, layout: Layout, folder: JobFolder) -> JobSpec:
        return super().write(layout, folder).updated(shown_command=("alloc", *self.command))

    def _described(self) -> BatchJob:
        own = super()._described()
        return own._replace(output=os.devnull, error=os.devnull, signal_script=False, is_interactive=True)
