"""The results of a program that runs in its node's sandbox, as under `run` and the launchers."""

import os
import posixpath
import re
import shutil
import stat
from contextlib import suppress
from typing import Callable, Container, Dict, Iterable, Iterator, List, Set

from ..net.messages import Delivered, Names
from ..node.job import JobContext
from ..node.options import Options
from ..shared.interface import DRAFT
from ..shared.tree import Entry
from .copy import Copy, Version, stamp
from .exchange import Changes, Exchange
from .rescue import pack, push_last, submit_host

_OF_HTCONDOR = re.compile(
    r"\.(job|machine|update|execution_overlay)\.ad|\.chirp\.config|_condor_std(out|err)|\.(condor|docker)_.*"
    r"|lost\+found"
)
# The folders that libraries make in HOME.
CACHES = re.compile(r"\.(cache|config|local|conda|nv|triton|apptainer|singularity|openmpi|pmix|prte)")


class Sandbox:
    """The current folder, with a record of what it held before the ranks started. Paths are relative."""

    def __init__(self, job: JobContext, options: Options, home: str, busy: Callable[[], None]) -> None:
        self._job, self._to, self._is_home = job, options.output_dir, same_file(home, os.curdir)
        self._own = {name for name in ("tmp", "var/tmp") if same_file(name, f"/{name}")}
        self._own.update(job.attribute(stream) for stream in ("Out", "Err"))
        target = (self._to or ".").replace("\\", "/") if job.is_from_windows else self._to or "."
        self._files = Copy(os.getcwd(), {"": posixpath.normpath(target)}, self._is_skipped)
        self._files.take_as_given(busy)
        self._exchange = Exchange(self._files, submit_host(job, options))
        self._copies: Set[str] = set()
        self._results: Dict[str, os.stat_result] = {}
        listed = job.attribute("TransferOutput").split(",")
        self._named = [posixpath.normpath(name.strip()) for name in listed] if job.names_output else None

    def changed(self) -> Iterator[Entry]:
        """The changed files and the new folders, each folder before its content."""
        return ((path, status) for path, status in self._files.entries() if self.is_changed(path, status))

    def is_changed(self, path: str, status: os.stat_result) -> bool:
        """An input that has only got another mode, or one more link, is no result."""
        given = self._files.given.get(path)
        if not given or not self._files.is_changed(path, status):
            return not given
        return given.stamp[1:3] != stamp(status)[1:3] or given.digest != self._files.digest(path)

    def add_copy(self, path: str) -> None:
        """Record a copy of another node's result. It is a result of this node only if it changes here."""
        given = self._files.given.get(path, Version((), ""))
        self._files.given[path] = given._replace(stamp=stamp(os.lstat(path)))
        self._copies.add(path)

    def find_results(self, discard: bool) -> List[str]:
        """The paths of this node's results. A folder's ends in a slash."""
        remaps = self._job.attribute("TransferOutputRemaps").split(";")
        remapped = {remap.partition("=")[0].strip() for remap in remaps}
        self._results = {
            path: self._followed(path, status)
            for path, status in list(self.changed())
            if not is_under(path, remapped) and (self._named is None or is_under(path, self._named))
        }
        self._withhold(self._copies.difference(self._results))
        if discard:
            self._withhold(self._results)
            self._results = {}
        return [f"{path}/" if stat.S_ISDIR(it.st_mode) else path for path, it in self._results.items()]

    def digests(self, paths: Iterable[str]) -> Dict[str, str]:
        return {path: self._files.digest(path) for path in paths}

    def deliver(self, names: Names, folders: Iterable[str], suffix: str = "") -> Delivered:
        """`suffix` is for a name that turns out to be taken."""
        job, exchange, results = self._job, self._exchange, self._results
        waiting = {path: status for path, status in results.items() if names.get(path, path)}
        if self._named is not None and not self._to:  # HTCondor sends these, and fails on a missing one
            for folder in set(folders).intersection(f"{name}/" for name in self._named):
                with suppress(OSError):
                    os.makedirs(folder)
            waiting = {path: status for path, status in waiting.items() if path in names}
        streams = (posixpath.basename(job.attribute(f"Original{stream}")) for stream in ("Out", "Err"))
        for name in waiting.keys() & streams if not self._to else ():  # HTCondor writes those last
            names.setdefault(name, f"{name}.file")
            exchange.notes.append(f"the program's own {name} comes back as {names[name]}")
        self._files.names.update({path: posixpath.basename(name) for path, name in names.items() if name})
        exchange.suffix, fault = suffix, ""

        def unsent() -> Changes:
            return {path: status for path, status in waiting.items() if self._files.is_changed(path, status)}

        if self._has_own_folder():
            fault = push_last(job, exchange, unsent, lambda: exchange.push(waiting))
        else:
            results = self._leave_to_htcondor(waiting)
        self._withhold(results)
        return Delivered(exchange.notes, {}, fault)

    def _has_own_folder(self) -> bool:
        """False for a job that is spooled or has an output_destination: HTCondor must send its results."""
        return not (self._job.attribute("SUBMIT_Iwd") or self._job.attribute("OutputDestination"))

    def _leave_to_htcondor(self, waiting: Changes) -> Dict[str, os.stat_result]:
        """HTCondor sends plain files at the top, so pack the rest. Returns the results to withhold."""
        at_top = (path for path in waiting if not re.search("[/,\n]", path) and path not in self._files.names)
        plain = {path for path in at_top if stat.S_ISREG(waiting[path].st_mode) and not self._to}
        if len(plain) < len(waiting):
            archive = pack(self._job, self._files, (path for path in waiting if path not in plain))
            self._exchange.notes.append(
                f"HTCondor brings back only files at the top; for the rest see {archive}"
            )
        return {path: status for path, status in self._results.items() if path not in plain}

    def _followed(self, path: str, status: os.stat_result) -> os.stat_result:
        """A link at the top brings an outside file along. Any other leaves its target on the node."""
        if stat.S_ISLNK(status.st_mode) and not is_under(os.path.realpath(path), [self._files.top]):
            if "/" not in path and os.path.isfile(path):
                os.replace(shutil.copy2(path, f"{DRAFT}link"), path)
                return os.lstat(path)
            where = f"{os.readlink(path)}, outside the job"
            self._exchange.notes.append(f"{path} comes back as a link, without what it leads to: {where}")
        return status

    def _withhold(self, paths: Iterable[str]) -> None:
        """Remove these from the sandbox's top, as HTCondor would write each over whatever has its name.

        They stay for a script that has called the launcher, as it may go on with them.
        """
        if self._named is not None or self._job.call:
            return
        for path in paths:
            if "/" not in path:
                with suppress(OSError):
                    if os.name == "nt":
                        os.chmod(path, stat.S_IWRITE)
                    os.unlink(path)

    def _is_skipped(self, path: str) -> bool:
        is_cache = self._is_home and CACHES.fullmatch(path) and os.path.isdir(path)
        is_own = "/" not in path and (_OF_HTCONDOR.fullmatch(path) or path.startswith(DRAFT))
        return path in self._own or bool(is_cache or is_own)


def same_file(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False


def is_under(path: str, names: Container[str]) -> bool:
    """Whether it is one of them, or lies in one."""
    while path and path not in names:
        path = path.rpartition("/")[0]
    return bool(path)
