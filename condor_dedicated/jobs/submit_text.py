"""A job as a submit file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import TAG
from condor_dedicated.jobs.job import Job
from condor_dedicated.jobs.layout import Layout
from condor_dedicated.jobs.literal import environment, file_list, file_name, literal
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.launcher import NODE_LOST
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

# A line of the user's that set one of these would break the job, or our view of it.
_OURS = {
    *("universe", "executable", "arguments", "machine_count", "request_cpus", "requirements", "environment"),
    *("should_transfer_files", "transfer_input_files", "input", "output", "error", "log", "log_xml"),
    *("initialdir", "initial_dir", "queue"),
}


def submit_text(job: Job, layout: Layout, launcher: list[Path], with_stdin: bool) -> str:
    """`launcher` is the executable, and then any files that it needs beside it."""
    executable, *companions = (path.as_posix() for path in launcher)
    folder = file_name(layout.folder.as_posix())
    lines = [
        "# Written by condor-dedicated run. Paths start from the folder in which it ran: submit it there.",
        "universe = parallel",
        f"batch_name = {re.sub(r'[^A-Za-z0-9_.+-]', '_', job.name)[:60]}",
        *([f"+{TAG} = {quote(layout.tag)}"] if layout.tag else []),
        "",
        "# The program and its arguments are in the JSON file.",
        f"executable = {file_name(executable)}",
        f"arguments = --arguments-file {layout.arguments.name}",
        *([f"environment = {environment(job.environment)}"] if job.environment else []),
        "",
        *_resources(job),
        "",
        *([f"initialdir = {folder}"] if job.disposable else []),
        "should_transfer_files = yes",
        "when_to_transfer_output = on_exit",
        f"transfer_input_files = {file_list([layout.arguments.as_posix(), *companions, *job.inputs])}",
        *([f"input = {folder}/{layout.stdin.name}"] if with_stdin else []),
        f"output = {folder}/out.$(Node)",
        f"error = {folder}/err.$(Node)",
        *(["stream_output = true", "stream_error = true"] if job.stream else []),
        f"log = {folder}/{layout.log.name}",
        "# Otherwise the job ends with node 0, and the other nodes' files are cut short.",
        '+ParallelShutdownPolicy = "WAIT_FOR_ALL"',
        *_retries(job),
        *map(_extra, job.extra_lines),
        "",
        "queue",
    ]
    return "\n".join(lines) + "\n"


def _resources(job: Job) -> Iterator[str]:
    clauses = [literal(text, "--requirements", "Leave that out") for text in job.requirements]
    yield f"machine_count = {job.nodes}"
    if job.one_per_host:
        yield "# One node a host: its first static slot, or more than half of its cores."
        most = f"max({{{job.cpus}, int(TARGET.TotalCpus / 2) + 1}})"
        yield f'request_cpus = ifThenElse(TARGET.SlotType =?= "Static", {job.cpus}, {most})'
        clauses.append('TARGET.SlotType =!= "Static" || TARGET.SlotID == 1')
    else:
        yield f"request_cpus = {job.cpus}"
    for resource, amount in (("memory", job.memory), ("disk", job.disk), ("gpus", job.gpus)):
        if amount:
            yield f"request_{resource} = {amount}"
    # Unless the requirements name OpSys, condor_submit asks for the submit host's own.
    if job.platform is Platform.WINDOWS:
        clauses.append('TARGET.OpSys == "WINDOWS"')
    elif THIS_PLATFORM is Platform.WINDOWS:
        clauses.append('TARGET.OpSys != "WINDOWS"')
    if clauses:
        yield f"requirements = {' && '.join(f'({clause})' for clause in clauses)}"


def _retries(job: Job) -> Iterator[str]:
    if job.retries:
        yield f"# {NODE_LOST} is the launcher's exit code for a lost node."
        yield f"on_exit_remove = ExitCode =!= {NODE_LOST} || NumJobStarts > {job.retries}"


def _extra(line: str) -> str:
    found = re.fullmatch(r"\s*(\+?[\w.]+)\s*=.*", line) if line.isprintable() else None
    if found is None or line.rstrip().endswith("\\"):
        raise Problem(f"--submit-line needs one line of the form NAME = VALUE, not {line!r}")
    if found[1].lower() in _OURS:
        raise Problem(f"run sets {found[1]} itself: use its options, or --write FILE and edit that")
    return line.strip()
