"""A schedd with a history, a clock and a doctor, for the quick tests of jobs. We are alice.

What becomes of a job is a script: a generator that gets the FakeJob, and yields seconds to wait.
"""

import json
import re
import time
from pathlib import Path

from condor_dedicated.condor import queue, records
from condor_dedicated.condor.tools import ToolOutput, Tools
from condor_dedicated.diagnosis.results import JobVerdict, Report, Verdict
from condor_dedicated.health import job as selftest_job
from condor_dedicated.health import selftest
from condor_dedicated.jobs import doctor, submission
from condor_dedicated.jobs.control import cancel, dependency, follow, progress, recovery, steer, watcher
from condor_dedicated.jobs.control import job as jobs
from tests.support import event_log

_OPERATORS = {"&&": "and", "||": "or", "=!=": "!=", "=?=": "==", "?:": "or", "{": "[", "}": "]"}
_NAMES = {"undefined": None, "true": True, "member": lambda one, many: one in many}
_NAMES["unparse"] = lambda value: json.dumps(value or False)
_NAMES["regexp"] = lambda pattern, text: bool(text and re.search(pattern, text))


def report(verdict, reason="", cause=None, cluster=None, findings=(), stage=None):
    return Report((JobVerdict(cluster, verdict, cause, reason, stage=stage),), tuple(findings))


def _meets(ad, constraint):
    """Only for the few operators that our own constraints have."""

    def in_python(word):
        is_attribute = word[0][0].isalpha() and word[0] not in _NAMES
        return repr(ad.get(word[0])) if is_attribute else _OPERATORS.get(word[0], word[0])

    return eval(re.sub(r'"[^"]*"|&&|\|\||=[!?]=|\?:|[{}]|[A-Za-z]\w*', in_python, constraint), dict(_NAMES))


def _after(arguments, flag, default=None):
    return arguments[arguments.index(flag) + 1] if flag in arguments else default


def _long(ads, arguments):
    wanted = _after(arguments, "-attributes").split(",")
    lines = (
        [f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in ad.items() if k in wanted] for ad in ads
    )
    return ToolOutput(0, "\n".join(map("".join, lines)), "")


class FakeJob:
    """A proc in the fake queue. Its ad stays true to the events and output that it writes into `folder`."""

    def __init__(self, cluster, folder, **attributes):
        self.cluster, self.folder, self.queued, self.wakes, self.script = cluster, folder, True, 0, iter(())
        self.ad = {"ClusterId": cluster, "ProcId": 0, "JobStatus": 1, "QDate": 100, "Owner": "alice"}
        self.ad |= {"Iwd": str(Path.cwd()), "UserLog": str(folder / "job.log"), "JobUniverse": 11}
        self.ad |= {"CurrentHosts": 0, "CondorDedicatedRun": folder.name, **attributes}
        self.ad = {name: value for name, value in self.ad.items() if value is not None}
        folder.mkdir(exist_ok=True)
        node = [f"DAG Node: {self.ad['DAGNodeName']}"] if "DAGNodeName" in self.ad else []
        self.log(0, "Job submitted from host: <192.0.2.11:9618>", *node)

    def log(self, number, title, *lines, node=0):
        text = event_log.event(number, self.cluster, title, *lines, node=node, proc=self.ad["ProcId"])
        self.append(self.ad["UserLog"], text)

    def start(self, *hosts):
        for node, host in enumerate(hosts):
            for stream in ("out", "err"):
                (self.folder / f"{stream}.{node}").write_bytes(b"")
            self.append(
                self.ad["UserLog"], event_log.node_execute(self.cluster, node, host, self.ad["ProcId"])
            )
        self.log(1, "Job executing on host: MPI_job")
        self.ad.update(JobStatus=2, ShadowBday=200, JobStartDate=200, JobCurrentStartDate=200)
        self.ad.update(RemoteHosts=",".join(f"slot1@{host}" for host in hosts), MinHosts=len(hosts))
        self.ad["NumJobStarts"] = self.ad.get("NumJobStarts", 0) + 1

    def write(self, text, stream="out", node=0):
        self.append(self.folder / f"{stream}.{node}", text)

    def end_node(self, node, code):
        self.log(15, f"Node {node} terminated.", event_log.termination(code), node=node)

    def end(self, code):
        self.ad.update(JobStatus=4, ExitCode=code, CompletionDate=300 + self.cluster)
        self.log(5, "Job terminated.", event_log.termination(code))
        self.queued = False

    def hold(self, reason):
        self.ad.update(JobStatus=5, HoldReason=reason)
        self.log(12, "Job was held.", reason)

    def abort(self, reason=None):
        """A job with a silent host stays in the queue until it is removed with -forcex."""
        self.ad.update(JobStatus=3, EnteredCurrentStatus=300, **({"RemoveReason": reason} if reason else {}))
        self.queued = bool(self.ad.get("HostIsSilent") or self.ad.get("LeaveJobInQueue"))
        self.log(9, "Job was aborted.", *filter(None, [reason]))

    @staticmethod
    def append(path, text):
        if Path(path).parent.exists():
            with open(path, "ab") as file:
                file.write(text.encode())


