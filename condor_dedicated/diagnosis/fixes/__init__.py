"""Commands for the user to type, with the target host's own paths and quoting."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from condor_dedicated.condor.config import Setting, split_paths
from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.condor.config.locations import USUAL_FOLDER
from condor_dedicated.condor.names import BATCH
from condor_dedicated.diagnosis.matching.autocluster import AutoCluster
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity, Claim
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.results import Command, Fix
from condor_dedicated.snapshot.model import HostConfig
from condor_dedicated.util.platform import Platform

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\-][\w@.:/\\-]*")

_FLAGS = {
    "nodes": ("-N {}", "-N {}"),
    "cpus": ("-c {}", "--ntasks-per-node times --cpus-per-task at {}"),
    "memory": ("--memory {}M", "--mem={}M"),
    "disk": ("--disk {}K", "--tmp={}K"),
    "gpus": ("--gpus {}", "--gpus-per-node={}"),
}


def _quote_for_cmd(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # A doubled quote keeps cmd inside the quoted stretch, where only % is still special.
    quoted = '"' + re.sub(r'(\\+)("|$)', r"\1\1\2", word).replace('"', '""') + '"'
    # Only a caret tames that, and only outside quotes, so then the quotes are hidden from cmd too.
    return re.sub(r'["%^&|<>()]', r"^\g<0>", quoted) if "%" in word else quoted


def command(host: Host, *words: object) -> Command:
    quoted = _quote_for_cmd if host.windows else shlex.quote
    return Command(host.name, " ".join(quoted(str(word)) for word in words))


def on_each(hosts: Iterable[Host], *words: object) -> tuple[Command, ...]:
    return tuple(command(host, *words) for host in hosts)


def init(host: Host, schedd: str | None, *flags: str) -> Command:
    """Runs init, and keeps what an earlier init chose."""
    earlier = "--role" in flags or host.has_fragment
    kept = ["--amend"] if earlier or any(path_on(host, f.path).name == FILE_NAME for f in host.files) else []
    scheduler = ["--scheduler", schedd] if schedd else []
    return command(host, "condor-dedicated", "init", *scheduler, *kept, *flags, "--reconfig")


def on_job(pool: Pool, job: Job, tool: str, *words: object, proc: int | None = None) -> tuple[Command, ...]:
    """Acts on a queued job, as its owner: under token security not even root may. None for a submit file."""
    if job.cluster is None:
        return ()
    which = job.cluster if proc is None or len(job.procs) == 1 else f"{job.cluster}.{proc}"
    return (replace(command(pool.submit_host(job.schedd), tool, which, *words), user=job.owner),)


def edit_job(pool: Pool, job: Job, proc: int | None = None, **attributes: object) -> tuple[Command, ...]:
    """None for the shape of a job of `run` or `batch`: its launcher has been told the old one."""
    if job.is_ours and any(name == "MaxHosts" or name.startswith("Request") for name in attributes):
        return ()
    if job.is_gated(pool.snapshot.taken):  # MaxHosts is the planner's, and follows MinHosts
        attributes.pop("MaxHosts", None)
    return on_job(
        pool, job, "condor_qedit", *(word for pair in attributes.items() for word in pair), proc=proc
    )


def edit_shape(fit: Fit, shape: AutoCluster, **attributes: object) -> tuple[Command, ...]:
    """Edits each proc of that shape."""
    return sum((edit_job(fit.pool, fit.job, proc, **attributes) for proc in fit.procs[shape]), ())


def asking_for(job: Job, resource: str, size: int) -> str:
    """How the job's owner asks for so many "nodes", or for so much of a resource for each node."""
    if not job.is_ours:
        return f"machine_count = {size}" if resource == "nodes" else f"request_{resource} = {size}"
    of_run, of_batch = _FLAGS.get(resource, (f"--submit-line request_{resource}={{}}",) * 2)
    return (of_batch if job.ad.boolean(BATCH) else of_run).format(size)


