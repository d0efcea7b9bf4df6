"""The uses of scontrol that a node answers by itself: lists of hosts, and a look at its own job."""

import os
import time
from typing import Dict, Mapping, Optional, Sequence

from ..shared.scontrol import duration, job_lines, laid_out, shown_entity, shown_hosts


def answer_here(
    words: Sequence[str], variables: Mapping[str, str], record: Mapping[str, str]
) -> Optional[str]:
    """None for what the submit host must answer. Raises ValueError.

    `variables` are the script's first ones, and `record` has the fields that they lack.
    """
    what, name = shown_entity(words)
    task = "{}_{}".format(*(variables.get(f"SLURM_ARRAY_{part}_ID") for part in ("JOB", "TASK")))
    if what in ("job", "jobs", "jobid") and name in ("", variables["SLURM_JOB_ID"], task):
        return laid_out(job_lines({**_fields(variables), **record}), words)
    return shown_hosts(what, name)


def _fields(variables: Mapping[str, str]) -> Dict[str, object]:
    slurm = {name[len("SLURM_") :]: value for name, value in variables.items() if name.startswith("SLURM_")}
    start, end = (int(slurm[f"JOB_{name}_TIME"]) for name in ("START", "END"))
    fields: Dict[str, object] = {
        "JobId": slurm["JOB_ID"],
        "JobName": slurm["JOB_NAME"],
        "UserId": f"{slurm['JOB_USER']}({os.getuid()})",
        "JobState": "RUNNING",
        "Reason": "None",
        "Restarts": slurm.get("RESTART_COUNT", 0),
        "RunTime": duration(max(0, int(time.time()) - start)),
        "StartTime": time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(start)),
        "EndTime": time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(end)),
        "Partition": slurm["JOB_PARTITION"],
        "NodeList": slurm["JOB_NODELIST"],
    }
    if "ARRAY_TASK_ID" in slurm:
        fields.update(ArrayJobId=slurm["ARRAY_JOB_ID"], ArrayTaskId=slurm["ARRAY_TASK_ID"])
    return fields
