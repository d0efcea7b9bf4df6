"""What the user wants swept: a JobSpec with placeholders, and the values for them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from condor_dedicated.jobs.model.spec import InvalidOption, JobSpec
from condor_dedicated.jobs.submit.quoting import description
from condor_dedicated.jobs.submit.staging import stage
from condor_dedicated.launcher.shared.interface import OPTIONS
from condor_dedicated.sweep.parameters import Parameters, Values
from condor_dedicated.sweep.template import Template
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

_FOR_PARALLEL = {
    "one_per_host": "--one-per-host",
    "ranks_per_node": "--ranks-per-node",
    "threads_per_rank": "--threads-per-rank",
    "prefix": "--prefix",
    "mpiexec_options": "--mpiexec-option",
    "network": "--network",
    "ports": "--ports",
    "node_timeout": "--node-timeout",
    "send_python": "--send-python",
    "retries": "--retries",
    "allow_clash": "--allow-clash",
}


@dataclass(frozen=True)
class SweepSpec:
    """One `job` for each row of `parameters`. Options that cannot work together raise InvalidOption.

    The job's arguments, variables and inputs may have placeholders. It has neither `output_dir` nor
    `checkpoint`, as its rules for those are the launcher's.
    """

    job: JobSpec
    parameters: Parameters
    output_dir: Path = Path()
    parallel: bool = False
    checkpoint: tuple[str, ...] = ()
    max_running: int | None = None

    def __post_init__(self) -> None:
        job = self.job
        if self.command[job.program_index].positions:
            raise InvalidOption("all tasks run one program, so only its arguments can have placeholders")
        _ = self.environment, self.inputs  # each refuses a placeholder that is no parameter
        for path in self.checkpoint:
            try:
                OPTIONS["--checkpoint"].parse(path)
            except ValueError as wanted:
                raise InvalidOption(f"give {wanted}", "--checkpoint") from None
            if Template(path, self.parameters.names).positions:
                raise InvalidOption("give no placeholder: each task has a folder of its own", "--checkpoint")
        if self.checkpoint and job.shared_fs:
            raise InvalidOption("with --shared-fs, all tasks would share the files of --checkpoint")
        if self.parallel:
            replace(job, checkpoint=self.checkpoint)
            if THIS_PLATFORM is Platform.WINDOWS:
                raise InvalidOption("a sweep with -N cannot be submitted from Windows")
        elif flags := [flag for field, flag in _FOR_PARALLEL.items() if getattr(job, field)]:
            raise InvalidOption(f"{flags[0]} is for parallel tasks, so it needs -N")
        elif (job.mpi or "none").lower() != "none":
            raise InvalidOption(f"--mpi {job.mpi} is for parallel tasks, so it needs -N")

    @cached_property
    def command(self) -> list[Template]:
        return [Template(word, self.parameters.names) for word in self.job.command]

    @cached_property
    def environment(self) -> dict[str, Template]:
        return {name: Template(value, self.parameters.names) for name, value in self.job.environment.items()}

    @cached_property
    def inputs(self) -> list[Template]:
        return [Template(path, self.parameters.names) for path in self.job.inputs]


class StagedSweep:
    """A sweep whose files are found: `spec` names its program as the nodes do, and has the common inputs."""

    def __init__(self, spec: SweepSpec, tell: Callable[[str], None]) -> None:
        common = tuple(path.fill(()) for path in spec.inputs if not path.positions)
        job = stage(replace(spec.job, inputs=common), tell)
        self.description, self.common_inputs = description(spec.job.command), job.inputs
        self.named_inputs = [
            Path(path).as_posix() for path in common if os.path.exists(path)
        ]  # not the program
        self.spec = replace(spec, job=replace(job, inputs=()))
        self._tell, self._told = tell, False
        self._varying = [path for path in spec.inputs if path.positions]
        self._arguments = [] if job.shared_fs else [word for word in spec.command if word.positions]
        self._here = set(os.listdir())
        self._common = {self._key(path): path for path in job.inputs}
        self._staged: dict[Values, Values] = {(): ()}
        if not (self._varying or any(one.positions for one in [*spec.command, *spec.environment.values()])):
            tell(f"warning: all tasks get one command; to pass a value, write {{{spec.parameters.names[0]}}}")

    def own_inputs(self, values: Values) -> Values:
        """What --input names for this task, and each file in the current folder that an argument names."""
        paths = [path.fill(values) for path in self._varying]
        for word in self._arguments:
            name = word.fill(values)
            top = name.removeprefix("./").partition("/")[0]
            if top in self._here and self._key(top) not in self._common and os.path.isfile(name):
                if os.path.basename(name) == top:
                    paths.append(top)
                elif not self._told:
                    self._told = True
                    self._tell(f"the nodes will not find {name}; if the program reads it, give --input {top}")
        key = tuple(paths)
        if key not in self._staged:
            self._staged[key] = self._stage(paths)
        return self._staged[key]

    @property
    def all_inputs(self) -> list[str]:
        """Those of the tasks for which `own_inputs` has been asked, too."""
        return [*self.common_inputs, *(path for paths in self._staged.values() for path in paths)]

    def _stage(self, paths: Sequence[str]) -> Values:
        job = self.spec.job
        own = JobSpec(1, inputs=tuple(paths), platform=job.platform, dll_path=job.dll_path)
        staged = stage(own, lambda message: None).inputs
        for path in staged:
            other = self._common.get(self._key(path), path)
            if other != path and os.path.realpath(other) != os.path.realpath(path):
                raise Problem(f"cannot send both {other} and {path}: on the nodes, they would have one name")
        return tuple(path for path in staged if self._key(path) not in self._common)

    def _key(self, path: str) -> str:
        name = os.path.basename(path)
        return name.lower() if self.spec.job.platform is Platform.WINDOWS else name
