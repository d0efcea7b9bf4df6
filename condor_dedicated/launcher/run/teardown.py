"""The end of a run: recording its usage, waiting for the nodes' output, and giving up on a lost host."""

import os
import re
import sys
import time
from contextlib import suppress
from typing import Collection, Iterable, Set, Tuple

from ..net.chirp import Chirp
from ..net.messages import Output, Send, Stopped
from ..node.job import JobContext
from ..node.log import log, log_to_job
from ..node.options import Options
from ..node.processes import polling
from ..shared.interface import NODE_LOST, RULE_OF_LOST_RUN

_LISTED_FOR = 1200  # seconds for which the collector may still list a host that is gone
_REMOVE_AFTER = 20  # seconds; the shadow then acts within its PERIODIC_EXPR_INTERVAL


def waits_for_all(job: JobContext) -> bool:
    return job.attribute("ParallelShutdownPolicy") == "WAIT_FOR_ALL"


def will_retry(job: JobContext, options: Options, status: int) -> bool:
    """Whether this exit code leads to another try. The job ad counts the tries before this one."""
    return status == NODE_LOST and job.number("NumJobStarts") < options.retries


def usage() -> Tuple[float, int]:
    """The CPU seconds of this node's ended processes, and the KiB of the largest."""
    if sys.platform != "linux":
        return 0, 0
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, used.ru_maxrss


def record_usage(job: JobContext, nodes: Collection[Stopped], failure: str, notes: str) -> None:
    """HTCondor's own attributes miss most of a parallel job. The figures take in those of earlier tries.

    `failure` is why the launcher ended the job, and empty if the exit code is the program's own.
    `notes` say which files are not where the program wrote them.
    """
    peak = max((node.peak_kib for node in nodes), default=0)
    seconds = sum(node.cpu_seconds for node in nodes)
    with suppress(ValueError):
        seconds += float(job.attribute("ChirpMpiCpuSeconds"))
    most = max(-(-peak // 1024), job.number("ChirpMpiPeakRankMemoryMb"))
    with suppress(OSError), Chirp(job.sandbox, 5) as chirp:
        for attribute, said in (("ChirpMpiFailure", failure), ("ChirpMpiFiles", notes)):
            text = re.sub(r"[^ !#-\[\]-~]", "?", said)[:600]  # what a ClassAd string holds as it is
            chirp.set_at_exit(attribute, f'"{text}"')
        if peak and len(nodes) == job.size and not job.call:  # or they would be too low
            chirp.set_at_exit("ChirpMpiCpuSeconds", f"{seconds:.2f}")
            chirp.set_at_exit("ChirpMpiPeakRankMemoryMb", str(most))


def give_up_shared_output(job: JobContext, report: Send) -> bool:
    """Where this node's stdout or stderr goes to the same file as node 0's, it would replace that.

    Its text goes to node 0 instead, and HTCondor sends no file that is gone. False if the file has to stay.
    """
    gone = True
    for stream, name, file in ((1, "Out", "_condor_stdout"), (2, "Err", "_condor_stderr")):
        path, mine = os.path.join(job.sandbox, file), job.expression(f"Original{name}")
        with suppress(OSError):
            if os.path.isfile(path) and mine == _of_node_0(job, name):
                with open(path, "rb") as text:
                    report(Output(stream, text.read(2**20).decode("latin-1")))
                stays = job.names_output or os.name == "nt"
                gone = gone and not stays
                if not stays:
                    os.unlink(path)
    return gone


def _of_node_0(job: JobContext, attribute: str) -> str:
    with Chirp(job.sandbox, 5) as chirp:
        return chirp.get(attribute)


def has_output(job: JobContext) -> bool:
    """Whether HTCondor may have something to send back from this node."""
    named = job.attribute("TransferOutput")
    with suppress(OSError):
        entries = [entry for entry in os.scandir(job.sandbox) if entry.is_file() and entry.name[0] != "."]
        return bool(named) or any(e.stat().st_size and e.stat().st_mtime >= job.began for e in entries)
    return True


class OutputTransfers:
    """The nodes that still send output back, as the job's log shows. Make this before any node may exit.

    Node 0 waits for them, as its exit would cut them short, or they would replace its own output.
    """

    def __init__(self, job: JobContext, nodes: Set[int]) -> None:
        self._job, self._nodes = job, set(nodes)
        self._log, self._offset = job.attribute("UserLog"), -1
        if self._nodes and self._log and job.attribute("UserLogUseXML").lower() != "true":
            with suppress(OSError), Chirp(job.sandbox) as chirp:
                status = chirp.status(self._log, follow=True)
                self._offset = status.size if status else -1

    def wait(self, seconds: float) -> None:
        cluster = int(self._job.attribute("ClusterId"))
        event = re.compile(rb"(?m)^015 \(0*%d\.[0-9.]+\) .*Node ([0-9]+) " % cluster)
        with suppress(OSError):
            for _ in polling(seconds if self._nodes and self._offset >= 0 else 0, 0.02, 1.2):
                with Chirp(self._job.sandbox) as chirp:
                    text = chirp.read(self._log, 2**20, self._offset) or b""
                self._nodes.difference_update(map(int, event.findall(text)))
                self._offset += text.rfind(b"\n") + 1
                if not self._nodes or b"EventTypeNumber" in text:  # the second: a log in XML or JSON
                    break
        if self._nodes:
            nodes, cure = self._job.name(*sorted(self._nodes)), '+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
            if waits_for_all(self._job):
                log_to_job(self._job, f"the output of {nodes} may replace node 0's; put $(Node) in its name")
                time.sleep(min(seconds, 5))
            else:
                log(f"the output of {nodes} may be cut short; submit with {cure}")


def abandon_run(job: JobContext, silent: Iterable[int], retry: bool) -> None:
    """The shadow waits for a silent host until the job's lease ends, 40 minutes, and keeps every slot.

    Only its periodic policy ends that wait: by removal, or for a retry by vacating. A hold waits too.
    The rule names this run, so it does nothing to another.
    """
    now = int(time.time())
    rules = {"PeriodicRemove": _REMOVE_AFTER}
    if retry:  # a release without PeriodicVacate removes the job a little later
        rules = {"PeriodicVacate": _REMOVE_AFTER, "PeriodicRemove": _REMOVE_AFTER + 600}
    with suppress(OSError), Chirp(job.sandbox, 5) as chirp:
        for attribute, delay in rules.items():
            due = f"{job.expression('ShadowBday')} && time() > {now + delay} && TransferringOutput =!= true"
            chirp.set(attribute, f"{RULE_OF_LOST_RUN}{due}, true, {job.expression(attribute)})")
        if retry:  # the shadow's copy of a parallel job's ad stays Idle, and it vacates only a running job
            chirp.set("JobStatus", "2")
        hosts = {job.host_of(node) for node in silent} - {None, job.host}
        if retry and hosts:
            others = " && ".join(f'TARGET.Machine != "{host}"' for host in sorted(map(str, hosts)))
            avoid = f"({others} || time() > {now + _LISTED_FOR})"
            chirp.set("Requirements", f"({job.expression('Requirements')}) && {avoid}")
