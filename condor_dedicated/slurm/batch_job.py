"""Joins a script, sbatch's options and our own into the jobs that could run it, and writes one of them."""

from __future__ import annotations

import json
import os
import re
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from condor_dedicated.jobs.model.recovery import RETRIES
from condor_dedicated.jobs.model.spec import JobSpec, Tasks, mebibytes, seconds
from condor_dedicated.jobs.submit.credentials import held_back, split_variables
from condor_dedicated.jobs.submit.folder import JobFolder, own_variables
from condor_dedicated.jobs.submit.sending import Sending
from condor_dedicated.jobs.submit.software import active_environment
from condor_dedicated.jobs.submit.staging import stage_environment
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.launcher.shared.ignore import Ignore
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.launcher.shared.rlimits import soft_limits
from condor_dedicated.launcher.shared.slurm_options import SRUN_VARIABLES_OF_USER, exported, unhonoured
from condor_dedicated.slurm.constraint import constraint_tests
from condor_dedicated.slurm.layout import Layout, layouts
from condor_dedicated.slurm.options import (
    IGNORED,
    PARTITION,
    REFUSED,
    array_variables,
    merged,
    read_after,
    read_array,
    stood_in_for,
)
from condor_dedicated.slurm.script import BatchScript
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import write_atomically
from condor_dedicated.util.platform import THIS_PLATFORM, Platform
from condor_dedicated.util.text import listing

_SCRIPT, _DESCRIPTION = f"{LAUNCHER}.script", f"{LAUNCHER}.batch"
_LOGIN = ("HOME", "USER", "LOGNAME", "SHELL")  # which Slurm loads where nothing is exported
_SHOWN = ("account", "comment", "constraint", "dependency", "partition", "qos", "wckey")
# condor_submit defines these by itself.
_OWN_MACROS = re.compile(
    r"(?i)cluster(id)?|proc(ess|id)|node|step|row|item(index)?|dollar|arch|opsys\w*|is(linux|windows)|year|month|day"
    r"|submit_\w+|job\w*|dag\w+|request_\w+|(full_)?hostname|input|output|error|log|arguments|environment"
    r"|executable|universe|description|batch_name|requirements|machine_count|spool"
)


