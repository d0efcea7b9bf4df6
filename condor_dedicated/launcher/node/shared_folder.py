"""--shared-fs and --environment-file: running in the submitter's own folder and variables."""

import json
import os
import re
from typing import Dict

from ..net.chirp import Chirp
from .failure import Failure
from .job import JobContext
from .log import log
from .options import Options


def enter_submit_folder(job: JobContext, job_folder: str) -> None:
    """A node may have a folder of its own under that path. The job's own files show whether it is the one."""
    folder = job.submit_folder
    mark = os.path.relpath(os.path.join(folder, job_folder or job.attribute("UserLog")), folder)
    try:
        os.chdir(folder)
        os.lstat(re.split(r"[/\\]", mark)[0])
    except OSError as error:
        why = error.strerror if error.filename == folder else "it has another folder of that name"
        raise Failure(
            f"does not share {folder} with the submit host ({why}); leave out --shared-fs"
        ) from None
    if not job.node and not os.access(os.curdir, os.W_OK):
        log(f"the job's account cannot write to {folder}; see UID_DOMAIN in HTCondor's manual")


def read_variables(job: JobContext, options: Options) -> Dict[str, str]:
    path = options.environment_file or ""
    try:
        with open(path, "rb") as file:
            variables = {**_credentials(job, options), **json.loads(file.read())}
        if os.name == "nt":
            return {name.upper(): value for name, value in variables.items()}
        pairs = ([text.encode("utf-8", "surrogateescape") for text in pair] for pair in variables.items())
        return {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise Failure(f"cannot read a JSON object of strings from {path}: {error}") from None


def _credentials(job: JobContext, options: Options) -> Dict[str, str]:
    """Under a shared account, other users' jobs could fetch the file by our chirp, so it is removed."""
    if not options.credentials:
        return {}
    try:
        with Chirp(job.sandbox, options.timeout) as chirp:
            if job.runs_as_owner:
                with chirp.open(options.credentials, "r") as file:
                    return dict(json.loads(file.readall()))
            chirp.unlink(options.credentials)
    except OSError as error:
        if job.runs_as_owner:
            log(f"{job.name(job.node)} has none of the variables in {options.credentials}: {error}")
    return {}
