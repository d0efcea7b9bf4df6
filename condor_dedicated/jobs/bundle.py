"""Writes all that a job needs."""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Callable
from typing import BinaryIO

from condor_dedicated.jobs.job import Job
from condor_dedicated.jobs.launchers import write_launchers
from condor_dedicated.jobs.layout import Layout
from condor_dedicated.jobs.literal import literal
from condor_dedicated.jobs.submit_text import submit_text
from condor_dedicated.util.files import save_text
from condor_dedicated.util.launcher import LAUNCHER

_QUIET_SECONDS = 3


def write_bundle(job: Job, layout: Layout, submit_file: str | None = None) -> None:
    """Fill the layout's folder. The submit file goes there too, unless another place is given."""
    if not job.disposable:  # the folder's path goes into the job's ad
        literal(os.getcwd(), "the current folder's name", "Run the job from another folder")
    launcher = write_launchers(layout.folder, job.platform, [LAUNCHER])
    save_text(str(layout.arguments), json.dumps(job.launcher_arguments, indent=1) + "\n")
    text = submit_text(job, layout, launcher, with_stdin=layout.stdin.exists())
    save_text(submit_file or str(layout.submit_file), text)


def save_stdin(stream: BinaryIO | None, layout: Layout, tell: Callable[[str], None]) -> None:
    """HTCondor sends a job's input as a file, so all of it is read first."""
    reminder = threading.Timer(
        _QUIET_SECONDS, tell, ["reading standard input to its end; if there is none, add --no-stdin"]
    )
    reminder.start()
    try:
        with layout.stdin.open("wb") as file:
            if stream:
                shutil.copyfileobj(stream, file)
            size = file.tell()
    finally:
        reminder.cancel()
    if not size:
        layout.stdin.unlink()