class Batch:
    """A script that is to be submitted. `spec` has our own options, and the script's command.

    An option that cannot be honoured raises ValueError or InvalidOption.
    """

    _input_variables: Mapping[str, str] = os.environ  # where to look for SBATCH_PARTITION and the like

    def __init__(
        self,
        script: BatchScript,
        flags: Sequence[tuple[str, str]],
        spec: JobSpec,
        one_per_host: bool | None,
        send: Sequence[str],
        tell: Callable[[str], None],
    ) -> None:
        if THIS_PLATFORM is Platform.WINDOWS:
            raise Problem("batch runs Unix shell scripts, and needs a Unix submit host")
        options = merged(script.options, self._input_variables, flags)
        if options.get("partition") == PARTITION:
            del options["partition"]
        warnings = list(script.warnings)
        for name, other in stood_in_for(options, _own_options(spec, send)).items():
            warnings.append(f"--{name} ignored: --{other} stands in for it")
            del options[name]
        warnings += unhonoured(options, IGNORED, REFUSED)
        if options.get("exclusive"):
            warnings.append(
                f"--exclusive={options.pop('exclusive')[:20]} ignored: other jobs may share its hosts"
            )
        self._script, self.options, self._one_per_host = script, options, one_per_host
        self.tasks = read_array(options["array"]) if "array" in options else Tasks()
        self.after, self.singleton = read_after(options, time.time())
        self.features = constraint_tests(options["constraint"]) if options.get("constraint") else []
        self.has_requirements, self.is_served = bool(spec.resources.requirements), script.calls_slurm
        self.name = options.get("job-name") or os.path.basename(script.name)
        self._arguments = spec.program.command[1:]
        self._text = "\n".join([os.fsdecode(script.content), *self._arguments, options.get("input", "")])
        sending = Sending(self._described(), send, self._text, spec.files.shared_fs)
        self._variables, named = self._exported()
        self.description = sending.job._replace(held_back=self._held_back(sending, named, spec))
        self.size = sending.size
        self.is_too_large = sending.size is None and not spec.files.shared_fs  # to be copied to the nodes
        spec = self._with_options(spec, sending).updated(environment={**named, **spec.program.environment})
        self._layouts = layouts(options, spec)
        self._staged = stage_environment(spec, self._active_environment(), tell)
        if unsent := sending.unsent():
            warnings.append(
                f"the script names {listing(unsent)}, outside the job's folder. "
                "Unless the nodes share that with this host, give --send for it"
            )
        if self.description.held_back:
            tell(self.description.held_back)
        for warning in warnings:
            tell(f"warning: {warning}")

    def choices(self) -> Iterator[list[Layout]]:
        """Groups of equally good layouts. The first is closest to what was asked for."""
        options, hosts = self.options, self._one_per_host
        apart = hosts if hosts is not None else "nodes" in options or "nodelist" in options
        for serial in (True, False) if self.tasks.numbers else (False,):
            every = [one for one in self._with_features() if one.spec.resources.nodes == 1 or not serial]
            best = [
                _changed(one, serial=serial, one_per_host=apart and one.spec.resources.nodes > 1)
                for one in every
            ]
            yield best
            if "exclusive" in options and "ntasks" not in options and "ntasks-per-node" not in options:
                continue  # its size is that of the hosts
            if "exclusive" in options:
                warning = "--exclusive ignored: the pool cannot give this job whole hosts"
                best = [_changed(one, warning, exclusive=False) for one in best]
                yield best
            if hosts is None and apart and "nodelist" not in options and not serial:
                warning = "the pool cannot give each node a host of its own, so some may share one"
                several = (one for one in best if one.spec.resources.nodes > 1)
                yield [_changed(one, warning, one_per_host=False) for one in several]

    def _with_features(self) -> Iterator[Layout]:
        for layout in self._layouts:
            wanted = layout.spec.resources
            tests = [" || ".join(self.features)] if wanted.nodes == 1 else self.features
            for more in [(test,) for test in tests] if self.features else [()]:
                yield replace(layout, spec=layout.spec.updated(requirements=(*wanted.requirements, *more)))

    def write(self, layout: Layout, folder: JobFolder) -> JobSpec:
        """Write the files that all tasks share. Returns the staged job."""
        of_array = array_variables(self.tasks.numbers) if self.tasks.numbers else {}
        variables = {**layout.variables, **of_array, "SLURM_SUBMIT_HOST": socket.gethostname()}
        gpus = layout.spec.resources.gpus
        job = self.description._replace(
            tasks=layout.tasks,
            cores=layout.cores,
            cpus_per_task=layout.cpus_per_task,
            gpus=gpus,
            merges_slots=not gpus and self.options.keys().isdisjoint(("nodes", "ntasks-per-node")),
            own_dag=bool(self.tasks.numbers or self.after.waits),
            requests=str(folder.requests.absolute()) if self.is_served else "",
            variables={name: str(value) for name, value in variables.items()},
        )
        files = {
            _SCRIPT: self._script.content,
            _DESCRIPTION: os.fsencode(json.dumps(job._asdict(), indent=1, ensure_ascii=False)),
        }
        if self.is_served:
            folder.requests.mkdir(exist_ok=True)
        for name, content in files.items():
            write_atomically(folder.path / name, content, 0o600)
        spec = replace(layout.spec, program=self._staged.program, tasks=self.tasks, after=self.after).updated(
            inputs=(*self._staged.files.inputs, *((folder.path / name).as_posix() for name in files)),
            fetched_bytes=self.size or 0,
            slurm=self._shown(layout),
            is_served=self.is_served,
            reaches=(*layout.spec.files.reaches, folder.path.as_posix()),
        )
        return folder.write_variables(spec, self._variables, self._text)

    def _shown(self, layout: Layout) -> dict[str, str]:
        """What squeue, sacct and scontrol show. Every user can read it."""
        wanted, job = layout.spec.resources, self.description
        shown = {
            **{name: self.options.get(name) for name in _SHOWN},
            "name": self.name,
            "nodes": wanted.nodes,
            "cpus": wanted.nodes * wanted.cpus,
            "tasks": layout.tasks and sum(layout.tasks),
            "cpus-per-task": layout.cpus_per_task,
            "memory": wanted.memory,
            "memory-per-cpu": wanted.memory_per_cpu,
            "gpus": wanted.gpus,
            "begin": self.after.begin,
            "throttle": self.tasks.most_running,
            "is-array": bool(self.tasks.numbers),
            "command": job.script,
            "chdir": job.chdir,
            "output": job.output,
            "error": job.error,
        }
        return {name: str(value)[:1024] for name, value in shown.items() if value}

    def dag_variables(self) -> list[str]:
        """The names in `$(name)`, where DAGMan's VARS may stand."""
        texts = [*self._arguments, *(self.options.get(name, "") for name in ("export", "output", "error"))]
        names = dict.fromkeys(re.findall(r"(?a)\$\(([A-Za-z_]\w*)\)", "\n".join(texts)))
        return [name for name in names if not _OWN_MACROS.fullmatch(name)]

    def _described(self) -> BatchJob:
        options, here = self.options, os.getcwd()
        chdir = os.path.realpath(options.get("chdir", here))
        if not os.path.isdir(chdir):
            raise ValueError(f"--chdir: there is no folder {chdir}")
        if options.get("open-mode", "append") not in ("append", "truncate"):
            raise ValueError("--open-mode is append or truncate")
        output = options.get("output") or ("slurm-%A_%a.out" if self.tasks.numbers else "slurm-%j.out")
        output, error = (
            os.devnull if name == "none" else name for name in (output, options.get("error") or output)
        )
        return BatchJob(
            self.name,
            here if Path(chdir).is_relative_to(here) else chdir,
            here,
            chdir,
            output,
            error,
            options.get("input"),
            append=options.get("open-mode") == "append",
            signal_script=bool(re.match("(?i)R?BR?:", options.get("signal", ""))),
            script=self._script.path,
            limits=soft_limits(options.get("propagate", "")),
            lowers_limits="propagate" in options,
        )

    def _exported(self) -> tuple[dict[str, str], dict[str, str]]:
        """All that --export passes on, and those that it names."""
        for_srun = re.findall(r"\b[A-Z]\w+", SRUN_VARIABLES_OF_USER)
        every = {  # the others describe a job, which is not this one
            name: value
            for name, value in own_variables().items()
            if name in for_srun or not re.match("SLURM|SRUN_", name)
        }
        export = self.options.get("export", "ALL")
        login = {name: every[name] for name in _LOGIN if name in every and export.upper() != "NIL"}
        named = exported(re.sub(r"(?i)(^|,)ALL(?=,|$)", "", export), every)
        return {**login, **exported(export, every)}, named

    def _held_back(self, sending: Sending, named: Mapping[str, str], spec: JobSpec) -> str:
        _, credentials = split_variables(self._variables, self._text)
        variables = credentials.keys() - named - spec.program.environment.keys()
        names = [*sorted(variables), *map(os.path.relpath, sending.held_back)]
        return f"{held_back(listing(names, 12))}. --env NAME or --send PATH sends one" if names else ""

    def _active_environment(self) -> str | None:
        """The active venv or conda environment, unless the nodes get it with the job's files."""
        job, active = self.description, active_environment(self._text)
        if not active or self._variables.keys().isdisjoint(("VIRTUAL_ENV", "CONDA_PREFIX")):
            return None
        rules = Ignore(job.folder, job.ignored), Ignore("/", job.credentials)
        is_copied = any(Path(active).is_relative_to(top) for top in (job.folder, *job.send))
        return None if is_copied and not any(rule.covers(active, True) for rule in rules) else active

    def _with_options(self, spec: JobSpec, sending: Sending) -> JobSpec:
        options, lines = self.options, []
        if account := options.get("account"):
            if not re.fullmatch(r"[\w.@+-]+", account):
                raise ValueError(f"--account={account[:80]} cannot be the name of an accounting group")
            lines.append(f"accounting_group = {account}")
        disk = mebibytes("--tmp", options.get("tmp", "0"))
        said = [name for name in options if name in ("requeue", "no-requeue")]
        is_requeued = said[-1] == "requeue" if said else bool(self.tasks.numbers)
        shown = ("--wrap", options["wrap"]) if "wrap" in options else (self._script.name, *self._arguments)
        return spec.updated(
            command=(f"./{_SCRIPT}", *self._arguments),
            shown_command=shown,
            batch=_DESCRIPTION,
            name=self.name,
            reaches=(self.description.folder, *sending.reaches(), *self._output_folders()),
            time=seconds(options.get("time", "0")),
            signal=re.sub("(?i)^[BR]{1,2}:", "", options["signal"]) if "signal" in options else None,
            disk=disk and disk + ((self.size or 0) >> 20) + 1,
            retries=spec.limits.retries or (RETRIES if is_requeued else 0),
            runs_once=said[-1:] == ["no-requeue"] and not spec.limits.retries,
            submit_lines=(*lines, *spec.resources.submit_lines),
        )

    def _output_folders(self) -> Iterator[str]:
        for name in {self.description.output, self.description.error} - {os.devnull}:
            yield os.path.dirname(re.split(r"%|\$\(", os.path.join(self.description.chdir, name))[0])


def _own_options(spec: JobSpec, send: Sequence[str]) -> list[str]:
    """Those that were given, and can stand in for one of sbatch's."""
    given = {
        "requirements": spec.resources.requirements,
        "submit-line": spec.resources.submit_lines,
        "container": spec.program.container,
        "env": spec.program.environment,
        "send": send,
    }
    return [name for name, value in given.items() if value]


def _changed(layout: Layout, *warnings: str, **fields: bool) -> Layout:
    return replace(layout, spec=layout.spec.updated(**fields), warnings=(*layout.warnings, *warnings))
