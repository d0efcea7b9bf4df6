"""A schedd, a clock and a doctor for the quick tests of jobs/.

What becomes of a submitted job is a script: a generator that gets the FakeJob, and yields seconds to wait.
"""

import json
import re
from pathlib import Path

from condor_dedicated.condor.tools import ToolOutput, Tools
from condor_dedicated.diagnosis.results import JobVerdict, Report, Verdict
from condor_dedicated.health import selftest
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.control import follow
from condor_dedicated.jobs.submit import submission
from tests.support import event_log


def report(verdict, reason="", cause=None, cluster=None, findings=(), stage=None):
    return Report((JobVerdict(cluster, verdict, cause, reason, stage=stage),), tuple(findings))


class FakeJob:
    """A cluster in the fake queue. It writes the log and the output files that its submit file names."""

    def __init__(self, cluster, submit_file):
        self.cluster = cluster
        self.settings = dict(re.findall(r"(?m)^(\S+) = (.*)", Path(submit_file).read_text()))
        self.arguments = json.loads(Path(self.settings["transfer_input_files"].split(", ")[0]).read_text())
        self.ad = {"ClusterId": cluster, "JobStatus": 1, "QDate": 100}
        self.queued, self.wakes = True, 0

    def log(self, number, title, *lines, node=0):
        self._append(self.settings["log"], event_log.event(number, self.cluster, title, *lines, node=node))

    def start(self, *hosts):
        for node, host in enumerate(hosts):
            for stream in ("output", "error"):
                Path(self.settings[stream].replace("$(Node)", str(node))).write_bytes(b"")
            self._append(self.settings["log"], event_log.node_execute(self.cluster, node, host))
        self.log(1, "Job executing on host: MPI_job")
        self.ad.update(
            JobStatus=2,
            ShadowBday=200,
            JobCurrentStartDate=200,
            RemoteHosts=",".join(f"slot1@{host}" for host in hosts),
        )

    def write(self, text, stream="output", node=0):
        self._append(self.settings[stream].replace("$(Node)", str(node)), text)

    def end_node(self, node, code):
        self.log(15, f"Node {node} terminated.", event_log.termination(code), node=node)

    def end(self, code):
        self.log(5, "Job terminated.", event_log.termination(code))
        self.queued = False

    def _append(self, path, text):
        with open(path, "ab") as file:
            file.write(text.encode())


class FakeSchedd:
    """A stand-in for condor_submit, condor_q, condor_rm, condor_status, the clock and the diagnosis.

    `scripts` has one script for each submission. `faults` has, by tool, a ToolOutput or an exception.
    `preview(text)` is the report on a submit file, and `diagnosis(clusters)` that on queued jobs.
    """

    def __init__(self, monkeypatch):
        self.now, self.scripts, self.jobs, self.removals, self.faults = 0, [], [], [], {}
        self.started, self.release, self.slots = 0, "25.14.1", ""
        self.reschedules = 0
        self.preview = lambda text: report(Verdict.STARTING)
        self.diagnosis = lambda clusters: Report()
        monkeypatch.setattr(Tools, "attempt", self._attempt)
        monkeypatch.setattr(doctor, "diagnose_pool", self._consult)
        monkeypatch.setattr(doctor, "dry_run", lambda tools, path: ())
        for module in (follow, selftest, submission):
            monkeypatch.setattr(module, "time", self)

    def queue(self):
        return [job for job in self.jobs if job.queued]

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 0.5)
        assert self.now < 3600, "the command never ended"
        for job in self.queue():
            if self.now >= job.wakes:
                job.wakes = self.now + (next(job.script, None) or 0)

    def _consult(self, source, clusters=(), submit_file=None):
        return self.preview(Path(submit_file).read_text()) if submit_file else self.diagnosis(clusters)

    def _attempt(self, tool, *arguments, env=None):
        fault = self.faults.get(tool)
        if isinstance(fault, ToolOutput):
            return fault
        output = getattr(self, f"_{tool}")(arguments)
        if fault:  # the tool did its work, and then gave no answer
            raise fault
        return output

    def _condor_submit(self, arguments):
        job = FakeJob(len(self.jobs) + 7, arguments[-1])
        job.script = iter(self.scripts.pop(0)(job) or () if self.scripts else ())
        self.jobs.append(job)
        return ToolOutput(0, f"{job.cluster}.0 - {job.cluster}.0\n", "")

    def _matching(self, arguments):
        constraint = arguments[arguments.index("-constraint") + 1]
        tag, cluster = re.fullmatch(
            r'CondorDedicatedRun == ("\w+")(?: && ClusterId == (\d+))?', constraint
        ).groups()
        tagged = [job for job in self.queue() if job.settings["+CondorDedicatedRun"] == tag]
        return [job for job in tagged if cluster in (None, str(job.cluster))]

    def _condor_q(self, arguments):
        wanted = arguments[arguments.index("-attributes") + 1].split(",")
        ads = (
            [f"{k} = {json.dumps(v)}\n" for k, v in job.ad.items() if k in wanted]
            for job in self._matching(arguments)
        )
        return ToolOutput(0, "\n".join(map("".join, ads)), "")

    def _condor_status(self, arguments):
        if "-schedd" in arguments:
            return ToolOutput(0, f"{self.started} $CondorVersion: {self.release} $\n", "")
        return ToolOutput(0, self.slots, "")

    def _condor_reschedule(self, arguments):
        self.reschedules += 1
        return ToolOutput(0, "", "")

    def _condor_rm(self, arguments):
        """A job with a silent host stays in the queue until it is removed with -forcex."""
        jobs = self._matching(arguments)
        for job in jobs:
            self.removals.append(job.cluster)
            job.ad["JobStatus"] = 3
            job.queued = job.ad.get("HostIsSilent") and "-forcex" not in arguments
        return ToolOutput(0 if jobs else 1, "", "")
