"""condor-dedicated cancel"""

from typing import Annotated

import typer

from condor_dedicated.cli.attach import job_id
from condor_dedicated.cli.job_options import stopping_on_signals, tell
from condor_dedicated.cli.options import NameOption, PoolOption, TimeoutOption
from condor_dedicated.util.errors import Problem


def cancel(
    jobs: Annotated[
        list[str], typer.Argument(metavar="JOB...", help="Its number, or JOB_TASK for one task.")
    ],
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: TimeoutOption = 30,
) -> None:
    """End a job of run, batch or sweep, and bring its files back, which condor_rm would not.

    Exit status: 0 the job has ended, now or earlier; 1 it is unknown, or could not be ended.

    \b
    Examples:
      condor-dedicated cancel 123
      condor-dedicated cancel 123_4 125
    """
    from condor_dedicated.condor.records import Records
    from condor_dedicated.condor.tools import Tools
    from condor_dedicated.jobs.control.cancel import cancel as end
    from condor_dedicated.jobs.control.job import Job

    status = 0
    with stopping_on_signals():
        for wanted in [job_id(job) for job in jobs]:
            try:
                end(Job.find(wanted, Records(Tools(pool, timeout), name)), tell)
            except (Problem, OSError) as problem:
                tell(str(problem))
                status = 1
    raise typer.Exit(status)
