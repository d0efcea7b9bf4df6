"""Looks closer at the running jobs whose nodes are not all seen at work. Other jobs cost nothing here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.condor.config.config_val import in_daemon
from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.condor.names import host_of
from condor_dedicated.condor.queries import slots_of
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.snapshot import schedlog
from condor_dedicated.snapshot.live import past
from condor_dedicated.snapshot.live.daemon_config import daemons_of
from condor_dedicated.snapshot.live.probes import MOST_PROBES
from condor_dedicated.snapshot.live.projection import cut
from condor_dedicated.snapshot.model import HostConfig, NodeEvent, NodeStep, Origin

_SETTLING = 10  # seconds for which any job may be starting
OF_THE_PROGRAM = {"jobpid", "residentsetsize", "numpids", "mycurrenttime"}
_KEYWORDS = ("STARTER_JOB_HOOK_KEYWORD", "STARTER_DEFAULT_JOB_HOOK_KEYWORD")
_HOOKS = ("HOOK_PREPARE_JOB_BEFORE_TRANSFER", "HOOK_PREPARE_JOB")
_STEPS = {EventType.NODE_EXECUTE: NodeStep.BEGAN, EventType.NODE_TERMINATED: NodeStep.ENDED}
_ENDS_A_RUN = (
    *(EventType.SUBMIT, EventType.EVICTED, EventType.TERMINATED),
    *(EventType.SHADOW_EXCEPTION, EventType.HELD, EventType.RECONNECT_FAILED),
)
_OF_INPUT = re.compile("File transfer completed successfully")


def doubtful_slots(jobs: Sequence[Ad], slots: Sequence[Ad], now: int) -> dict[int, list[str]]:
    """By running job, the slots on which its program may not be running."""
    running = [
        job
        for job in jobs
        if job.integer("JobStatus") == RUNNING and now - (job.integer("ShadowBday") or now) > _SETTLING
    ]
    busy = {slot.string("Name") for slot in slots if slot.get("Activity") == '"Busy"'} if running else set()
    found: dict[int, list[str]] = {}
    for job in running:
        began = job.integer("JobCurrentStartExecutingDate") or 0
        at_work = began >= (job.integer("JobCurrentStartDate") or 1) and not job.boolean("TransferringOutput")
        for name in filter(None, (job.string("RemoteHosts") or "").split(",")):
            if not (at_work and name in busy):
                found.setdefault(job.integer("ClusterId") or 0, []).append(name)
    return found


def node_events(jobs: Sequence[Ad], shadow_log: str | None) -> Iterator[NodeEvent]:
    """What became of each node since its job's last start. A job's first proc stands for it."""
    shadows = schedlog.tail(shadow_log, _OF_INPUT) if shadow_log and os.path.isfile(shadow_log) else ()
    for job in jobs:
        cluster, born = job.integer("ClusterId") or 0, job.integer("ShadowBday") or 0
        inputs = [
            it.time for it in shadows if it.message.startswith(f"({cluster}.") and (it.time or 0) >= born
        ]
        nodes = range(len((job.string("RemoteHosts") or "").split(",")))
        if len(inputs) >= len(nodes):  # these lines do not say which node they are about
            yield from (NodeEvent(cluster, node, NodeStep.GOT_INPUT, inputs[-1]) for node in nodes)
        yield from _last_run(event for event in past.events_of(job) if event.cluster == cluster)


def _last_run(events: Iterable[JobEvent]) -> list[NodeEvent]:
    run: list[NodeEvent] = []
    for event in events:
        if event.type in _ENDS_A_RUN:
            run = []
        elif step := _STEPS.get(event.type):
            code = event.exit_code if step is NodeStep.ENDED else None
            run.append(NodeEvent(event.cluster, event.node, step, _time(event.time), code))
    return run


def _time(stamp: str) -> int | None:
    """An event log is in the submit host's time. Old releases leave out the year."""
    with suppress(ValueError):
        return int(datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp())
    return None


def refreshed(
    tools: Tools, names: Sequence[str], slots: Sequence[Ad], first_slots: Sequence[Ad]
) -> tuple[list[Ad], list[HostConfig]]:
    """`slots`, with those on the hosts of `names` as their startds have them now; and those hosts' hooks.

    The collector hears of a starter's reports only with the next regular update, minutes later.
    """
    wanted = set(list(dict.fromkeys(host_of(name).lower() for name in names))[:MOST_PROBES])
    hosts = [slot for slot in first_slots if (slot.string("Machine") or "").lower() in wanted]
    fresh: dict[str, list[Ad]] = {}
    configs = []

    def ask(host: str, address: str) -> None:
        with suppress(ToolError):
            fresh[host] = slots_of(tools, address)
            keywords = in_daemon(tools, address, "startd", _KEYWORDS)
            hooks = [f"{keywords[it].value}_{hook}" for it in _KEYWORDS if it in keywords for hook in _HOOKS]
            if hooks:
                settings = in_daemon(tools, address, "startd", hooks)
                set_hooks = {name: it for name, it in settings.items() if name.endswith(_HOOKS)}
                configs.append(HostConfig(host, Origin.STARTER, set_hooks))

    with ThreadPoolExecutor(MOST_PROBES) as threads:
        list(threads.map(lambda it: ask(it.host, it.address), daemons_of(hosts, Origin.STARTD, ())))
    kept = [slot for slot in slots if not fresh.get(slot.string("Machine") or "")]
    attributes = OF_THE_PROGRAM.union(*(slot for slot in slots if slot.string("Machine") in fresh))
    return [*kept, *cut((ad for ads in fresh.values() for ad in ads), attributes)], configs
