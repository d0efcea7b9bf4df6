"""Configuration that was copied from Unix, or saved by a Windows editor."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from condor_dedicated.condor.config import Setting
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import shortened

_FOR_UNIX_SCRIPTS = ("CONDOR_SSHD", "CONDOR_SSH_KEYGEN", "MPI_CONDOR_RSH_PATH", "OPENMPI_INSTALL_PATH")
_PATHS = ("LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE", "EXECUTE", "USER_JOB_WRAPPER")
# Windows takes forward slashes too, so only Unix's own top folders tell.
_UNIX_PATH = re.compile(r"(?:^|,\s*)/(?:usr|etc|var|opt|s?bin|lib|lib64|home|tmp|srv|scratch)(?:/|$)")
_SWALLOWED = re.compile(r"[A-Za-z]:\\[^=|]*=[^|]*")


def _set_in_files(host: Host, names: Sequence[str]) -> Iterator[Setting]:
    """Some defaults are Unix paths on every platform."""
    return (setting for setting in map(host.setting, names) if setting and setting.file and setting.value)


@rule("unix-setting-on-windows", Stage.ADVICE, Needs(windows=" ".join(_PATHS + _FOR_UNIX_SCRIPTS)))
def unix_setting_on_windows(pool: Pool, jobs: Sequence[Job]) -> Results:
    for host in (host for host in pool.configured_hosts if host.windows):
        paths = [s for s in _set_in_files(host, _PATHS) if _UNIX_PATH.search(s.value or "")]
        for settings, summary, advice in (
            (paths, "a Windows host has a Unix path", "Give it a Windows path, or remove the line."),
            (
                list(_set_in_files(host, _FOR_UNIX_SCRIPTS)),
                "a Windows host has settings for the Unix MPI scripts, which cannot run there",
                "Remove these lines. Start MPI jobs there with condor_mpirun.cmd, which needs no ssh.",
            ),
        ):
            if settings:
                yield warning(
                    summary,
                    tuple(f"{s.name} = {shortened(s.value or '')}, in {s.place}" for s in settings),
                    Fix(advice, tuple(dict.fromkeys(fixes.remove_line(host, s) for s in settings))),
                    (host.name,),
                )


@rule("config-encoding", Stage.ADVICE)
def config_encoding(pool: Pool, jobs: Sequence[Job]) -> Results:
    """Where the encoding stops HTCondor, config-error names it. UTF-16 without a mark may not."""
    for host in pool.configured_hosts:
        files = [file.path for file in host.files if file.read and "utf-16" in file.faults]
        if files and not any(config.error for config in host.configs.values()):
            yield warning(
                "HTCondor reads nothing from a configuration file that is saved as UTF-16",
                tuple(f"{path} is saved as UTF-16" for path in files),
                Fix("Save it as plain ASCII. Then:", fixes.on_each([host], "condor_reconfig")),
                (host.name,),
            )


@rule("trailing-backslash", Stage.ADVICE, Needs(windows=" ".join(_PATHS)))
def trailing_backslash(pool: Pool, jobs: Sequence[Job]) -> Results:
    for host in pool.configured_hosts:
        # Another host's files cannot be read, but the line that was swallowed shows in the value.
        joined = [s for s in _set_in_files(host, _PATHS) if _SWALLOWED.fullmatch(s.value or "")]
        evidence = [f"{s.name} comes to {shortened(s.value or '')}, in {s.place}" for s in joined]
        evidence += [
            f"A line of {file.path} ends in a backslash, and a setting follows it"
            for file in host.files
            if file.read and "trailing-backslash" in file.faults and file.path not in {s.file for s in joined}
        ]
        if evidence:
            yield warning(
                "a value ends in a backslash, so it swallows the setting on the next line",
                evidence,
                Fix("Remove the backslash. Then:", fixes.on_each([host], "condor_reconfig")),
                (host.name,),
            )
