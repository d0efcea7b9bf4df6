"""condor-dedicated attach"""

from typing import TYPE_CHECKING, Annotated

import typer

from condor_dedicated.cli.job_options import leaving_queued, stopping_on_signals, terminal
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.cli.output import failing_with
from condor_dedicated.launcher.shared.interface import FAILED

if TYPE_CHECKING:
    from condor_dedicated.condor.records import JobId


def job_id(text: str) -> "JobId":
    from condor_dedicated.condor.records import JobId

    try:
        return JobId.parse(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="JOB") from None


def attach(
    job: Annotated[str, typer.Argument(metavar="JOB", help="Its number, or JOB_TASK for one task.")],
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """Follow a job of run, batch or sweep: show its output from the start, and exit with its code.

    It works from any folder, and also once the job has ended. Ctrl-C leaves the job running. Exit status 125
    means that the job has no exit code: it is unknown, held or removed.

    \b
    Examples:
      condor-dedicated attach 123
      condor-dedicated attach "$(condor-dedicated run -N 4 --detach -- ./prog)"
    """
    from condor_dedicated.condor.records import Records
    from condor_dedicated.jobs.control.follow import attach as follow
    from condor_dedicated.jobs.control.job import Job
    from condor_dedicated.workflow import SnapshotSource

    wanted, source = job_id(job), SnapshotSource(pool, name, timeout)
    with stopping_on_signals(), failing_with(FAILED), leaving_queued(wanted):
        raise typer.Exit(follow(Job.find(wanted, Records(source.tools, source.schedd)), source, terminal()))
