"""condor-dedicated selftest"""

import os
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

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
from condor_dedicated.cli.options import Format, FormatOption, NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say, say_json

if TYPE_CHECKING:
    from condor_dedicated.jobs.stages import Stage

_WAIT, _MEMORY = 300, "512MB"  # HTCondor's default of memory is too little for a compiler or some MPIs
_CONCLUSIONS = {
    0: "Parallel jobs work here.",
    2: "The self-test failed.",
    3: "Could not tell whether parallel jobs work here.",
}


def selftest(
    nodes: Annotated[int, typer.Option("--nodes", "-N", min=1, max=9999, metavar="N", help="How many.")] = 2,
    requirements: RequirementsOption = None,
    platform: PlatformOption = None,
    mpi: MpiOption = None,
    prefix: PrefixOption = None,
    setup: SetupOption = None,
    network: NetworkOption = None,
    ports: PortsOption = None,
    node_timeout: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="How long the launcher waits for a node.")
    ] = 60,
    max_wait: MaxWaitOption = _WAIT,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """Prove that parallel jobs work here, with a small real one.

    Run it on a submit host, as an ordinary user. It always removes its job. Exit status: 0 passed, 2 a stage
    failed, 3 could not tell.

    \b
    Examples:
      condor-dedicated selftest
      condor-dedicated selftest -N 8 --mpi mpich --format json
      condor-dedicated selftest --platform windows --ports 50000-50100
    """
    from condor_dedicated.jobs.cargo import Cargo
    from condor_dedicated.jobs.job import Job
    from condor_dedicated.jobs.selftest import SelfTest, exit_status
    from condor_dedicated.report.document import document
    from condor_dedicated.util.platform import THIS_PLATFORM
    from condor_dedicated.workflow import Source

    as_json = format is Format.JSON
    with stopping_on_signals(), failing_with(3, as_json):
        cargo = Cargo()
        script = setup and cargo.script(setup)
        options = launcher_words(
            prefix=prefix, network=network, ports=ports, timeout=node_timeout, ranks_per_node=1
        )
        job = Job(
            name="selftest",
            nodes=nodes,
            launcher_options=tuple(options),
            memory=_MEMORY,
            inputs=tuple(map(os.path.abspath, cargo.sources.values())),
            requirements=tuple(requirements or ()),
            disposable=True,
            platform=platform or THIS_PLATFORM,
        )
        source = Source(pool, name, timeout)
        test = SelfTest(job, mpi, script, source, max_wait or _WAIT, 2 * node_timeout + 120, tell)
        stages = []
        for stage in test.stages():
            stages.append(stage)
            if not as_json:
                _show(stage)
        status = exit_status(stages)
        if as_json:
            diagnosis = test.diagnosis and document(test.diagnosis)
            summary = {"passed": not status, "exit_status": status}
            say_json({"schema": 1, **summary, "stages": list(map(asdict, stages)), "diagnosis": diagnosis})
        else:
            say(f"\n{_CONCLUSIONS[status]}")
            if test.diagnosis and (test.diagnosis.jobs or test.diagnosis.findings):
                say("\nWhat doctor says:\n")
                show_report(test.diagnosis, sys.stdout)
    raise typer.Exit(status)


def _show(stage: "Stage") -> None:
    say(f"{stage.status.value:<9}{stage.id:<15}{stage.summary}")
    for line in stage.details:
        say(f"{'':<24}{line}")
    sys.stdout.flush()
