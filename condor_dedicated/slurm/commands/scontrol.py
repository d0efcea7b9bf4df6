"""scontrol"""

from __future__ import annotations

import socket
import time
from collections.abc import Iterator, Sequence

from condor_dedicated.jobs.control import steer
from condor_dedicated.jobs.control.job import Job
from condor_dedicated.launcher.shared.hostlist import compress_hosts, expand_hosts
from condor_dedicated.launcher.shared.scontrol import (
    SLURM_RELEASE,
    duration,
    job_lines,
    laid_out,
    shown_entity,
    shown_hosts,
)
from condor_dedicated.slurm.commands.entry import Entry
from condor_dedicated.slurm.commands.formats import Flags, cell, limit_text, moment, show, usage
from condor_dedicated.slurm.commands.listing import MIN_JOB_AGE, RECORDS, Selection, job_ids, merged
from condor_dedicated.slurm.options import MOST_TASKS, PARTITION

_OPTIONS = "all.a clusters=M details.d help.h hide local oneliner.o quiet.Q"
_ACTIONS = {"hold": steer.hold, "uhold": steer.hold, "release": steer.release, "requeue": steer.requeue}
_KNOWN = "hold, release, requeue, and show config, hostlist, hostnames, job, nodes or partitions"


def main(words: Sequence[str]) -> int:
    flags = Flags(words, _OPTIONS)
    if "help" in flags:
        return usage(f"scontrol, with {_KNOWN},", _OPTIONS)
    command, *rest = flags.words or [""]
    if command.lower() in _ACTIONS and rest:
        for job in job_ids(word.lower().removeprefix("jobid=").removeprefix("job=") for word in rest):
            _ACTIONS[command.lower()](Job.find(job, RECORDS))
        return 0
    what, name = shown_entity(flags.words)
    if (hosts := shown_hosts(what, name)) is not None:
        print(hosts)
    elif what == "config":
        show(_config())
    elif what in ("job", "jobs", "jobid"):
        _show_records(_jobs(name), flags)
    elif what in ("node", "nodes"):
        _show_records(_nodes(name), flags)
    elif what in ("part", "partition", "partitions"):
        _show_records([_partition(name or PARTITION)], flags)
    else:
        raise ValueError(f"there is no `{' '.join(flags.words[:2])[:80]}` here, only {_KNOWN}")
    return 0


def _show_records(records: Sequence[Sequence[str]], flags: Flags) -> None:
    show(laid_out(list(map(cell, lines)), ["-o"] if "oneliner" in flags else []) for lines in records)


def _config() -> Iterator[str]:
    settings = {
        "AccountingStorageType": "accounting_storage/slurmdbd",  # which tells programs that sacct works
        "ClusterName": PARTITION,
        "MaxArraySize": MOST_TASKS,
        "MinJobAge": f"{MIN_JOB_AGE} sec",
        "SelectType": "select/cons_tres",
        "SLURM_VERSION": SLURM_RELEASE,
        "SlurmctldHost[0]": socket.gethostname(),
    }
    yield f"Configuration data as of {moment(time.time(), '')}"
    yield from (f"{name:<23} = {value}" for name, value in settings.items())


def _jobs(name: str) -> list[list[str]]:
    entries = Selection(set(job_ids([name]))).entries(time.time() - MIN_JOB_AGE)
    if name and not entries:
        raise ValueError("Invalid job id specified")
    return [job_lines(_fields(entry)) for entry in merged(entries)] or [["No jobs in the system"]]


def _fields(entry: Entry) -> dict[str, object]:
    options = entry.options
    fields: dict[str, object] = {
        "JobId": entry.raw_id,
        "ArrayJobId": entry.is_array and entry.number,
        "ArrayTaskId": entry.is_array and entry.task_text,
        "JobName": entry.name,
        "UserId": f"{entry.user}({entry.uid})",
        "JobState": entry.state,
        "Reason": entry.reason.replace(" ", "_"),
        "Dependency": options.get("dependency", "(null)"),
        "Restarts": str(entry.restarts),
        "ExitCode": entry.exit_code,
        "RunTime": duration(entry.elapsed),
        "TimeLimit": limit_text(entry.limit),
        "SubmitTime": moment(entry.submitted, "Unknown"),
        "StartTime": moment(entry.started, "Unknown"),
        "EndTime": moment(entry.expected_end, "Unknown"),
        "Partition": options.get("partition", PARTITION),
        "NodeList": entry.node_list or "(null)",
        "BatchHost": entry.hosts and entry.hosts[0],
        "NumNodes": entry.nodes,
        "NumCPUs": entry.cpus,
        "NumTasks": entry.number_of("tasks") or entry.nodes,
        "CPUs/Task": options.get("cpus-per-task", 1),
        "Features": options.get("constraint", "(null)"),
        "Command": entry.command,
        "WorkDir": entry.folder,
        "Comment": options.get("comment"),
        "StdErr": entry.path_of("error"),
        "StdOut": entry.path_of("output"),
    }
    return {name: value for name, value in fields.items() if value}


def _nodes(names: str) -> list[list[str]]:
    from condor_dedicated.slurm.commands.hosts import NODE_STATES, nodes

    known = {node.name: node for node in nodes()}
    if unknown := [name for name in expand_hosts(names) if name not in known]:
        raise ValueError(f"Node {unknown[0]} not found")
    return [
        [
            f"NodeName={node.name}",
            f"CPUAlloc={node.busy} CPUEfctv={node.cpus} CPUTot={node.cpus}",
            f"AvailableFeatures={node.features}",
            f"ActiveFeatures={node.features}",
            f"Gres={node.gres}",
            f"NodeAddr={node.name} NodeHostName={node.name}",
            f"RealMemory={node.memory}",
            f"State={NODE_STATES[node.state][1]}",
            f"Partitions={PARTITION}",
            *([] if node.reason == "none" else [f"Reason={node.reason}"]),
        ]
        for node in map(known.__getitem__, expand_hosts(names) or known)
    ]


def _partition(name: str) -> list[str]:
    from condor_dedicated.slurm.commands.hosts import longest_time, nodes

    every = nodes()
    return [
        f"PartitionName={name}",
        "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
        "AllocNodes=ALL Default=YES QoS=N/A",
        f"MaxNodes=UNLIMITED MaxTime={limit_text(longest_time())}",
        f"Nodes={compress_hosts([node.name for node in every])}",
        f"State=UP TotalCPUs={sum(node.cpus for node in every)} TotalNodes={len(every)}",
    ]
