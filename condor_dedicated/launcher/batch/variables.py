"""The SLURM_ variables of a script and of a step."""

import os
import re
import time
from typing import Dict, Sequence

from ..node.job import JobContext
from ..node.options import Options
from ..shared.description import BatchJob, read_dag_variables
from ..shared.hostlist import compress_counts, compress_hosts
from ..shared.interface import TASK
from .step_line import Allocation


def short_name(host: str) -> str:
    return host.partition(".")[0]


def with_dag_variables(text: str, job: JobContext) -> str:
    """`$(name)` becomes what DAGMan's VARS gave the job. Any other stays as it is."""
    given = read_dag_variables(job.expression("SubmitEventUserNotes")[1:-1].replace('\\"', '"'))
    return re.sub(r"\$\((\w+)\)", lambda found: given.get(found[1], found[0]), text)


def of_job(job: JobContext, batch: BatchJob, options: Options) -> Dict[str, str]:
    """Those that a node knows by itself."""
    number, task = job.attribute("ClusterId"), job.attribute(TASK)
    variables = {
        "SLURM_CLUSTER_NAME": "htcondor",
        "SLURM_JOB_NAME": batch.name,
        "SLURM_JOB_USER": job.attribute("Owner"),
    }
    if batch.own_dag and task:
        variables.update(SLURM_ARRAY_JOB_ID=job.attribute("DAGManJobId"), SLURM_ARRAY_TASK_ID=task)
    elif batch.own_dag:
        number = job.attribute("DAGManJobId")
    now = int(time.time())
    numbers = {
        **dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOBID"), number),
        **dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), job.size),
        **dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"), 0),
        "SLURM_NODEID": job.node,
        "SLURM_JOB_UID": os.getuid(),
        "SLURM_JOB_GID": os.getgid(),
        "SLURM_CPUS_ON_NODE": batch.cores[job.node] if batch.cores else job.cores,
        "SLURM_JOB_START_TIME": now,
        "SLURM_JOB_END_TIME": now + (options.time or 365 * 86400),
    }
    optional = {
        "SLURM_RESTART_COUNT": job.number("NumJobStarts"),
        "SLURM_GPUS_ON_NODE": job.number("RequestGPUs"),
    }
    variables.update({name: str(value) for name, value in numbers.items()})
    variables.update({name: str(value) for name, value in optional.items() if value})
    return {**variables, "SLURMD_NODENAME": short_name(job.host), **batch.variables}


def of_allocation(allocation: Allocation) -> Dict[str, str]:
    return {
        **dict.fromkeys(("SLURM_JOB_NODELIST", "SLURM_NODELIST"), compress_hosts(allocation.hosts)),
        "SLURM_JOB_CPUS_PER_NODE": compress_counts(allocation.cores),
        "SLURM_TASKS_PER_NODE": compress_counts(allocation.tasks),
    }


def of_step(number: int, hosts: Sequence[str], counts: Sequence[int], place: int) -> Dict[str, str]:
    """For the node at `place` among the step's own. A task adds its numbers."""
    first = sum(counts[:place])
    return {
        **dict.fromkeys(("SLURM_STEP_ID", "SLURM_STEPID"), str(number)),
        **dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"), str(sum(counts))),
        **dict.fromkeys(("SLURM_NNODES", "SLURM_STEP_NUM_NODES"), str(len(hosts))),
        **dict.fromkeys(("SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE"), compress_counts(counts)),
        "SLURM_STEP_NODELIST": compress_hosts(hosts),
        "SLURM_NODEID": str(place),
        "SLURM_GTIDS": ",".join(map(str, range(first, first + counts[place]))),
    }
