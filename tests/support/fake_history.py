"""The fake schedd with a history, for the quick tests of attach, cancel and history."""

import json
import os
import re
from pathlib import Path

from condor_dedicated.condor import records
from condor_dedicated.condor.tools import ToolOutput
from condor_dedicated.jobs.control import attach, resubmission, tasks
from tests.support import event_log
from tests.support.fake_schedd import FakeJob, FakeSchedd


def _meets(ad, constraint):
    """Only for the few operators that our own constraints have."""
    words = {"&&": "and", "||": "or", "=!=": "!=", "undefined": "None"}
    python = re.sub(
        r'"[^"]*"|&&|\|\||=!=|[A-Za-z]\w*',
        lambda word: words.get(word[0]) or (word[0] if word[0][0] == '"' else repr(ad.get(word[0]))),
        constraint,
    )
    return eval(python)


def _after(arguments, flag, default=None):
    return arguments[arguments.index(flag) + 1] if flag in arguments else default


class RecordedJob(FakeJob):
    """A fake job whose ad stays true to its events, and whose paths hold from any folder."""

    def __init__(self, cluster, folder, **attributes):
        self.cluster, self.folder, self.queued, self.wakes, self.script = cluster, folder, True, 0, iter(())
        names = {"log": "job.log", "output": "out.$(Node)", "error": "err.$(Node)"}
        self.settings = {key: str(folder / name) for key, name in names.items()}
        self.ad = {"ClusterId": cluster, "ProcId": 0, "JobStatus": 1, "QDate": 100, "Owner": "alice"}
        self.ad |= {"Iwd": str(folder.parent), "UserLog": self.settings["log"], "JobUniverse": 11}
        self.ad |= {"CondorDedicatedRun": folder.name, **attributes}
        folder.mkdir(exist_ok=True)
        self.log(0, "Job submitted from host: <192.0.2.11:9618>")

    def start(self, *hosts):
        super().start(*hosts)
        self.ad.update(MinHosts=len(hosts), JobStartDate=200, NumJobStarts=self.ad.get("NumJobStarts", 0) + 1)

    def end(self, code):
        self.ad.update(JobStatus=4, ExitCode=code, CompletionDate=300 + self.cluster)
        super().end(code)

    def hold(self, reason):
        self.ad.update(JobStatus=5, HoldReason=reason)
        self.log(12, "Job was held.", reason)

    def abort(self, reason=None):
        self.ad.update(JobStatus=3, EnteredCurrentStatus=300, **({"RemoveReason": reason} if reason else {}))
        self.queued = bool(self.ad.get("HostIsSilent") or self.ad.get("LeaveJobInQueue"))
        if self.folder.exists():
            self._append(
                self.settings["log"], event_log.event(9, self.cluster, "Aborted.", *filter(None, [reason]))
            )


class FakeHistory(FakeSchedd):
    """A fake schedd that takes any of our constraints, and has a history. We are alice."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.calls = []
        monkeypatch.setattr(records, "user_name", lambda: "alice")
        for module in (attach, resubmission, tasks):
            monkeypatch.setattr(module, "time", self)

    def add(self, script=None, **attributes):
        """A job that was submitted earlier. Its script, if any, begins at the first pause."""
        cluster = len(self.jobs) + 7
        self.jobs.append(job := RecordedJob(cluster, Path(f"job{cluster}").absolute(), **attributes))
        job.script = iter(script(job) if script else ())
        return job

    def _attempt(self, tool, *arguments, env=None):
        self.calls.append((tool, *arguments))
        return super()._attempt(tool, *arguments, env=env)

    def _condor_submit(self, arguments):
        assert os.path.exists(re.search(r"(?m)^executable = (.*)", Path(arguments[-1]).read_text())[1])
        self.jobs.append(job := RecordedJob(len(self.jobs) + 7, Path(arguments[-1]).absolute().parent))
        job.submitted = Path(arguments[-1]).read_text()
        job.ad["CondorDedicatedRun"] = re.search(r'CondorDedicatedRun = "(\w+)"', job.submitted)[1]
        job.script = iter(self.scripts.pop(0)(job) if self.scripts else ())
        return ToolOutput(0, f"{job.cluster}.0 - {job.cluster}.0\n", "")

    def _matching(self, arguments):
        return [
            job
            for job in self.queue()
            if "-factory" not in arguments and _meets(job.ad, _after(arguments, "-constraint"))
        ]

    def _condor_history(self, arguments):
        first, wanted = arguments[0], _after(arguments, "-attributes").split(",")
        ads = [
            "".join(
                f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
                for name, value in job.ad.items()
                if name in wanted
            )
            for job in reversed(self.jobs)
            if not job.queued
            and (first[0] == "-" or first in (str(job.cluster), job.ad["Owner"]))
            and _meets(job.ad, _after(arguments, "-constraint", "1"))
        ]
        return ToolOutput(0, "\n".join(ads[: int(_after(arguments, "-limit", len(ads)))]), "")

    def _condor_qedit(self, arguments):
        for job in self._matching(arguments):
            job.ad.update(
                (name, json.loads(value)) for name, value in (it.split("=") for it in arguments[-2:])
            )
        return ToolOutput(0, "", "")

    def _condor_hold(self, arguments):
        for job in self._matching(arguments):
            job.hold(_after(arguments, "-reason"))
        return ToolOutput(0, "", "")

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