class FakeSchedd:
    """A stand-in for HTCondor's tools, the clock and the diagnosis.

    `scripts` has one script for each submission. `faults` has, by tool, a ToolOutput or an exception.
    `preview(text)` is the report on a submit file, and `diagnosis(clusters)` that on queued jobs.
    """

    def __init__(self, monkeypatch):
        self.now, self.scripts, self.jobs, self.removals, self.calls, self.faults = 0, [], [], [], [], {}
        self.started, self.release, self.slots = 0, "25.12.0", []
        self.preview = lambda text: report(Verdict.STARTING)
        self.diagnosis = lambda clusters: Report()
        monkeypatch.setattr(Tools, "attempt", self._attempt)
        monkeypatch.setattr(Tools, "stream", self._stream)
        monkeypatch.setattr(Tools, "find", lambda tools, tool: f"/usr/bin/{tool}")
        monkeypatch.setattr(doctor, "diagnose_pool", self._consult)
        monkeypatch.setattr(doctor, "dry_run", lambda tools, path: ())
        for module in (records, jobs, dependency):
            monkeypatch.setattr(module, "user_name", lambda: "alice")
        for module in (
            cancel,
            dependency,
            follow,
            progress,
            queue,
            recovery,
            selftest,
            selftest_job,
            steer,
            submission,
            watcher,
        ):
            monkeypatch.setattr(module, "time", self)

    def add(self, script=None, folder=None, cluster=None, **attributes):
        """A job that was submitted earlier. Its script, if any, begins at the first pause."""
        cluster = cluster or max((job.cluster for job in self.jobs), default=6) + 1
        self.jobs.append(job := FakeJob(cluster, folder or Path(f"job{cluster}").absolute(), **attributes))
        job.script = iter(script(job) or () if script else ())
        return job

    def queue(self):
        return [job for job in self.jobs if job.queued]

    def called(self, tool):
        return sum(call[0] == tool for call in self.calls)

    def rotate_history(self, *kept):
        self.jobs = [job for job in self.jobs if job.queued or job in kept]

    def monotonic(self):
        return self.now

    def time(self):
        return time.time() + self.now

    def sleep(self, seconds):
        self.now += max(seconds, 0.5)
        assert self.now < 3600, "the command never ended"
        for job in self.queue():
            if self.now >= job.wakes:
                job.wakes = self.now + (next(job.script, None) or 0)

    def _consult(self, source, clusters=(), submit_file=None):
        return self.preview(Path(submit_file).read_text("utf-8")) if submit_file else self.diagnosis(clusters)

    def _attempt(self, tool, *arguments, env=None):
        self.calls.append((tool, *arguments))
        fault = self.faults.get(tool)
        if isinstance(fault, ToolOutput):
            return fault
        output = getattr(self, f"_{tool}")(arguments) or ToolOutput(0, "", "")
        if fault:  # the tool did its work, and then gave no answer
            raise fault
        return output

    def _stream(self, read, tool, *arguments):
        """A tool whose output is not read to its end dies of SIGPIPE."""
        output = self._attempt(tool, *arguments)
        pieces = (output.out[at : at + 997] for at in range(0, len(output.out), 997))
        result = read(pieces)
        return ToolOutput(-13 if next(pieces, "") else output.status, "", output.err), result

    def _condor_submit(self, arguments):
        file = Path(arguments[-1]).absolute()
        settings = dict(re.findall(r"(?m)^(\S+) = (.*)", file.read_text("utf-8")))
        assert Path(settings["executable"]).exists()
        ad = {"CondorDedicatedRun": None, "JobBatchName": settings["batch_name"]}
        ad |= {
            k[1:]: json.loads(v)
            for k, v in settings.items()
            if re.fullmatch(r'\+\w+ ("[^$]*"|true)', f"{k} {v}")
        }
        ad["JobUniverse"] = {"parallel": 11, "scheduler": 7, "vanilla": 5}[settings["universe"]]
        items = file.with_name("items")
        names = (
            [line.partition(",")[0] for line in items.read_text("utf-8").splitlines()]
            if items.exists()
            else []
        )
        if "MY.CondorDedicatedRemembered = true" in arguments:
            ad["CondorDedicatedRemembered"] = True
        if "hold = true" in arguments:
            ad |= {"JobStatus": 5, "HoldReason": "submitted on hold at user's request", "HoldReasonCode": 15}
        first, script = None, self.scripts.pop(0) if self.scripts else None
        for proc, name in enumerate(names or [None]):
            ad |= {"ProcId": proc, "TotalSubmitProcs": len(names) or 1, "CondorDedicatedTaskName": name}
            job = self.add(None, file.parent if "log" in settings else None, first, **ad)
            job.settings, first = settings, job.cluster
            arguments = file.with_name("condor_mpirun.json")
            job.arguments = json.loads(arguments.read_text()) if arguments.exists() else []
            job.script = iter(script(job) or () if script else ())
        return ToolOutput(0, f"{first}.0 - {first}.0\n", "")

    def _matching(self, arguments):
        constraint = _after(arguments, "-constraint", f"ClusterId == {arguments[0]}")
        return [job for job in self.queue() if "-factory" not in arguments and _meets(job.ad, constraint)]

    def _condor_q(self, arguments):
        return _long([job.ad for job in self._matching(arguments)], arguments)

    def _condor_history(self, arguments):
        first = arguments[0]
        ads = [
            job.ad
            for job in reversed(self.jobs)
            if not job.queued
            and (first[0] == "-" or first in (str(job.cluster), job.ad["Owner"]))
            and _meets(job.ad, _after(arguments, "-constraint", "1"))
        ]
        return _long(ads[: int(_after(arguments, "-limit", len(ads)))], arguments)

    def _condor_status(self, arguments):
        if "-schedd" in arguments:
            return _long([{"DaemonStartTime": self.started, "CondorVersion": self._version()}], arguments)
        if "-startd" in arguments:  # from 23.8 on, these are the daemons' own ads
            return _long([{"Machine": slot["Machine"]} for slot in self.slots], arguments)
        return _long(self.slots, arguments)

    def _condor_version(self, arguments):
        return ToolOutput(0, self._version(), "")

    def _version(self):
        return f"$CondorVersion: {self.release} 2026-01-01 $"

    def _condor_reschedule(self, arguments):
        pass

    def _condor_config_val(self, arguments):
        return ToolOutput(1, "", "")

    def _condor_qedit(self, arguments):
        for job in self._matching(arguments):
            job.ad.update(
                (name, json.loads(value)) for name, value in (it.split("=") for it in arguments[2:])
            )

    def _condor_hold(self, arguments):
        for job in self._matching(arguments):
            job.hold(_after(arguments, "-reason"))
            job.ad["HoldReasonCode"] = 1

    def _condor_release(self, arguments):
        for job in self._matching(arguments):
            job.ad["JobStatus"] = 1
            job.log(13, "Job was released.")

    def _condor_rm(self, arguments):
        jobs = self._matching(arguments)
        if any(job.ad["Owner"] != "alice" for job in jobs):
            return ToolOutput(1, "", "Couldn't find/remove all jobs matching constraint")
        for job in jobs:
            if "-forcex" in arguments:
                job.queued = False
            elif job.ad["JobStatus"] != 3:
                self.removals.append(job.cluster)
                job.abort(_after(arguments, "-reason", "via condor_rm"))
        return ToolOutput(0 if jobs else 1, "", "")
