"""Writes a sweep's tasks: serial ones as one job factory, and parallel ones as the nodes of a DAG.

Each function returns a submit file with a single task, for doctor.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from condor_dedicated.condor.records import TASK_NAME
from condor_dedicated.condor.tools import Tools
from condor_dedicated.jobs.model.sweep_folder import STDERR, STDOUT, SweepTask
from condor_dedicated.jobs.submit.dag import write_dag
from condor_dedicated.jobs.submit.folder import JobFolder, own_variables
from condor_dedicated.jobs.submit.quoting import environment, file_list, path_text
from condor_dedicated.jobs.submit.submit_file import Commands, JobWriter, public_variables
from condor_dedicated.jobs.submit.windows_python import with_python
from condor_dedicated.launcher.shared.interface import CHECKPOINTED
from condor_dedicated.sweep.spec import StagedSweep
from condor_dedicated.sweep.task_script import CHECKPOINT, TASK_VARIABLE, WORKDIR, UnixScript, WindowsScript

_MOST_IDLE = 200
# Only an item's last field can have these, so the others get macros. One of a bare space would be stripped.
_MACROS = {"comma": ",", "space": "$(nothing) $(nothing)", "tab": "$(nothing)\t$(nothing)"}
_AS_MACROS = str.maketrans({",": "$(comma)", " ": "$(space)", "\t": "$(tab)"})
# How Windows ends programs at a logoff or shutdown, before HTCondor knows of it.
_SHUTDOWN_CODES = (0xC000013A, 0xC000013A - 2**32, 0xC000026B, 0xC000026B - 2**32, 0x40010004)
_TRIES_AFTER_SHUTDOWN = 5


def write_serial(sweep: StagedSweep, tasks: Sequence[SweepTask], folder: JobFolder) -> Path:
    """The schedd makes each job from a line of `items` when it has room."""
    job, results = sweep.job, Path(sweep.job.tasks.sweep or "")
    script = (WindowsScript if job.is_for_windows else UnixScript)(sweep, folder.path)
    start, items = results / tasks[0].name, folder.path / "items"
    common = _inputs_from(start, [*script.helpers, *sweep.common_inputs])
    # task.sh gives 128 + N for a program's signal, so a signal that ends the job was aimed at the script.
    codes = ", ".join(map(str, _SHUTDOWN_CODES))
    shut_down = f"member(ExitCode, {{{codes}}})" if job.is_for_windows else "ExitBySignal"
    commands = {
        **_streams(folder),
        "executable": path_text(script.path),
        script.command: "$(task_values)",
        f"+{TASK_NAME}": '"$(task_name)"',
        "initialdir": f"{path_text(results)}/$(task_name)",
        "transfer_input_files": f"{common}, $(task_inputs)",
        "transfer_output_files": f"{WORKDIR}/",
        "on_exit_remove": f"({shut_down}) =!= true || NumJobCompletions > {_TRIES_AFTER_SHUTDOWN}",
    }
    if job.files.checkpoint:
        commands |= {"checkpoint_exit_code": str(CHECKPOINTED), "transfer_checkpoint_files": CHECKPOINT}
    with items.open("w", encoding="utf-8", newline="\n") as file:
        for task in tasks:
            own = sweep.own_inputs(task.values)
            listed, values = _inputs_from(start, own) if own else "", script.values(task, own)
            file.write(f"{task.name.translate(_AS_MACROS)},{listed.translate(_AS_MACROS)},,{values}\n")
    writer, limits = _writer(sweep), {"max_idle": str(_MOST_IDLE)}
    if job.tasks.most_running:
        limits["max_materialize"] = str(job.tasks.most_running)
    queue = f"queue task_name, task_inputs, nothing, task_values from {path_text(items)}"
    folder.submit_file.write_bytes(writer.text({**_MACROS, **commands, **limits}, queue).encode())
    folder.save_spec(job)
    last = {"task_name": folder.path.parent.name, "task_inputs": listed, "task_values": values}
    return _sample(folder, writer.text({**last, **commands}))


def write_parallel(sweep: StagedSweep, tasks: Sequence[SweepTask], folder: JobFolder, tools: Tools) -> Path:
    spec, shared_fs, writer = sweep.spec, sweep.job.files.shared_fs, _writer(sweep)
    job = with_python(sweep.job, folder.path)
    folder.store(job.updated(environment={}, shared_fs=False))
    exported = own_variables() if shared_fs else {}
    for number, task in zip(job.tasks.numbers, tasks):
        own, results = folder.of_task(number), Path(job.tasks.sweep or "", task.name)
        start = Path(os.path.realpath(os.curdir)) if shared_fs else results
        own.create()
        variables = {name: value.fill(task.values) for name, value in spec.environment.items()}
        filled = job.updated(
            command=tuple(word.fill(task.values) for word in spec.command), environment=variables
        )
        if variables or exported:
            filled = own.write_variables(filled, exported)
        own.write_arguments(filled, os.path.relpath(own.path, start))
        inputs = [
            str(own.arguments),
            *sweep.common_inputs,
            *filled.files.inputs,
            *sweep.own_inputs(task.values),
        ]
        commands = {
            **_streams(folder, results if shared_fs else Path()),
            "executable": path_text(folder.launcher(job)),
            "arguments": f"--arguments-file {own.arguments.name}",
            f"+{TASK_NAME}": f'"{task.name}"',
            "environment": environment({**public_variables(variables), TASK_VARIABLE: task.name}),
            "initialdir": path_text(start),
            "transfer_input_files": _inputs_from(start, inputs),
        }
        own.submit_file.write_bytes(writer.text(commands).encode())
    write_dag(job, folder, tools, folder.path)
    start = start if shared_fs else folder.path.parent  # as deep as a task's folder, which is not there yet
    return _sample(folder, writer.text({**commands, "initialdir": path_text(start)}))


def _writer(sweep: StagedSweep) -> JobWriter:
    written = [sweep.job.tasks.sweep or "", *([os.curdir] if sweep.job.files.shared_fs else [])]
    return JobWriter(sweep.job, "", written, sweep.all_inputs)


def _streams(folder: JobFolder, results: Path = Path()) -> Commands:
    return {
        "output": path_text(results / STDOUT),
        "error": path_text(results / STDERR),
        "log": path_text(folder.log),
    }


def _sample(folder: JobFolder, text: str) -> Path:
    (folder.path / "sample.sub").write_bytes(text.encode())
    return folder.path / "sample.sub"


def _inputs_from(start: Path, paths: Iterable[str | Path]) -> str:
    """A list of files for a job whose initialdir is `start`. A comma above both then does no harm."""
    return file_list(_relative(os.fspath(path), start) for path in paths)


def _relative(path: str, start: Path) -> str:
    if "://" in path:
        return path
    whole = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    same_drive = os.path.splitdrive(whole)[0] == start.drive
    return (os.path.relpath(whole, start) if same_drive else whole).replace(os.sep, "/")
