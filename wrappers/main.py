"""The entry point on every node, and the course of a job on node 0."""

import os
import sys
from typing import Dict, Optional

from .coordinator import Coordinator
from .failure import Failure, NodeSilent, node_lost, raising_on_signal, signed_status
from .interface import FAILED
from .job import JobContext
from .launch import Launch
from .log import log, log_to_job
from .messages import Aborted, ConnectionsTried, Lost, Probed, RankEnded, RankStarted, TryConnections
from .options import HELP, Options, parse
from .probe import probe_report
from .rendezvous import ChirpUnavailable
from .teardown import schedule_removal, waits_for_all
from .worker import Worker


def main(default_mpi: Optional[str] = None) -> int:
    try:
        options = parse(sys.argv[1:], os.environ)._replace(default_mpi=default_mpi)
        if options.help:
            print(HELP)
            return 0
        job = JobContext()
    except Failure as failure:
        _refuse(failure)
        return failure.status
    try:
        return signed_status(Worker(job, options).run() if job.node else _run_head(job, options))
    except Exception as error:  # Python's own exit code would pass for the program's
        log_to_job(job, f"{job.name(job.node)}: the launcher failed: {error!r}")
        return FAILED


def _refuse(failure: Failure) -> None:
    """Every node finds the same fault, and one entry in the job's log is enough."""
    try:
        job = JobContext()
    except Failure:
        return log(str(failure))
    text = f"{job.name(job.node)}: {failure}"
    return log(text) if job.node else log_to_job(job, text)


def _run_head(job: JobContext, options: Options) -> int:
    """Node 0 gathers the nodes, runs mpiexec or the probe, and decides the job's exit code."""
    coordinator = Coordinator(job, options)
    try:
        status = _probe(coordinator) if options.probe else _run(coordinator)
    except Failure as failure:
        status = failure.status
        where = f"{job.name(0)}: " if isinstance(failure, ChirpUnavailable) else ""
        log_to_job(job, f"{where}{failure}")
        coordinator.stop(orderly=False)
        if isinstance(failure, NodeSilent) and waits_for_all(job):
            schedule_removal(job)
    coordinator.exit_all(status)
    return status


def _run(coordinator: Coordinator) -> int:
    launch = Launch(coordinator)
    if os.name == "nt":
        from .windows.launch import WindowsLaunch

        launch = WindowsLaunch(coordinator)
    with raising_on_signal(f"{coordinator.job.name(0)} "):
        if coordinator.job.size > 1:
            coordinator.open()
        orderly = launch.run()
    for node, message in coordinator.stop(orderly):
        if isinstance(message, Lost) and not orderly:  # mpiexec may have noticed first
            raise node_lost(f"{coordinator.job.name(node)} was lost", message)
        if isinstance(message, (RankStarted, RankEnded, Aborted)):
            launch.handle(node, message)
    return launch.outcome()


def _probe(coordinator: Coordinator) -> int:
    job = coordinator.job
    probed: Dict[int, Probed] = {}
    tries: Dict[int, ConnectionsTried] = {}
    error: Optional[Failure] = None
    try:
        with raising_on_signal(f"{job.name(0)} "):
            coordinator.open()
            coordinator.collect(Probed, probed, "look for MPIs")
            targets = [(probed[node].address, probed[node].port) for node in range(job.size)]
            for node in range(job.size):
                coordinator.send(node, TryConnections(targets))
            coordinator.collect(ConnectionsTried, tries, "try the other nodes")
        for node, tried in sorted(tries.items()):
            if tried.unreachable:
                raise Failure(f"{job.name(node)} cannot reach {job.name(*tried.unreachable)}")
    except Failure as failure:
        error = failure
    print(probe_report(job, coordinator.arrived, probed, tries, error), flush=True)
    if error:
        raise error
    coordinator.stop(orderly=True)
    return 0
