"""The submit commands with which a job asks for its slots."""

from __future__ import annotations

import os

from condor_dedicated.jobs.model import recovery
from condor_dedicated.jobs.model.spec import JobSpec, Resources
from condor_dedicated.jobs.submit.quoting import escaped
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

# HTCondor has no way to keep nodes apart, so each takes something that a host has only once. That is its
# first static slot, or else over half of the disk of its largest partitionable slot. Swap would cost
# nothing, but 23.9 hands the same swap out twice. The slot may share the host's disk evenly with another.
_ONCE_ON_A_HOST = (
    'ifThenElse(TARGET.SlotType =?= "Static", TARGET.SlotID == 1, '
    'TARGET.SlotType =?= "Dynamic" || TARGET.TotalSlotCpus > TARGET.TotalCpus / 2)'
)
# At its first claim after a start, a startd goes by a TotalSlotDisk that is less than it advertises.
_OF_SLOT = "max({TARGET.TotalSlotDisk, TARGET.Disk})"
_MOST_OF_THE_DISK = (
    'ifThenElse(TARGET.SlotType == "Static", 0, '
    'ifThenElse(TARGET.SlotType == "Dynamic", TARGET.TotalDisk / 4, '
    f"max({{TARGET.TotalDisk * 0.26, min({{{_OF_SLOT}, TARGET.TotalDisk}}) * 0.55}})))"
)


def resource_commands(spec: JobSpec) -> dict[str, str]:
    wanted = spec.resources
    clauses = [escaped(text, "--requirements", "Leave that out") for text in wanted.requirements]
    if wanted.serial:
        commands = {"universe": "vanilla", "want_io_proxy": "true"}
    else:
        commands = {"universe": "parallel", "machine_count": str(wanted.nodes)}
        commands["+ParallelShutdownPolicy"] = '"WAIT_FOR_ALL"'
    commands |= {"request_cpus": _cores(wanted), "request_memory": _memory(wanted)}
    if disk := _disk(spec):
        commands["request_disk"] = disk
    if wanted.exclusive:
        commands["request_gpus"] = _at_least(wanted.gpus, "TARGET.TotalGPUs")
        clauses.append("(TARGET.GPUs ?: 0) >= RequestGPUs")  # or a host that names no GPUs would not match
    elif wanted.gpus:
        commands["request_gpus"] = str(wanted.gpus)
    if wanted.one_per_host and not wanted.exclusive:
        clauses.append(_ONCE_ON_A_HOST)
    # Unless the requirements name OpSys, condor_submit asks for the submit host's own.
    if spec.is_for_windows:
        clauses.append('TARGET.OpSys == "WINDOWS"')
    elif THIS_PLATFORM is Platform.WINDOWS:
        clauses.append('TARGET.OpSys != "WINDOWS"')
    commands["requirements"] = " && ".join(f"({one})" for one in [*clauses, *recovery.requirements(spec)])
    return commands


def _at_least(least: object, of_slot: str) -> str:
    """It is a number also where there is no slot, as in a site's rules for submissions."""
    return f"max({{{least}, ifThenElse(isUndefined(TARGET.Cpus), 0, int(({of_slot}) ?: 0))}})"


def _cores(wanted: Resources) -> str:
    return _at_least(wanted.cpus, "TARGET.TotalCpus") if wanted.exclusive else str(wanted.cpus)


def _memory(wanted: Resources) -> str:
    """By default the cores' share. HTCondor's own default is 128 MB, and under cgroups a hard limit."""
    if wanted.memory:
        return f"{wanted.memory}MB"
    if wanted.memory_per_cpu:
        return f"{wanted.memory_per_cpu} * RequestCpus"
    cores = "TARGET.TotalCpus" if wanted.all_memory else "RequestCpus"
    of_slot = f"TARGET.TotalSlotMemory * min({{1, {cores} / real(TARGET.TotalSlotCpus)}})"
    # An idle claim's totals are its own, so its share alone would pass one that a small job has left.
    of_host = (
        f'ifThenElse(TARGET.SlotType == "Static", 0, 0.75 * TARGET.TotalMemory * {cores} / TARGET.TotalCpus)'
    )
    # A request is rounded up to 128, so the share is rounded down.
    return _at_least(128, f"int(max({{{of_slot}, {of_host}}}) / 128) * 128")


def _disk(spec: JobSpec) -> str | None:
    """In KiB. HTCondor's DiskUsage counts only what it sends itself."""
    wanted, archive = spec.resources, spec.program.archive
    fetched = spec.files.fetched_bytes + (os.path.getsize(archive) if archive else 0)
    needed = str(wanted.disk * 1024) if wanted.disk else f"DiskUsage + {fetched // 900}"
    if wanted.one_per_host and not wanted.exclusive:
        return _at_least(needed, _MOST_OF_THE_DISK)
    if wanted.disk:
        return f"{wanted.disk}MB"
    return needed if fetched else None
