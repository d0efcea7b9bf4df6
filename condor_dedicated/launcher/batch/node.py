"""A node of a batch job: it has the job's folder and variables, and runs the script or its part of steps."""

import json
import os
import posixpath
import sys
from typing import Callable, Dict, List, Optional, Tuple

from ..files.rescue import submit_host
from ..files.sandbox import is_under
from ..mpi.openmpi import OpenMpi
from ..net import messages
from ..net.messages import Message, NodeAllocated, Send
from ..node.cores import FURTHER_THREAD_VARIABLES, THREAD_VARIABLES, presets_for_tasks
from ..node.failure import Failure, answer
from ..node.job import JobContext
from ..node.log import log
from ..node.options import Options
from ..node.processes import CommandLine, background, raise_memlock
from ..run.local_node import GRACE, LocalNode
from ..runtime.software import activate, locate
from ..shared.description import FORMAT, BatchJob, file_name, relocated
from ..shared.interface import STEP_FLAG
from ..shared.rlimits import set_soft_limits
from ..shared.scontrol import duration
from .allocation import Allocation, names_of
from .commands import guarded, write_commands
from .forks import StepForks, StepStart
from .gpus import Gpus
from .script_output import ScriptOutput
from .step import Forwarding, Step, StepSettings, step_mark
from .variables import of_allocation, of_job, with_dag_variables
from .working_folder import WorkingFolder

_KILL_WAIT = 30  # seconds from SIGTERM to SIGKILL for the script, as in Slurm


