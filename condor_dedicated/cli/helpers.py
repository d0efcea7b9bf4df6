"""The hidden commands that HTCondor runs on the submit host, for jobs in its queue."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Optional

import typer

from condor_dedicated.cli.job_options import tell
from condor_dedicated.cli.output import failing_with

if TYPE_CHECKING:
    from condor_dedicated.condor.records import Records

_TIMEOUT = 120


def dependency(
    conditions: Annotated[Optional[str], typer.Argument()] = None,
    watch: Annotated[int, typer.Option(metavar="CLUSTER")] = 0,
) -> None:
    """As the job CLUSTER, watch and serve the user's jobs. A job of an earlier release gives CONDITIONS."""
    from condor_dedicated.jobs.control.watcher import Watcher
    from condor_dedicated.slurm.commands.relay import Relay
    from condor_dedicated.slurm.options import read_dependency

    with failing_with(1):
        watcher = Watcher(_records(), tell)
        if conditions:
            watcher.wait(read_dependency(conditions)[0])
        else:
            relay = Relay()
            watcher.watch(watch, relay.serve)
            relay.finish()


def recover(folder: Path, cluster: int, node: Optional[str] = None, wake: bool = False) -> None:
    """For DAGMan: mend its tasks after a restart, wake the schedd, or exit 0 to have NODE submitted again."""
    from condor_dedicated.condor.records import task_of_node
    from condor_dedicated.condor.wake import wake_for_next_task
    from condor_dedicated.jobs.control.job import Job
    from condor_dedicated.jobs.control.recovery import mend_after_restart
    from condor_dedicated.jobs.submit.folder import JobFolder
    from condor_dedicated.util.errors import Problem
    from condor_dedicated.workflow import SnapshotSource

    with failing_with(1):
        if wake:
            return wake_for_next_task(_records().handle(f"DAGManJobId == {cluster}"))
        own = JobFolder(folder, tag=folder.name)
        if (spec := own.spec()) is None:
            raise Problem(f"{folder} has no job.json")
        job = Job.submitted(cluster, own, spec, _records())
        if node is None:
            return mend_after_restart(job, SnapshotSource(timeout=_TIMEOUT), tell)
        list(job.read())
        raise typer.Exit(0 if task_of_node(node) in job.states.undecided else 1)


def _records() -> "Records":
    from condor_dedicated.condor.records import Records
    from condor_dedicated.condor.tools import Tools

    # HTCondor's tools would take these for their own.
    for name in ("CONDOR_INHERIT", "CONDOR_PRIVATE_INHERIT"):
        os.environ.pop(name, None)
    return Records(Tools(timeout=_TIMEOUT), None)
