"""Submits a job again from the folder that run or batch left, with no JobSpec at hand."""

from __future__ import annotations

import json
import os
import re
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.records import JobRecord, Records
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.submission import await_departure
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode, save_text
from condor_dedicated.workflow import SnapshotSource

_TRIES = 3


def retries_of(job: JobRecord) -> int:
    given = job.launcher_option("--retries") or ""
    return int(given) if given.isdecimal() else 0


def resubmit(
    job: JobRecord, records: Records, source: SnapshotSource, retries: int, avoided: Sequence[str]
) -> int:
    """The new cluster, which has `retries` left. It avoids those hosts if it can do without them."""
    folder = JobFolder(job.folder)
    await_departure(handle := records.handle(f"ClusterId == {job.cluster}"))
    text, words = decode(folder.submit_file.read_bytes()), job.launcher_arguments()
    if (before := f"--retries={retries_of(job)}") in words:
        words[words.index(before)] = f"--retries={retries}"
        save_text(str(folder.arguments), json.dumps(words, indent=1) + "\n")
        text = re.sub(r"(?m)^(on_exit_remove = .* NumJobStarts > )[0-9]+", rf"\g<1>{retries}", text)
    here = os.getcwd()
    os.chdir(job.iwd)  # the submit file's paths start there
    try:
        if avoided:
            save_text(str(folder.submit_file), _avoiding(text, avoided))
        if not avoided or _is_blocked(source, folder):
            save_text(str(folder.submit_file), text)
        folder.log.unlink(missing_ok=True)
        for _ in range(_TRIES - 1):
            with suppress(ToolError):
                return _submit(job, records, handle)
            time.sleep(5)
        return _submit(job, records, handle)
    except ToolError as error:
        line = f"cd {shlex.quote(str(job.iwd))}; condor_submit {shlex.quote(str(folder.submit_file))}"
        raise Problem(f"could not submit job {job.cluster} again ({error}). To do so: {line}") from None
    finally:
        os.chdir(here)


def _submit(job: JobRecord, records: Records, handle: JobHandle) -> int:
    """The schedd may have taken the job from a condor_submit that gave no answer."""
    successor = records.successor(job)
    return successor.cluster if successor else handle.submit(JobFolder(job.folder).submit_file)


def _avoiding(text: str, hosts: Sequence[str]) -> str:
    others = " && ".join(f"TARGET.Machine != {quote(host)}" for host in hosts)
    head, queue, tail = text.rpartition("\nqueue")
    return f"{head}\nrequirements = ($(requirements:true)) && {others}{queue}{tail}"


def _is_blocked(source: SnapshotSource, folder: JobFolder) -> bool:
    return doctor.verdict_of(doctor.before_submitting(source, folder.submit_file)).verdict is Verdict.BLOCKED