class BatchNode(LocalNode):
    """The local node of a batch job. It reports NodeAllocated once it is ready."""

    def __init__(self, job: JobContext, options: Options, report: Send) -> None:
        self._launcher = os.path.abspath(sys.argv[0])
        self._script = os.path.abspath(options.command[0])
        host = submit_host(job, options)
        self.folder = WorkingFolder(job, host)
        self._places = self.folder.places
        self._script_output = ScriptOutput(job, host)
        self._tmp = os.path.join(job.folder, "tmp")
        super().__init__(job, options, report)

    def handle(self, message: Message) -> None:
        if isinstance(message, messages.RunStep):
            background(self._answer, lambda: self._run_step(message))
        elif isinstance(message, messages.JobAllocated):
            self._join_allocation(Allocation(*message.allocation), message.contact)
        elif isinstance(message, messages.PushFolder):
            background(self._answer, lambda: self.folder.push(message.midway))
        elif isinstance(message, messages.LookAhead):
            self.folder.look_ahead()
        elif isinstance(message, messages.PullFolder):
            background(self._answer, lambda: self.folder.pull(message.names, message.midway))
        elif isinstance(message, messages.Deliver):
            background(lambda: self._report(self._push_last()))
        else:
            super().handle(message)

    def _join_allocation(self, allocation: Allocation, contact: messages.Contact) -> None:
        """Write our commands, for the script and for tasks. `contact` is that of the StepServer."""
        env = self._env
        env.variables.update(of_allocation(allocation, self._job.node))
        first = allocation.folders[allocation.slots[allocation.node_of(self._job.node)][0]]
        if first != self._tmp and os.access(first, os.W_OK):  # the slots of one node have one TMPDIR
            os.rename(self._tmp, f"{self._tmp}.own")
            os.symlink(first, self._tmp)
        self._record.update(
            TimeLimit=duration(int(self._options.time)) if self._options.time else "UNLIMITED",
            NumNodes=str(len(allocation.hosts)),
            NumCPUs=str(sum(allocation.cores)),
            NumTasks=str(sum(allocation.tasks)),
            BatchHost=allocation.hosts[0],
            Command=relocated(self.batch.script, self._places) or "(null)",
            WorkDir=env.variables["PWD"],
        )
        self._record["CPUs/Task"] = str(allocation.cpus_per_task)
        inherited = [f"--send={path}" for path in self.batch.send]
        if self._options.shared_fs:
            inherited.append("--shared-fs")
        forwarding = Forwarding(self.batch.requests, self._places, inherited)
        self._settings = StepSettings(
            env.variables,
            self._step_options,
            allocation,
            contact,
            self._record,
            self._presets,
            forwarding,
            env.configured,
        )
        path = env.write("steps.json", self._settings.encoded())
        self._for_script = write_commands(env, self._launcher, path, bool(self._places))
        words = [sys.executable, "-I", "-S", self._launcher, STEP_FLAG, path]
        self.forks = StepForks(self._processes, CommandLine(words, env.variables))
        if self._job.node or self.batch.is_interactive:
            self.forks.prepare()

    def prepare_for_shell(self) -> Tuple[str, Dict[str, str]]:
        """The file of settings for the calls of alloc's shell, and the variables that they start from."""
        variables = {name: it for name, it in self._env.variables.items() if name not in self._presets}
        settings = self._settings._replace(presets={}, from_shell=True)
        return self._env.write("shell.json", settings.encoded()), variables

    def start_script(self) -> int:
        """Returns its process id."""
        env = self._env
        if self.batch.input:
            path = file_name(relocated(self.batch.input, self._places), env.variables)
            try:
                os.dup2(os.open(path, os.O_RDONLY), 0)
            except OSError as error:
                raise Failure(f"cannot read the script's input {path}: {error.strerror}") from None
        arguments = [self._text(word) for word in self._options.command[1:]]
        script = os.path.join(env.folder, "slurm_script")
        words = guarded(env, script) if self._places else [script]
        # As under Slurm, the script may call setpgrp, which the leader of a session may not.
        command = CommandLine([*words, *arguments], {**env.variables, **self._for_script}, new_session=False)
        return self._processes.start(
            command, lambda status: self._report(messages.CommandEnded(status)), with_stdin=True
        )

    def end(self, orderly: bool) -> None:
        grace = GRACE if self._job.node else _KILL_WAIT
        self._processes.end(0, 1 if orderly else grace)

    def end_step(self, number: int) -> None:
        """End the processes that a step has left here, after its launcher was killed."""
        self._processes.branch(step_mark(number)).end(0, GRACE)

    def close_output(self) -> Optional[str]:
        return self._script_output.close()

    def clean_up(self) -> None:
        self.folder.close()
        super().clean_up()

    def deliver_alone(self, discard: bool) -> None:
        self.tasks.tell_alone(self._push_last())

    def _text(self, text: str) -> str:
        return relocated(with_dag_variables(text, self._job), self._places)

    def _readiness(self) -> Message:
        job, env, options = self._job, self._env, self._options
        self.batch = batch = _read_batch(options.batch or "")
        slurm = of_job(job, batch, options)
        target = posixpath.normpath(posixpath.join(batch.submit_dir, options.output_dir or batch.folder))
        start = relocated(batch.chdir, {batch.folder: target})
        files = [with_dag_variables(file_name(name, slurm), job) for name in (batch.output, batch.error)]
        output, error = (posixpath.normpath(posixpath.join(start, name)) for name in files)
        if not job.node and not batch.is_interactive:
            resumes = bool(options.checkpoint and job.number("NumJobStarts"))
            self._script_output.open(output, error, batch.append or resumes)
        self._record = {"StdOut": output, "StdErr": error}
        set_soft_limits(batch.limits, batch.lowers_limits)
        raise_memlock()
        self.clean_up()
        os.makedirs(self._tmp, 0o700)
        with open(self._script, "rb") as file:
            script = os.fsdecode(file.read())
        self._take_variables(script, slurm["SLURM_CPUS_ON_NODE"])
        here = (posixpath.normpath(posixpath.join(batch.chdir, name)) for name in files)
        self._take_folder(target, dict(zip((output, error), here)))
        env.variables.update(slurm, SLURM_SUBMIT_DIR=batch.submit_dir)
        env.variables = {name: self._text(value) for name, value in env.variables.items()}
        if not env.variables["SLURM_SUBMIT_DIR"].startswith(self._places.get(batch.folder, "")):
            env.variables["SLURM_SUBMIT_DIR"] = self._places[batch.folder]
        self._set_up()
        env.write("slurm_script", relocated(script, self._places))
        env.variables["PWD"] = relocated(batch.chdir, self._places)
        os.chdir(env.variables["PWD"])
        self.tasks.begin(None, os.path.join(env.folder, "output") if options.checkpoint else None)
        copies = (self._places.get(path, path) for path in (batch.folder, *batch.send))
        self._own_places = [*copies, env.folder, job.sandbox]
        memory = int(job.slot_attribute("Memory") or sys.maxsize)
        return NodeAllocated(
            names_of(job), job.cores, job.gpus, memory, self._own_places, not self._places, self._tmp
        )

    def _take_variables(self, script: str, cores: str) -> None:
        """Set the script's variables. TMPDIR is ours, as HTCondor would bring back what is in its own."""
        from ..node.shared_folder import read_variables

        env, options = self._env, self._options
        for name in (*THREAD_VARIABLES, *FURTHER_THREAD_VARIABLES):
            if not self._job.sets(name):
                env.variables.pop(name, None)
        env.variables.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP"), self._tmp))
        env.variables.update(read_variables(self._job, options) if options.environment_file else {})
        presets = presets_for_tasks(script, int(cores))
        self._presets = {name: value for name, value in presets.items() if name not in env.variables}
        env.variables = {**dict.fromkeys(THREAD_VARIABLES, cores), **env.variables}
        gpus = Gpus(self._job, env.variables)
        every = range(gpus.count)
        if every:
            env.variables.update(gpus.showing(every), SLURM_JOB_GPUS=gpus.numbers(every))

    def _take_folder(self, target: str, outputs: Dict[str, str]) -> None:
        """`outputs` has each file of the script's output, and the path by which the script knows it."""
        batch, options, variables = self.batch, self._options, self._env.variables
        if batch.held_back and not (self._job.node or self._job.runs_as_owner or batch.is_interactive):
            log(batch.held_back)
        tops = [batch.folder, *batch.send]
        unseen = next((top for top in tops if not self.folder.is_shared(top, not options.shared_fs)), None)
        if not unseen and not options.output_dir:
            return
        if options.shared_fs:
            raise Failure(f"does not share {unseen} with the submit host; leave out --shared-fs")
        copied = {file: path for file, path in outputs.items() if is_under(path, tops)}
        mirror = self.folder.copy(batch, target, copied.values(), self._busy)
        for file in copied.keys() & self._script_output.streams:
            self._script_output.streams[file].show_in(mirror.top + copied[file])
        if not self._job.node:
            for link in mirror.dangling[:5]:
                log(f"{link}, which the nodes do not have; if the script needs it, give --send")
        if variables.get("HOME") and any(is_under(top, [variables["HOME"]]) for top in tops):
            variables["HOME"] = mirror.top + variables["HOME"]

    def _set_up(self) -> None:
        env, options = self._env, self._options
        if not os.path.isdir(env.variables.get("HOME", "")) or env.variables["HOME"] == self._job.sandbox:
            env.variables["HOME"] = os.path.join(self.folder.root, "home")
            os.makedirs(env.variables["HOME"], exist_ok=True)
            if self.folder.mirror:  # an empty one is no result
                self.folder.mirror.take_as_given(self._busy)
        env.source(options.setup or env.write("setup.sh", ""))  # which also defines `module`
        if options.activate:
            activate(env, self._busy)
        for name in OpenMpi.settings:  # once, and not in every step
            env.setting(name)
        image = options.container and locate(options.container, env, self._busy)
        kept = ("mpi", "prefix", "mpiexec_option", "network", "ports", "timeout", "verbose")
        self._step_options = Options(**{name: getattr(options, name) for name in kept})._replace(
            container=image, shared_fs=not self._places
        )

    def _answer(self, task: Callable[[], Message]) -> None:
        answer(self._report, f"keep its copy of {self.batch.folder} up to date", task)

    def _push_last(self) -> messages.Delivered:
        try:
            return self.folder.push_last()
        except Exception as error:  # whatever it is, node 0 must not wait
            return messages.Delivered([], {}, f"cannot bring back its results ({error})")

    def _run_step(self, request: messages.RunStep) -> Message:
        env = self._env
        step = Step.decoded(request.description).relocated(dict(zip(request.places, self._own_places)))
        settings = self._settings._replace(contact=request.contact, step=step)
        path = env.write(f"step.{step.number}.json", settings.encoded())
        said: List[bytes] = []
        start = StepStart([path], env.variables, env.folder)
        self.forks.run(start, os.open(os.devnull, os.O_RDONLY), lambda _, text: said.append(text))
        os.unlink(path)
        if said:
            self._report(messages.Output(2, b"".join(said).decode("latin-1")))
        return messages.StepRan(request.step)


def _read_batch(path: str) -> BatchJob:
    try:
        with open(path, "rb") as file:
            batch = BatchJob(**json.loads(os.fsdecode(file.read())))
    except (OSError, ValueError, TypeError) as error:
        raise Failure(f"cannot read the description of a batch job from {path}: {error}") from None
    if batch.format != FORMAT:
        raise Failure(f"{path} has format {batch.format}, and this launcher reads {FORMAT}")
    return batch
