"""condor-dedicated selftest"""

import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from condor_dedicated.cli.job_options import (
    job_options,
    job_spec,
    show_report,
    stopping_on_signals,
    tell,
    usage_errors,
)
from condor_dedicated.cli.options import Format, FormatOption, NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with, say, say_json

_OPTIONS = "requirements platform send_python mpi prefix setup network ports node_timeout max_wait"
_CONCLUSIONS = {
    0: "Parallel jobs work here.",
    2: "The self-test failed.",
    3: "Could not tell whether parallel jobs work here.",
}


@job_options(*_OPTIONS.split(), node_timeout=60, max_wait=300)
def selftest(
    nodes: Annotated[int, typer.Option("--nodes", "-N", min=1, max=9999, metavar="N", help="How many.")] = 2,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
    **options: Any,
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
    from condor_dedicated.health.selftest import SelfTest, exit_status
    from condor_dedicated.report.documents import document
    from condor_dedicated.workflow import SnapshotSource

    with usage_errors():
        spec, as_json = job_spec(nodes=nodes, **options), format is Format.JSON
    with stopping_on_signals(), failing_with(3, as_json):
        test = SelfTest(spec, SnapshotSource(pool, name, timeout), tell)
        stages = []
        for stage in test.stages():
            stages.append(stage)
            if not as_json:
                say(f"{stage.status.value:<9}{stage.id:<15}{stage.summary}")
                for line in stage.details:
                    say(f"{'':<24}{line}")
                sys.stdout.flush()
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
