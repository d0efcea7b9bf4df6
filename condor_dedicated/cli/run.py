"""condor-dedicated run"""

import math
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Optional

import typer

from condor_dedicated.cli.job_options import (
    MaxWaitOption,
    MpiOption,
    NetworkOption,
    PlatformOption,
    PortsOption,
    PrefixOption,
    RequirementsOption,
    SetupOption,
    launcher_words,
    show_report,
    stopping_on_signals,
    tell,
)
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.util.platform import Platform

# Everything from PROGRAM on is the program's, with or without `--`.
SETTINGS = {"allow_interspersed_args": False}


def _size(value: Optional[str]) -> Optional[str]:
    if value is None:
        return None
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(?:I?B)?)?", value.strip().upper())
    if found is None or not float(found[1]):
        raise typer.BadParameter(f"{value!r} is not a size, such as 500M or 2G")
    return f"{found[1]}{found[2] or 'M'}B"


def _number(*flags: str, help: str, least: int = 1) -> Any:
    return typer.Option(*flags, min=least, max=99999, metavar="N", help=help)


def _variables(settings: list[str]) -> dict[str, str]:
    variables = {}
    for name, equals, value in (setting.partition("=") for setting in settings):
        if not equals and name not in os.environ:
            raise typer.BadParameter(f"{name!r} is not set here: give NAME=VALUE", param_hint="--env")
        variables[name] = value if equals else os.environ[name]
    return variables


