"""The entry point on every node, and the course of a job on node 0."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Dict, Optional, Union

from .net import messages
from .net.chirp import set_umask
from .net.messages import Probed, Send
from .node.failure import Failure, NodeSilent, raising_on_signal, signed_status
from .node.job import JobContext
from .node.log import log, log_to_job
from .node.options import HELP, Options, parse
from .run.coordinator import Coordinator
from .run.heartbeat import Heartbeat
from .run.launch import Launch, conclude
from .run.limits import watch_limits
from .run.local_node import LocalNode, Start
from .run.rendezvous import ChirpUnavailable
from .run.results import Ledger, bring_back
from .run.teardown import abandon_run, waits_for_all, will_retry
from .run.worker import Worker
from .shared.interface import FAILED, NODE_LOST, STEP_FLAG

if TYPE_CHECKING:
    from .batch.script import ScriptRun


def main(default_mpi: Optional[str] = None) -> int:
    if sys.argv[1:2] == [STEP_FLAG]:
        from .batch.step_run import step_main

        if len(sys.argv) > 3:
            return step_main(sys.argv[2], sys.argv[3:])
        from .batch.forks import serve_forks

        return serve_forks(step_main)
    try:
        options = parse(sys.argv[1:], os.environ)._replace(default_mpi=default_mpi)
        if options.help:
            print(HELP)
            return 0
        job = JobContext()
        job.count_call(sys.argv[0])
        if options.umask is not None:
            set_umask(options.umask)
        if job.number("TotalSubmitProcs") > 1 or job.number("ProcId"):
            raise Failure(
                "the submit file queues several procs, and HTCondor makes one parallel job of them all. "
                "Use a plain `queue`, and submit once for each job; `condor-dedicated sweep -N` does that"
            )
    except Failure as failure:
        _refuse(failure)
        return failure.status
    start = partial(_start_node, job, options)
    try:
        return signed_status(
            Worker(job, options, start).run() if job.node else _run_head(job, options, start)
        )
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


def _start_node(job: JobContext, options: Options, report: Send) -> LocalNode:
    if os.name == "nt":
        from .windows.node import WindowsNode

        return WindowsNode(job, options, report)
    if options.batch:
        from .batch.node import BatchNode

        return BatchNode(job, options, report)
    return LocalNode(job, options, report)


def _run_head(job: JobContext, options: Options, start: Start) -> int:
    """Node 0 gathers the nodes, runs mpiexec or the probe, and decides the job's exit code."""
    coordinator, ledger = Coordinator(job, options, start), Ledger(job.size)
    heartbeat = Heartbeat(job)
    failure: Optional[Failure] = None
    try:
        status = _probe(coordinator) if options.probe else _run(coordinator, ledger)
    except Failure as error:
        failure, status = error, error.status
        where = f"{job.name(0)}: " if isinstance(failure, ChirpUnavailable) else ""
        log_to_job(job, f"{where}{failure}")
        coordinator.stop(orderly=False)
    retry = will_retry(job, options, status)
    checkpoints = coordinator.local.tasks.checkpoints
    is_safe = not status or not checkpoints or (not retry and checkpoints.unpack_last(ledger.notes.append))
    try:
        bring_back(coordinator, ledger, discard=retry)
    except Failure as error:
        log_to_job(job, str(error) if ledger.is_whole else f"{error}; results are missing")
        failure, status = failure or error, status or error.status
    if checkpoints and is_safe and ledger.is_whole and status != NODE_LOST:
        checkpoints.remove()
    silent = [node for node, lost in coordinator.lost.items() if lost.silent]
    if (silent or isinstance(failure, NodeSilent)) and waits_for_all(job):
        abandon_run(job, silent, will_retry(job, options, status))
    lost_output = coordinator.local.close_output()
    if lost_output:  # not to stderr: if the disk is full, that ends the starter, and the job starts again
        ledger.notes.insert(0, lost_output)
        failure, status = failure or Failure(lost_output), status or FAILED
    coordinator.exit_all(status, str(failure or ""), "; ".join(ledger.notes))
    heartbeat.stop()
    return status


def _run(coordinator: Coordinator, ledger: Ledger) -> int:
    job = coordinator.job
    launch: Union[Launch, ScriptRun] = Launch(coordinator)
    if os.name == "nt":
        from .windows.launch import WindowsLaunch

        launch = WindowsLaunch(coordinator)
    elif coordinator.options.batch:
        from .batch import script

        launch = script.ScriptRun(coordinator, ledger)
    with raising_on_signal(f"{job.name(0)} "):
        watch_limits(job, coordinator.options, coordinator.post)
        if job.size > 1:
            coordinator.open()
        orderly = launch.run()
        while launch.checkpointed:
            _save_checkpoint(coordinator)
            orderly = launch.run()
    return conclude(coordinator, orderly, launch.handle, launch.outcome)


def _save_checkpoint(coordinator: Coordinator) -> None:
    job, own = coordinator.job, coordinator.local.tasks.checkpoints
    assert own
    number, nodes = own.number + 1, range(job.size)
    saved = coordinator.ask(dict.fromkeys(nodes, messages.SaveCheckpoint(number)), messages.CheckpointSaved)
    coordinator.check_answers()
    if not any(answer.files for answer in saved.values()):
        paths = ", ".join(coordinator.options.checkpoint)
        raise Failure(f"the program asked for a checkpoint, but no node has a file in {paths}")
    left_out = sorted({path for answer in saved.values() for path in answer.left_out})[:3]
    if left_out:
        log(f"a lost node would lose what is in no --checkpoint, such as {', '.join(left_out)}")
    try:
        own.commit(number)
    except OSError as error:
        raise Failure(f"{job.name(0)}: cannot save its checkpoint: {error}") from None
    coordinator.ask(dict.fromkeys(nodes, messages.ShareCheckpoint(number)), messages.CheckpointShared)
    coordinator.check_answers()


def _probe(coordinator: Coordinator) -> int:
    from .run.probe import Rates, probe_report, try_links

    job = coordinator.job
    probed: Dict[int, Probed] = {}
    tries: Rates = {}
    error: Optional[Failure] = None
    try:
        with raising_on_signal(f"{job.name(0)} "):
            coordinator.open()
            coordinator.collect(Probed, "look for MPIs", probed)
            try_links(coordinator, probed, tries)
    except Failure as failure:
        error = failure
    print(probe_report(job, coordinator.arrived, probed, tries, error), flush=True)
    if error:
        raise error
    coordinator.stop(orderly=True)
    return 0
