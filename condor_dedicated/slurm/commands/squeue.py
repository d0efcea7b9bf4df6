"""squeue"""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Sequence
from functools import partial

from condor_dedicated.condor.records import user_name
from condor_dedicated.launcher.shared.hostlist import expand_hosts
from condor_dedicated.slurm.commands.entry import STATES, Entry, Field, option, states_in
from condor_dedicated.slurm.commands.formats import (
    DURATION,
    Flags,
    Table,
    moment,
    short_duration,
    show_date,
    size,
    usage,
)
from condor_dedicated.slurm.commands.listing import MIN_JOB_AGE, Selection, job_ids, merged, users_in
from condor_dedicated.slurm.options import PARTITION

_OPTIONS = """
    account=A all.a array.r clusters=M format=o Format=O help hide job= jobs?j local long.l me name=n
    noheader.h nodelist=w partition=p sort=S state= states=t user=u
"""
_DEFAULT = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
_LONG = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"


def _reason_or_nodes(entry: Entry) -> str:
    shows_reason = entry.is_pending or entry.state in ("FAILED", "TIMEOUT")
    return f"({entry.reason})" if shows_reason else entry.node_list


def _gpus(entry: Entry) -> str:
    return f"gres/gpu:{entry.options['gpus']}" if "gpus" in entry.options else "N/A"


_FIELDS: dict[str, Field] = {
    "Account a ACCOUNT": option("account"),
    "ArrayJobID F ARRAY_JOB_ID": lambda entry: entry.number,
    "ArrayTaskID K ARRAY_TASK_ID": lambda entry: entry.task_text,
    "BatchHost B EXEC_HOST": lambda entry: entry.hosts[0] if entry.hosts else "n/a",
    "Cluster - CLUSTER": lambda entry: PARTITION,
    "Command o COMMAND": lambda entry: entry.command,
    "Comment k COMMENT": option("comment"),
    "cpus-per-task - CPUS_PER_TASK": option("cpus-per-task", "1"),
    "Dependency E DEPENDENCY": option("dependency"),
    "EndTime e END_TIME": lambda entry: moment(entry.expected_end, "N/A" if entry.is_pending else "NONE"),
    "exit_code - EXIT_CODE": lambda entry: entry.exit_code,
    "Feature f FEATURES": option("constraint"),
    "JobArrayID i JOBID": lambda entry: entry.id,
    "JobID A JOBID": lambda entry: entry.raw_id,
    "MinCpus c MIN_CPUS": option("cpus-per-task", "1"),
    "MinMemory m MIN_MEMORY": lambda entry: size(
        entry.number_of("memory") or entry.number_of("memory-per-cpu")
    ),
    "Name j NAME": lambda entry: entry.name,
    "NodeList N NODELIST": lambda entry: entry.node_list,
    "NumCPUs C CPUS": lambda entry: entry.cpus,
    "NumNodes D NODES": lambda entry: entry.nodes,
    "NumTasks - TASKS": lambda entry: entry.number_of("tasks") or entry.nodes,
    "Partition P PARTITION": option("partition", PARTITION),
    "QOS q QOS": option("qos"),
    "Reason r REASON": lambda entry: entry.reason,
    "ReasonList R NODELIST(REASON)": _reason_or_nodes,
    "RestartCnt - RESTART_COUNT": lambda entry: entry.restarts,
    "StartTime S START_TIME": lambda entry: moment(entry.started or entry.number_of("begin") or None, "N/A"),
    "State T STATE": lambda entry: entry.state,
    "StateCompact t ST": lambda entry: STATES[entry.state],
    "StdErr - STDERR": lambda entry: entry.path_of("error"),
    "StdOut - STDOUT": lambda entry: entry.path_of("output"),
    "SubmitTime V SUBMIT_TIME": lambda entry: moment(entry.submitted, "N/A"),
    "TimeLeft L TIME_LEFT": lambda entry: short_duration(entry.limit and max(0, entry.limit - entry.elapsed)),
    "TimeLimit l TIME_LIMIT": lambda entry: short_duration(entry.limit),
    "TimeUsed M TIME": lambda entry: short_duration(entry.elapsed),
    "tres-per-node b TRES_PER_NODE": _gpus,
    "UserID U UID": lambda entry: entry.uid,
    "UserName u USER": lambda entry: entry.user,
    "WCKey w WCKEY": option("wckey"),
    "WorkDir Z WORK_DIR": lambda entry: entry.folder,
}
_TABLE = Table(_FIELDS)


def main(words: Sequence[str]) -> int:
    flags = Flags(words, _OPTIONS)
    if "help" in flags:
        return usage("squeue", _OPTIONS, _TABLE.listed)
    short = flags.get("format") or (_LONG if "long" in flags else "")
    long = flags.get("Format") or ("" if short else os.environ.get("SQUEUE_FORMAT2", ""))
    columns = _TABLE.columns(short or os.environ.get("SQUEUE_FORMAT") or _DEFAULT, long)
    if flags.words and "jobs" not in flags:
        raise ValueError(f"Unrecognized option: {flags.words[0]}")
    entries = _selected(flags)
    entries = entries if "array" in flags else list(merged(entries))
    _sort(entries, flags.get("sort") or "t")
    show_date(flags)
    _TABLE.show(columns, entries, "noheader" not in flags)
    return 0


def _selected(flags: Flags) -> list[Entry]:
    ids = job_ids([*flags.every("jobs", "job"), *flags.words])
    users = [user_name()] if "me" in flags else users_in(flags.get("user"))
    states = states_in(flags.get("states") or flags.get("state") or "PD,R")
    oldest = time.time() - MIN_JOB_AGE
    asks_for_ended = not states.isdisjoint(("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"))
    selection = Selection(set(ids), users, flags.listed("name"), flags.listed("account"))
    entries = selection.entries(oldest if asks_for_ended or len(ids) == 1 else None)
    entries = [entry for entry in entries if not entry.status.result or (entry.ended or oldest) >= oldest]
    if len(ids) == 1 and not entries and not Selection(set(ids)).entries(None):
        sys.exit("slurm_load_jobs error: Invalid job id specified")
    hosts, partitions = set(expand_hosts(flags.get("nodelist"))), flags.listed("partition")
    return [
        entry
        for entry in entries
        if entry.state in states and entry.is_in(partitions)
        if not hosts or hosts.intersection(entry.hosts)
    ]


def _sort(entries: list[Entry], keys: str) -> None:
    for sign, letter in reversed(re.findall(r"([+-]?)([^,])", keys)):
        entries.sort(key=partial(_sort_key, _TABLE.name_of(letter)), reverse=sign == "-")


def _sort_key(name: str, entry: Entry) -> str:
    """Numbers within a text count as numbers, and durations are compared from their right ends."""
    text = str(_TABLE.value(name, entry))
    if DURATION.fullmatch(text):
        return text.zfill(20)
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), text)
