"""Submits a job again from the folder that run or batch left, with no JobSpec at hand."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.queue import JobHandle
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.jobs import doctor
from condor_dedicated.jobs.folder import JobFolder
from condor_dedicated.jobs.submission import await_departure
from condor_dedicated.util.files import decode, save_text
from condor_dedicated.workflow import SnapshotSource


def retries_of(job: JobRecord) -> int:
    given = job.launcher_option("--retries") or ""
    return int(given) if given.isdecimal() else 0


def resubmit(
    job: JobRecord, handle: JobHandle, source: SnapshotSource, retries: int, avoided: Sequence[str]
) -> int:
    """The new cluster, which has `retries` left. It avoids those hosts if it can do without them."""
    folder = JobFolder(job.folder)
    await_departure(handle)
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
        return handle.submit(folder.submit_file)
    finally:
        os.chdir(here)


def _avoiding(text: str, hosts: Sequence[str]) -> str:
    others = " && ".join(f"TARGET.Machine != {quote(host)}" for host in hosts)
    head, queue, tail = text.rpartition("\nqueue")
    return f"{head}\nrequirements = ($(requirements:true)) && {others}{queue}{tail}"


def _is_blocked(source: SnapshotSource, folder: JobFolder) -> bool:
    return doctor.verdict_of(doctor.before_submitting(source, folder.submit_file)).verdict is Verdict.BLOCKED
