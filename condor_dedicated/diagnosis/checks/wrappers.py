"""Jobs that get their slots and then fail: the wrapper cannot start, or a file stays behind."""

from __future__ import annotations

from pathlib import PureWindowsPath

from condor_dedicated.diagnosis.checks.platforms import transfers
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, info, warning
from condor_dedicated.programs import notes
from condor_dedicated.programs.wrapper_scripts import WrapperKind
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import host_ranges

_SSH_SETTINGS = ("CONDOR_SSHD", "CONDOR_SSH_KEYGEN")
_OURS = Fix(
    "Use the launcher of the same name that `condor-dedicated wrappers DIR` writes, or its condor_mpirun. "
    "It takes the same arguments, and needs neither ssh nor any setting on the nodes."
)


@rule("wrapper-cannot-start", Stage.JOB_ADVICE, Needs(startd=" ".join(_SSH_SETTINGS), jobs="CondorPlatform"))
def wrapper_cannot_start(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    kind, name = job.ad.string(notes.WRAPPER), PureWindowsPath(job.ad.string("Cmd") or "").name
    if kind == WrapperKind.SSHD:
        yield from _with_sshd(job, name, [*map(pool.host, hosts_of(platforms.slots(job, job.ad, False)))])
    elif kind == WrapperKind.MPD:
        evidence = [f"{name} starts mpd, which only old releases of MPICH2 have."]
        yield warning("the job's wrapper cannot start a current MPICH", evidence, _OURS)
    elif kind == WrapperKind.ORTED:
        evidence = [f"{name} uses HTCondor's orted_launcher.sh. Which Open MPI the nodes have is not known."]
        yield info("the job's wrapper hangs with Open MPI 5 or later", evidence, _OURS)


def _with_sshd(job: Job, name: str, hosts: list[Host]) -> Results:
    unset = [host.name for host in hosts if host.loaded and not all(map(host.loaded.value, _SSH_SETTINGS))]
    platform = job.ad.string("CondorPlatform")
    alike = [host.name for host in hosts if host.master and host.master.string("CondorPlatform") == platform]
    without_dsa = alike if job.ad.boolean(notes.NO_DSA) else []
    evidence = [f"{name} runs HTCondor's sshd.sh on every node."]
    if unset:
        evidence.append(
            f"That needs {' and '.join(_SSH_SETTINGS)}, which are not both set on {host_ranges(unset)}."
        )
    if without_dsa:
        evidence.append(
            "It makes a DSA key. The submit host's OpenSSH cannot, and nodes run the same system."
        )
    if failing := sorted({*unset, *without_dsa}):
        yield warning("the job's wrapper cannot start its sshd", evidence, _OURS, failing)
    elif hosts:
        yield Gap(
            f"the wrapper {name}", "it needs sshd on the nodes, and an OpenSSH that still makes DSA keys"
        )


@rule("file-not-transferred", Stage.JOB_ADVICE, Needs(jobs="ShouldTransferFiles FileSystemDomain"))
def file_not_transferred(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    program, inputs = job.ad.string(notes.ABSENT_PROGRAM), job.ad.string(notes.ABSENT_INPUT)
    inputs = inputs if job.cluster is None else None  # those of a queued job may be spooled
    if not (program or inputs):
        return
    slots = [slot for windows in (False, True) for slot in platforms.slots(job, job.ad, windows)]
    if not any(transfers(job.ad, slot.ad) for slot in slots):
        return
    if inputs:
        yield warning(
            "an input file does not exist, so the job would be queued again and again",
            [f"transfer_input_files names {inputs}"],
            Fix("Create the file before you submit, or correct its name."),
        )
    if program:
        beside = PureWindowsPath(program).name
        yield warning(
            "the program that the wrapper is to start does not reach the nodes",
            [f"The arguments name {program}, and no input file arrives under that name."],
            Fix(f"List {program} in transfer_input_files. On the nodes it is then ./{beside}"),
        )