def give_back(capacity: Capacity, claims: Iterable[Claim]) -> tuple[Command, ...]:
    """Ends idle claims, on the hosts that run no job: 23.9 can vacate a host, but not a single slot.

    The command looks again when it is typed, as a job may have started since.
    """
    idle = {claim.name for claim in capacity.idle}
    commands = []
    for host in map(capacity.pool.host, hosts_of(claim.slot for claim in claims)):
        if not host.windows and all(ad.string("Name") in idle for slot in host.slots for ad in slot.claims):
            look = command(
                host, "condor_status", "-direct", host.name, "-const", 'Activity != "Idle"', "-af", "Name"
            )
            commands.append(Command(host.name, f'busy=$({look.run}) && [ -z "$busy" ] && condor_vacate'))
    return tuple(commands)


def undrain(pool: Pool, hosts: Iterable[str]) -> tuple[Command, ...]:
    manager = pool.central_manager or pool.submit_host(pool.schedd)
    return (command(manager, "condor-dedicated", "drain", *sorted(hosts), "--cancel"),)


def path_on(host: Host, path: str) -> PurePath:
    return PureWindowsPath(path) if host.windows else PurePosixPath(path)


def config_folder(host: Host) -> PurePath:
    usual = USUAL_FOLDER[Platform.WINDOWS if host.windows else Platform.UNIX]
    return path_on(host, (split_paths(host.value("LOCAL_CONFIG_DIR")) or [usual])[-1])


def _add_line(host: Host, file: str, line: str) -> Command:
    path = config_folder(host) / file
    if host.windows:  # the installer does not create the folder
        plain = re.sub(r'["%^&|<>]', r"^\g<0>", line)
        return Command(host.name, f'mkdir "{path.parent}" 2>nul & echo {plain}>> "{path}"')
    return Command(host.name, f"(umask 022; echo {shlex.quote(line)} >> {shlex.quote(str(path))})")


def add_daemon(host: Host, daemon: str) -> Command:
    return _add_line(host, f"85-{daemon.lower()}.config", f"DAEMON_LIST = $(DAEMON_LIST) {daemon}")


def configure(host: Host, subject: str, line: str) -> tuple[Command, ...]:
    """Adds a setting, in a file that is read late."""
    return _add_line(host, f"99-{subject}.config", line), command(host, "condor_reconfig")


def reset(pool: Pool, config: HostConfig | None, name: str) -> tuple[Command, ...]:
    """Takes a setting out, where it is a line in a file of the site's own."""
    setting = config.settings.get(name) if config else None
    if not (config and setting and setting.file) or setting.file.startswith("<"):
        return ()
    host = pool.host(config.host)
    ours = path_on(host, setting.file).name == FILE_NAME
    return () if ours else (remove_line(host, setting), command(host, "condor_reconfig"))


def outranks_fragment(host: Host, setting: Setting) -> bool:
    """Whether `setting` would still win after init had written its fragment."""
    if setting.file is None or setting.file.startswith("<"):
        return False
    path = path_on(host, setting.file)
    if "." in setting.name:
        return True
    if path.parent == config_folder(host):
        return path.name > FILE_NAME
    return path.name.lower() != "condor_config" and path.parent.name.lower() != "config.d"


def move_before_fragment(host: Host, setting: Setting, schedd: str | None) -> Fix:
    """For a `setting` that outranks the fragment, which can then wrap it."""
    path, folder = path_on(host, setting.file or ""), config_folder(host)
    line = f"the line use {setting.template}" if setting.template else setting.name
    if "." in setting.name:
        advice = f"Drop the prefix from {setting.name} in {path}, and move it into 50-site.config. Then:"
    elif path.parent != folder or not (number := re.match(r"\d+", path.name)):
        advice = f"Move {line} out of {path}, where it overrides init, into 50-site.config. Then:"
    else:
        earlier = folder / f"79{path.name[number.end() :]}"
        move = (
            command(host, "ren", path, earlier.name)
            if host.windows
            else command(host, "mv", "-n", path, earlier)
        )
        advice = (
            f"Rename {path.name}, so that HTCondor reads it before init's file, or move just {line} into an "
            "earlier one. After the renaming, the files that came between override its other settings."
        )
        return Fix(advice, (move, init(host, schedd)))
    return Fix(advice, (init(host, schedd),))


def remove_line(host: Host, setting: Setting) -> Command:
    """Turns a one-line setting into a comment. Windows has no tool for that, so it opens the file."""
    if host.windows:
        return command(host, "notepad", setting.file)
    name = setting.name.replace(".", "[.]")
    return command(host, "sed", "-i", f"s/^[[:space:]]*{name}[[:space:]]*=/# &/I", setting.file)
