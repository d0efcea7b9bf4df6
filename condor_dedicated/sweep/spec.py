"""What the user wants swept: a JobSpec with placeholders, and the values for them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from condor_dedicated.jobs.model.spec import InvalidOption, JobSpec
from condor_dedicated.jobs.model.sweep_folder import Values
from condor_dedicated.jobs.submit.staging import stage, stage_inputs
from condor_dedicated.sweep.parameters import Parameters
from condor_dedicated.sweep.template import Template
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform


class SweepSpec:
    """One `job` for each row of `parameters`. Options that cannot work together raise InvalidOption.

    The job's arguments, variables and inputs may have placeholders.
    """

    def __init__(self, job: JobSpec, parameters: Parameters) -> None:
        self.job, self.parameters, names = job, parameters, parameters.names
        self.command = [Template(word, names) for word in job.program.command]
        if self.command[job.program.index].positions:
            raise InvalidOption("all tasks run one program, so only its arguments can have placeholders")
        self.environment = {name: Template(value, names) for name, value in job.program.environment.items()}
        self.inputs = [Template(path, names) for path in job.files.inputs]
        words = [*self.command, *self.environment.values()]
        self.used_positions = sorted({position for word in words for position in word.positions})
        if any(Template(path, names).positions for path in job.files.checkpoint):
            raise InvalidOption("give no placeholder: each task has a folder of its own", "--checkpoint")
        if job.files.checkpoint and job.files.shared_fs:
            raise InvalidOption("with --shared-fs, all tasks would share the files of --checkpoint")
        if not job.resources.serial and THIS_PLATFORM is Platform.WINDOWS:
            raise InvalidOption("a sweep with -N cannot be submitted from Windows")


class StagedSweep:
    """A sweep whose files are found. `job` names its program as the nodes do, and has no inputs."""

    def __init__(self, spec: SweepSpec, tell: Callable[[str], None]) -> None:
        common = tuple(path.fill(()) for path in spec.inputs if not path.positions)
        job = stage(spec.job.updated(inputs=common), tell)
        self.common_inputs = job.files.inputs
        self.named_inputs = [Path(path).as_posix() for path in common if os.path.exists(path)]  # by --input
        self.job = job.updated(inputs=(), shown_command=spec.job.program.command, no_stream=True)
        self.spec = SweepSpec(self.job, spec.parameters)
        self._tell, self._told = tell, False
        self._varying = [path for path in spec.inputs if path.positions]
        self._arguments = [] if job.files.shared_fs else [word for word in spec.command if word.positions]
        self._here = set(os.listdir())
        self._common = {self._key(path): path for path in self.common_inputs}
        self._staged: dict[Values, Values] = {(): ()}
        if not self._varying and not spec.used_positions:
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
        """The common ones, and those of each task for which `own_inputs` has been called."""
        return [*self.common_inputs, *(path for paths in self._staged.values() for path in paths)]

    def _stage(self, paths: Sequence[str]) -> Values:
        staged = stage_inputs(paths, self.job)
        for path in staged:
            other = self._common.get(self._key(path), path)
            if other != path and os.path.realpath(other) != os.path.realpath(path):
                raise Problem(f"cannot send both {other} and {path}: on the nodes, they would have one name")
        return tuple(path for path in staged if self._key(path) not in self._common)

    def _key(self, path: str) -> str:
        name = os.path.basename(path)
        return name.lower() if self.job.is_for_windows else name