def run(
    command: Annotated[list[str], typer.Argument(metavar="[--] PROGRAM [ARG]...", show_default=False)],
    nodes: Annotated[int, _number("--nodes", "-N", help="How many nodes.")],
    cpus: Annotated[int, _number("--cpus", "-c", help="Cores for each node.")] = 1,
    memory: Annotated[
        Optional[str], typer.Option(metavar="SIZE", callback=_size, help="For each node: 500M, 2G.")
    ] = None,
    disk: Annotated[
        Optional[str], typer.Option(metavar="SIZE", callback=_size, help="For each node.")
    ] = None,
    gpus: Annotated[int, _number("--gpus", help="GPUs for each node.", least=0)] = 0,
    one_per_host: Annotated[
        bool, typer.Option("--one-per-host", help="Put each node on a host of its own.")
    ] = False,
    requirements: RequirementsOption = None,
    platform: PlatformOption = None,
    dll_path: Annotated[
        Optional[list[str]],
        typer.Option(metavar="DIR", help="One more folder with DLLs for a Windows program. Repeatable."),
    ] = None,
    inputs: Annotated[
        Optional[list[str]],
        typer.Option("--input", "-i", metavar="PATH", help="Send a file or folder to the nodes. Repeatable."),
    ] = None,
    transfer: Annotated[
        Optional[bool],
        typer.Option("--transfer/--no-transfer", help="Send PROGRAM. Default: if it is your own file."),
    ] = None,
    env: Annotated[
        Optional[list[str]],
        typer.Option("--env", "-e", metavar="NAME[=VALUE]", help="Set or copy a variable. Repeatable."),
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    no_stream: Annotated[
        bool, typer.Option("--no-stream", help="Fetch the output at the end, which is faster if it is large.")
    ] = False,
    retries: Annotated[int, _number("--retries", help="Further tries after a lost node.", least=0)] = 0,
    submit_line: Annotated[
        Optional[list[str]],
        typer.Option(metavar="'NAME = VALUE'", help="One more line for the submit file. Repeatable."),
    ] = None,
    ranks_per_node: Annotated[Optional[int], _number("--ranks-per-node", help="Default: one a core.")] = None,
    threads_per_rank: Annotated[
        Optional[int], _number("--threads-per-rank", help="Default: the cores, shared out.")
    ] = None,
    mpi: MpiOption = None,
    prefix: PrefixOption = None,
    setup: SetupOption = None,
    mpiexec_option: Annotated[
        Optional[list[str]], typer.Option(metavar="OPT", help="One more word for mpiexec. Repeatable.")
    ] = None,
    network: NetworkOption = None,
    ports: PortsOption = None,
    node_timeout: Annotated[
        Optional[int],
        typer.Option(min=1, max=86400, metavar="SECONDS", help="How long the launcher waits for a node."),
    ] = None,
    max_wait: MaxWaitOption = None,
    force: Annotated[bool, typer.Option("--force", help="Submit even a job that cannot start.")] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit, print the job's number and exit.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the submit file, log and output files.")] = False,
    write: Annotated[
        Optional[str], typer.Option(metavar="FILE", help="Write the submit file, and submit nothing.")
    ] = None,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """Run an MPI program as a parallel job, show its output, and exit with its code.

    Ctrl-C removes the job. Exit status 125 means that the program could not be run, and 122 that a node was
    lost.

    \b
    Examples:
      condor-dedicated run -N 4 -c 2 -- ./prog input.dat
      condor-dedicated run -N 2 --one-per-host --memory 4G -i sim.py -- python3 sim.py
      condor-dedicated run -N 8 --retries 2 --detach -- ./prog
      condor-dedicated run -N 4 --write job.sub -- ./prog
      condor-dedicated run -N 2 --platform windows -- prog.exe
    """
    from condor_dedicated.jobs.cargo import Cargo
    from condor_dedicated.jobs.job import Job
    from condor_dedicated.jobs.run import Manner, Terminal, run_job, write_only
    from condor_dedicated.jobs.windows import add_dlls, windows_program
    from condor_dedicated.util.launcher import FAILED
    from condor_dedicated.util.platform import THIS_PLATFORM
    from condor_dedicated.workflow import Source

    if write is not None and (detach or write in ("", "-") or os.path.isdir(write)):
        raise typer.BadParameter("--write needs the name of a file, and excludes --detach")
    platform = platform or THIS_PLATFORM
    windows = platform is Platform.WINDOWS
    if dll_path and not windows:
        raise typer.BadParameter("--dll-path needs --platform windows")
    if detach and max_wait:
        raise typer.BadParameter("--detach and --max-wait exclude each other")
    if not ranks_per_node and (threads_per_rank or 1) > cpus:
        raise typer.BadParameter(f"one rank of {threads_per_rank} threads needs -c {threads_per_rank}")
    if one_per_host:  # a node may then get more cores than it asked for, and the launcher would use them all
        ranks_per_node = ranks_per_node or cpus // (threads_per_rank or 1)
        threads_per_rank = threads_per_rank or max(1, cpus // ranks_per_node)
    variables = _variables(env or [])
    stdin = None if no_stdin or sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer
    terminal = Terminal(
        stdin, sys.stdout.buffer, sys.stderr.buffer, tell, lambda report: show_report(report, sys.stderr)
    )

    with stopping_on_signals(), failing_with(FAILED):
        cargo = Cargo()
        program = (
            windows_program(cargo, command[0], transfer) if windows else cargo.program(command[0], transfer)
        )
        for path in inputs or []:
            cargo.add(path)
        options = launcher_words(
            mpi=mpi,
            prefix=prefix,
            setup=setup and cargo.script(setup),
            network=network,
            ports=ports,
            ranks_per_node=ranks_per_node,
            threads_per_rank=threads_per_rank,
            timeout=node_timeout,
        )
        if windows:
            add_dlls(cargo, dll_path or [], tell)
        job = Job(
            name=Path(program).name,
            nodes=nodes,
            command=(program, *command[1:]),
            launcher_options=(*options, *(f"--mpiexec-option={word}" for word in mpiexec_option or [])),
            cpus=cpus,
            memory=memory,
            disk=disk,
            gpus=gpus,
            inputs=tuple(cargo.sources.values()),
            environment=variables,
            requirements=tuple(requirements or ()),
            one_per_host=one_per_host,
            retries=retries,
            stream=not no_stream,
            extra_lines=tuple(submit_line or ()),
            platform=platform,
        )
        for word in cargo.left_behind(command[1:])[:3]:
            tell(f"the nodes will not find {word}; if the program reads it, send it with --input")
        if write:
            folder = write_only(job, write, terminal).folder
            tell(f"wrote {write} and {folder}; to run the job, give {write} to condor_submit in this folder")
            return
        manner = Manner(detach, keep, force, max_wait or math.inf)
        raise typer.Exit(run_job(job, Source(pool, name, timeout), manner, terminal))
