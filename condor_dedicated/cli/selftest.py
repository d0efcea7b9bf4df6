"""condor-dedicated selftest"""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Optional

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
from condor_dedicated.jobs.model.spec import JobSpec

if TYPE_CHECKING:
    from condor_dedicated.diagnosis.results import Report
    from condor_dedicated.health.probe import StageResult
    from condor_dedicated.workflow import SnapshotSource

    _Results = tuple[list[StageResult], Optional[Report], dict[str, object]]  # the last is more JSON

_OPTIONS = "requirements platform send_python mpi prefix setup network ports node_timeout max_wait"
_CONCLUSIONS = {
    0: "Parallel jobs work here.",
    2: "The self-test failed.",
    3: "Could not tell whether parallel jobs work here.",
}


@job_options(*_OPTIONS.split(), node_timeout=60, max_wait=300)
def selftest(
    nodes: Annotated[
        Optional[int],
        typer.Option("--nodes", "-N", min=1, max=9999, metavar="N", help="How many. Default: 2."),
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Test every dedicated host, and name the bad ones.")
    ] = False,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
    **options: Any,
) -> None:
    """Prove that parallel jobs work here, with a small real one.

    Run it on a submit host, as an ordinary user. It always removes its jobs. Exit status: 0 passed, 2 a stage
    or a host failed, 3 could not tell.

    \b
    Examples:
      condor-dedicated selftest
      condor-dedicated selftest --all
      condor-dedicated selftest -N 8 --mpi mpich --format json
      condor-dedicated selftest --platform windows --ports 50000-50100
    """
    from condor_dedicated.health.selftest import exit_status
    from condor_dedicated.report.documents import document
    from condor_dedicated.workflow import SnapshotSource

    if every and nodes:
        raise typer.BadParameter("--all puts a node on every host, so it takes no number", param_hint="'-N'")
    with usage_errors():
        spec, as_json = job_spec(nodes=nodes or 2, **options), format is Format.JSON
    with stopping_on_signals(), failing_with(3, as_json):
        test = _test_all_hosts if every else _test_some_nodes
        stages, diagnosis, more = test(spec, SnapshotSource(pool, name, timeout), not as_json)
        status = exit_status(stages)
        if as_json:
            summary = {"passed": not status, "exit_status": status, "stages": list(map(asdict, stages))}
            say_json({"schema": 1, **summary, **more, "diagnosis": diagnosis and document(diagnosis)})
        else:
            if not every:
                say(f"\n{_CONCLUSIONS[status]}")
            if diagnosis and (diagnosis.jobs or diagnosis.findings):
                say("\nWhat doctor says:\n")
                show_report(diagnosis, sys.stdout)
    raise typer.Exit(status)


def _test_some_nodes(spec: JobSpec, source: "SnapshotSource", shown: bool) -> "_Results":
    from condor_dedicated.health.selftest import SelfTest

    test, stages = SelfTest(spec, source, tell), []
    for stage in test.stages():
        stages.append(stage)
        if shown:
            say(f"{stage.status.value:<9}{stage.id:<15}{stage.summary}")
            for line in stage.details:
                say(f"{'':<24}{line}")
            sys.stdout.flush()
    return stages, test.diagnosis, {}


def _test_all_hosts(spec: JobSpec, source: "SnapshotSource", shown: bool) -> "_Results":
    from condor_dedicated.health.all_hosts import AllHosts
    from condor_dedicated.health.host_table import host_table

    test = AllHosts(spec, source, tell)
    whole, hosts = test.run(), test.hosts()
    if shown:
        say("\n".join(host_table(hosts, whole)))
    return [whole], test.diagnosis, {"jobs": test.jobs, "hosts": [host._asdict() for host in hosts]}
