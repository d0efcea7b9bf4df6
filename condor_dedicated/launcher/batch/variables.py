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
from .allocation import Allocation
from .step import Step


def with_dag_variables(text: str, job: JobContext) -> str:
    """`$(name)` becomes what DAGMan's VARS gave the job. Any other stays as it is."""
    given = read_dag_variables(job.expression("SubmitEventUserNotes")[1:-1].replace('\\"', '"'))
    return re.sub(r"\$\((\w+)\)", lambda found: given.get(found[1], found[0]), text)


def of_job(job: JobContext, batch: BatchJob, options: Options) -> Dict[str, str]:
    """The variables that a node knows by itself."""
    number, task = job.attribute("ClusterId"), job.attribute(TASK)
    variables = {
        "ENVIRONMENT": "BATCH",
        "SLURM_CLUSTER_NAME": "htcondor",
        "SLURM_JOB_NAME": batch.name,
        "SLURM_JOB_PARTITION": "htcondor",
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
        "SLURM_PRIO_PROCESS": os.nice(0),
        "SLURM_JOB_START_TIME": now,
        "SLURM_JOB_END_TIME": now + (options.time or 365 * 86400),
    }
    optional = {
        "SLURM_RESTART_COUNT": job.number("NumJobStarts"),
        "SLURM_GPUS_ON_NODE": job.gpus,
    }
    variables.update({name: str(value) for name, value in numbers.items()})
    variables.update({name: str(value) for name, value in optional.items() if value})
    return {**variables, "SLURMD_NODENAME": job.host.partition(".")[0], **batch.variables}


def of_allocation(allocation: Allocation, slot: int) -> Dict[str, str]:
    node, hosts = allocation.node_of(slot), allocation.hosts
    return {
        **dict.fromkeys(("SLURM_JOB_NODELIST", "SLURM_NODELIST"), _host_list(hosts)),
        **dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), str(len(hosts))),
        **dict.fromkeys(("HOSTNAME", "SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR"), hosts[node]),
        "SLURM_TOPOLOGY_ADDR_PATTERN": "node",
        "SLURM_NODEID": str(node),
        "SLURM_JOB_CPUS_PER_NODE": _by_host(hosts, allocation.cores),
        "SLURM_TASKS_PER_NODE": _by_host(hosts, allocation.tasks),
    }


def of_step(step: Step, allocation: Allocation, place: int) -> Dict[str, str]:
    """The variables of the slot at `place` among the step's own. A task adds its numbers."""
    tasks: Dict[int, int] = {}  # by Slurm's node, in the step's order
    for slot, share in zip(step.nodes, step.shares):
        if share.ranks:
            tasks[allocation.node_of(slot)] = tasks.get(allocation.node_of(slot), 0) + share.ranks
    counts, hosts = list(tasks.values()), [allocation.hosts[node] for node in tasks]
    index = list(tasks).index(allocation.node_of(step.nodes[place]))
    first, total, per_node = sum(counts[:index]), str(sum(counts)), _by_host(hosts, counts)
    job_wide = {"SLURM_NTASKS": total, "SLURM_NPROCS": total, "SLURM_NNODES": str(len(hosts))}
    return {
        **({} if step.line.keeps_counts else {**job_wide, "SLURM_TASKS_PER_NODE": per_node}),
        **dict.fromkeys(("SLURM_STEP_ID", "SLURM_STEPID"), str(step.number)),
        **dict.fromkeys(("SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST"), step.address),
        "SLURM_STEP_NUM_TASKS": total,
        "SLURM_STEP_NUM_NODES": str(len(hosts)),
        "SLURM_STEP_TASKS_PER_NODE": per_node,
        "SLURM_STEP_NODELIST": _host_list(hosts),
        "SLURM_NODEID": str(index),
        "SLURM_GTIDS": ",".join(map(str, range(first, first + counts[index]))),
        "SLURM_UMASK": f"{step.umask:04o}",
    }


def _host_list(hosts: Sequence[str]) -> str:
    return compress_hosts(list(dict.fromkeys(hosts)))


def _by_host(hosts: Sequence[str], counts: Sequence[int]) -> str:
    """The counts, summed by host in the order of `_host_list`."""
    sums = dict.fromkeys(hosts, 0)
    for host, number in zip(hosts, counts):
        sums[host] += number
    return compress_counts(list(sums.values()))
