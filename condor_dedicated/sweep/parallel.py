"""Parallel tasks as the nodes of a DAG. In one cluster, HTCondor would make a single job of them all."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from condor_dedicated.condor.tools import Tools
from condor_dedicated.jobs.model.sweep_folder import Task
from condor_dedicated.jobs.submit.dagman import dagman_commands
from condor_dedicated.jobs.submit.folder import JobFolder, own_variables, public_variables
from condor_dedicated.jobs.submit.quoting import environment
from condor_dedicated.jobs.submit.windows_python import with_python
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.sweep.spec import StagedSweep
from condor_dedicated.sweep.submit_file import (
    TASK_NAME,
    common_commands,
    inputs_from,
    labels,
    path_text,
    submit_text,
)
from condor_dedicated.sweep.task_script import TASK_VARIABLE
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import write_atomically

_DAG = "sweep.dag"
_LEASE = 420  # seconds; longer than the 300 between a starter's reports
_TRIES_AFTER_REMOVAL = 5


def write_parallel(
    sweep: StagedSweep, tasks: Mapping[int, Task], folder: Path, submission: Path, tools: Tools
) -> tuple[Path, Path]:
    """Returns DAGMan's submit file, and that of one task for doctor."""
    if re.search(r"[$@]\w*\(", str(folder)):
        raise Problem(f"DAGMan would take a part of {folder} for a macro; give another --output-dir")
    spec, shared = sweep.spec, JobFolder(Path(os.path.relpath(submission)))
    job = replace(with_python(spec.job, submission), send_python=None, checkpoint=spec.checkpoint)
    shared.write(replace(job, environment={}, shared_fs=False))
    exported = own_variables() if job.shared_fs else {}
    (launcher,) = (path for path in submission.glob(f"{LAUNCHER}*") if path.suffix in ("", ".cmd"))
    commands = {**common_commands(sweep, folder, submission, _LEASE), "executable": path_text(launcher)}
    nodes = []
    for number, task in tasks.items():
        own, results = JobFolder(submission / f"task{number}"), folder / task.name
        start = Path(os.path.realpath(os.curdir)) if job.shared_fs else results
        own.create()
        variables = {name: value.fill(task.values) for name, value in spec.environment.items()}
        command = tuple(word.fill(task.values) for word in spec.command)
        filled = replace(job, command=command, environment=variables)
        if variables or exported:
            filled = own.write_variables(filled, exported)
        words = [f"--job-folder={os.path.relpath(own.path, start)}", *filled.launcher_arguments()]
        own.arguments.write_text(json.dumps(words))
        inputs = [str(own.arguments), *sweep.common_inputs, *filled.inputs, *sweep.own_inputs(task.values)]
        of_task = {
            f"+{TASK_NAME}": f'"{task.name}"',
            "environment": environment({**public_variables(variables), TASK_VARIABLE: task.name}),
            "initialdir": path_text(start),
            "transfer_input_files": inputs_from(start, inputs),
        }
        if job.shared_fs:
            of_task |= {stream: path_text(results / commands[stream]) for stream in ("output", "error")}
        own.submit_file.write_bytes(submit_text({**commands, **of_task}).encode())
        nodes.append(f"JOB {own.path.name} {own.path.name}/{own.submit_file.name}")
    nodes += [
        "SCRIPT PRE ALL_NODES dagman.sh before $JOB",
        "SCRIPT POST ALL_NODES dagman.sh after $JOB $RETURN",
        f"RETRY ALL_NODES {_TRIES_AFTER_REMOVAL} UNLESS-EXIT 2",
    ]
    (submission / _DAG).write_text("\n".join([*nodes, ""]))
    write_atomically(
        submission / "dagman.sh", (Path(__file__).parents[1] / "jobs/submit/dagman.sh").read_bytes(), 0o700
    )
    shared.submit_file.write_bytes(_dagman_text(sweep, folder, submission, tools).encode())
    sample = {**commands, **of_task, "initialdir": path_text(start if job.shared_fs else submission.parent)}
    (submission / "sample.sub").write_bytes(submit_text(sample).encode())
    return submission / shared.submit_file.name, submission / "sample.sub"


def _dagman_text(sweep: StagedSweep, folder: Path, submission: Path, tools: Tools) -> str:
    commands = dagman_commands(_DAG, tools, sweep.spec.max_running or 0, one_idle=True)
    commands |= {
        **labels(sweep, folder, submission),
        "initialdir": path_text(submission),
        "executable": path_text(submission / "dagman.sh"),
        "arguments": f"start $(Cluster) {commands['arguments']}",
        "error": "dagman.err",
    }
    return submit_text(commands)
