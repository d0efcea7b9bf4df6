"""Jobs whose program and nodes are of different platforms, or whose DLLs stay behind."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import conjuncts
from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, Severity, finding, warning
from condor_dedicated.programs import notes
from condor_dedicated.programs.files import ProgramKind
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import count, host_ranges, listing

_ADDED_CLAUSE = re.compile(r'TARGET\.OpSys == "(\w+)"')
_SHELL_SUFFIXES = ("", ".sh", ".bash", ".csh", ".tcsh", ".ksh", ".zsh")
_PLATFORM = {True: "Windows", False: "Unix"}
_MOST_DLLS_SHOWN = 10


def _misfit(name: str, kind: str | None, windows: bool) -> str | None:
    """What the file is, if that platform cannot start it."""
    suffix = PureWindowsPath(name).suffix.lower()
    if not windows:
        batch = kind == ProgramKind.BATCH or (kind is None and suffix == ".bat")
        return "a Windows program" if kind == ProgramKind.PE else "a Windows batch file" if batch else None
    if kind == ProgramKind.ELF:
        return "a Linux program (ELF)"
    if suffix == ".ps1":
        return "a PowerShell script, which only a .cmd file can start"
    # Windows starts any other script by its suffix, so prog.py may well run.
    if suffix in _SHELL_SUFFIXES and (
        kind == ProgramKind.SCRIPT or (kind is None and notes.is_launcher(name))
    ):
        return "a Unix script"
    return None


def _misfits(proc: Ad, windows: bool) -> Iterator[str]:
    executable = PureWindowsPath(proc.string("Cmd") or "").name
    if what := _misfit(executable, proc.string(notes.EXECUTABLE_KIND), windows):
        yield f"The executable, {executable}, is {what}."
    # A batch file of the user's own may hand its argument to an interpreter.
    program = proc.string(notes.PROGRAM) if notes.is_launcher(executable) else None
    if program and (what := _misfit(program, proc.string(notes.PROGRAM_KIND), windows)):
        yield f"The program that {executable} starts, {program}, is {what}."


def _distinct(job: Job) -> list[Ad]:
    """The procs, but for those that only repeat another's program and requirements."""
    names = ("cmd", "requirements", notes.PROGRAM.lower(), notes.ABSENT_DLLS.lower())
    return list({proc.sources(names): proc for proc in job.procs}.values())


@rule("wrong-platform-program", Stage.ADVICE)
def wrong_platform_program(pool: Pool, jobs: Sequence[Job]) -> Results:
    platforms, unread = PlatformSlots(pool), []
    for job in (job for job in jobs if job.status != RUNNING):
        for proc in _distinct(job):
            for windows in (True, False):
                evidence = tuple(_misfits(proc, windows))
                if evidence and (slots := platforms.slots(job, proc, windows)):
                    hosts = hosts_of(slots)
                    yield warning(
                        f"the job can be sent to {_PLATFORM[windows]} nodes, which cannot start its program",
                        (*evidence, f"Its requirements admit {host_ranges(hosts)}."),
                        Fix(_platform_advice(windows, bool(platforms.dedicated(job, not windows)))),
                        hosts,
                        job.clusters,
                    )
            if notes.EXECUTABLE_KIND not in proc and platforms.slots(job, proc, windows=True):
                unread.append(job.title)
    if unread:
        what = f"the program and DLLs of {listing(dict.fromkeys(unread))}"
        yield Gap(what, "its file was not read; run doctor on the submit host, as the job's owner")


def _platform_advice(windows: bool, elsewhere: bool) -> str:
    launcher = "condor_mpirun.cmd" if windows else "condor_mpirun"
    rebuild = f"a {_PLATFORM[windows]} build of the program, started by {launcher}"
    if not elsewhere:
        return f"All dedicated nodes run {_PLATFORM[windows]}. Submit {rebuild}."
    clause = f'OpSys {"!=" if windows else "=="} "WINDOWS"'
    return f"Submit it again with requirements = {clause}, or with {rebuild}."


@rule("opsys-by-default", Stage.JOB_ADVICE, Needs(jobs="CondorPlatform"))
def opsys_by_default(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if job.status == RUNNING:
        return
    for proc in _distinct(job):
        clauses = conjuncts(proc.get("Requirements", "true"))
        added = next(filter(None, map(_ADDED_CLAUSE.fullmatch, clauses)), None)
        if not added or (windows := added[1] == "WINDOWS") != from_windows(pool, job):
            continue
        others = platforms.slots(job, proc, not windows, despite=["opsys"])
        if others and not platforms.slots(job, proc, windows):
            wanted = f'OpSys == "{others[0].ad.string("OpSys")}"'
            kept = " && ".join(f"({wanted if clause == added[0] else clause})" for clause in clauses)
            advice = f"Put requirements = {wanted} in the submit file"
            if misfits := list(_misfits(proc, not windows)):
                fix = Fix(f"{advice}, and submit a {_PLATFORM[not windows]} build of the program.")
            else:
                edit = fixes.edit_job(pool, job, proc.integer("ProcId"), Requirements=kept)
                fix = Fix(f"{advice}, if the program is built for those nodes.", edit)
            yield warning(
                f"the job asks for {added[1]}, as its submit host runs that, "
                f"but only {_PLATFORM[not windows]} nodes would take it",
                (f"condor_submit adds {added[0]} unless requirements names OpSys.", *misfits),
                fix,
                hosts_of(others),
            )


def from_windows(pool: Pool, job: Job) -> bool:
    platform = job.ad.string("CondorPlatform")
    return "windows" in platform.lower() if platform else pool.submit_host(job.schedd).windows


@rule("dll-not-transferred", Stage.JOB_ADVICE, Needs(jobs="ShouldTransferFiles FileSystemDomain"))
def dll_not_transferred(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if job.status == RUNNING:
        return
    for proc in _distinct(job):
        absent = [pair.partition("<") for pair in (proc.string(notes.ABSENT_DLLS) or "").split("/") if pair]
        slots = platforms.slots(job, proc, windows=True) if absent else []
        if not any(transfers(proc, slot.ad) for slot in slots):
            continue
        evidence = [f"{importer} imports {dll}" for dll, _, importer in absent[:_MOST_DLLS_SHOWN]]
        names = listing((dll for dll, _, _ in absent), _MOST_DLLS_SHOWN)
        yield finding(
            Severity.INFO if proc.boolean(notes.OWN_PATH) else Severity.WARNING,
            f"the program needs {count(len(absent), 'DLL')} that the job does not transfer",
            (*evidence, "A node that lacks one ends the program at once, with exit code 0xC0000135."),
            Fix(f"Add {names} to transfer_input_files, unless every node has that on the job's PATH."),
        )


def transfers(proc: Ad, slot: Ad) -> bool:
    """Without a transfer the program runs where it lies, beside its DLLs."""
    mode = (proc.string("ShouldTransferFiles") or "YES").upper()
    ours, theirs = ((ad.string("FileSystemDomain") or "").lower() for ad in (proc, slot))
    shared = bool(ours) and ours == theirs
    return mode == "YES" or (mode == "IF_NEEDED" and not shared)
