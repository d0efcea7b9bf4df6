"""One node's results on their way to the submit host.

HTCondor brings back the files at the top of a sandbox, and no folder. All the rest goes by chirp.
"""

import hashlib
import os
import posixpath
import re
import shutil
import stat
from contextlib import suppress
from typing import Dict, Iterable, List, Optional, Set

from .chirp import BLOCK, Chirp, ChirpRefusal
from .failure import Failure
from .job import JobContext
from .messages import Names
from .options import Options
from .sandbox import Sandbox, is_under


class Delivery:
    """The results of this node. In `paths`, that of a folder ends in a slash."""

    def __init__(self, job: JobContext, options: Options, sandbox: Sandbox) -> None:
        self._job, self._sandbox, self._to = job, sandbox, options.output_dir
        self._timeout = options.timeout
        listed = job.attribute("TransferOutput").split(",")
        self._named = [posixpath.normpath(name.strip()) for name in listed] if job.names_output else None
        remaps = job.attribute("TransferOutputRemaps").split(";")
        remapped = {remap.partition("=")[0].strip() for remap in remaps}
        self.paths = [
            path + "/" * stat.S_ISDIR(status.st_mode)
            for path, status in sandbox.changed()
            if not is_under(path, remapped) and (self._named is None or is_under(path, self._named))
        ]
        self._folders: Set[str] = {""}
        self._notes: List[str] = []
        self._remove(sandbox.copies.difference(self.paths))

    def digests(self, paths: Iterable[str]) -> Dict[str, str]:
        return {path: _digest(path) for path in paths}

    def discard(self) -> None:
        self._remove(self.paths)

    def deliver(self, names: Names, folders: Iterable[str], alone: bool = False) -> List[str]:
        """Returns what the user must be told. A node that is `alone` overwrites nothing."""
        if self._named is not None and not self._to:  # HTCondor sends these, and fails on a missing one
            for folder in set(folders).intersection(f"{name}/" for name in self._named):
                with suppress(OSError):
                    os.makedirs(folder)
            waiting = {path: name for path, name in names.items() if name}
        else:
            self._remove(path for path, name in names.items() if not name)
            waiting = {path: names.get(path) or path for path in self.paths if names.get(path, path)}
        why = self._send_all(waiting, alone) if waiting else ""
        if why:
            self._pack(waiting, why)
        return self._notes[:5] + [f"and {len(self._notes) - 5} more such"] * (len(self._notes) > 5)

    def _send_all(self, waiting: Dict[str, str], alone: bool) -> str:
        """Takes each path that is dealt with out of `waiting`. Returns why the first of the others failed."""
        why = ""
        try:
            if self._job.attribute("SUBMIT_Iwd") or self._job.attribute("OutputDestination"):
                raise OSError("the job's output does not go to its own folder")
            with Chirp(self._job.sandbox, self._timeout) as chirp:
                chirp.await_shadow()
                chirp.make_folders(self._to or "")
                for path, name in list(waiting.items()):
                    try:
                        self._send(chirp, path, name, alone)
                        del waiting[path]
                    except ChirpRefusal as refusal:
                        why = why or f"{name}: {refusal}"
        except OSError as error:
            why = why or str(error)
        for path in [path for path, name in waiting.items() if self._is_for_htcondor(path, name)]:
            del waiting[path]
        return why if waiting else ""

    def _is_for_htcondor(self, path: str, name: str) -> bool:
        plain = os.path.isfile(path) and not _link_within(path)
        return plain and not self._to and path == name and not re.search("[/,\n]", path)

    def _send(self, chirp: Chirp, path: str, name: str, alone: bool) -> None:
        target = posixpath.join(self._to or "", name)
        self._make_folder(chirp, posixpath.dirname(name))
        if path.endswith("/"):
            return
        if self._is_for_htcondor(path, name) and not alone and not stat.S_ISLNK(chirp.mode(target)):
            status = os.stat(path)
            if self._sandbox.has_same_second(path, status):
                os.utime(path, (status.st_atime, status.st_mtime + 1))
            return
        if alone and chirp.mode(target):
            target += f".node{self._job.node}"
            self._notes.append(f"{name} was there already, so this node's is {target}")
        link = _link_within(path)
        if link:
            chirp.symlink(link, target)
        elif os.path.isfile(path) and ("/" not in path or not os.path.islink(path)):
            with open(path, "rb") as file, chirp.create(target, os.stat(path).st_mode & 0o777) as copy:
                shutil.copyfileobj(file, copy, BLOCK)
        elif os.path.islink(path):
            self._notes.append(
                f"{path} does not come back: it is a link to {os.readlink(path)}, outside the job"
            )
        self._remove([path])

    def _make_folder(self, chirp: Chirp, folder: str) -> None:
        """No link below the output folder is followed, as it may lead anywhere."""
        if folder not in self._folders:
            self._make_folder(chirp, posixpath.dirname(folder))
            target = posixpath.join(self._to or "", folder)
            if not chirp.mkdir(target) and not stat.S_ISDIR(chirp.mode(target)):
                raise ChirpRefusal(f"{target} is a file or a link on the submit host")
            self._folders.add(folder)

    def _pack(self, waiting: Dict[str, str], why: str) -> None:
        """HTCondor brings back an archive, also once a schedd that was down is back."""
        import tarfile

        if self._named is not None:
            raise Failure(f"cannot bring back {len(waiting)} of its results ({why})")
        archive = f"condor_mpirun.results.{self._job.attribute('ClusterId')}.{self._job.node}.tar"
        with tarfile.open(archive, "w") as tar:
            for path, name in waiting.items():
                if not os.path.islink(path) or _link_within(path):
                    tar.add(path, name, recursive=False)
        self._remove(waiting)
        self._notes.insert(0, f"cannot bring back {len(waiting)} results one by one ({why}); see {archive}")

    def _remove(self, paths: Iterable[str]) -> None:
        """So that HTCondor does not send them."""
        for path in paths if self._named is None else ():
            if "/" not in path:
                with suppress(OSError):
                    os.unlink(path)


def _link_within(path: str) -> Optional[str]:
    """The shortest target for a link that leads to something in the sandbox."""
    if not os.path.islink(path):
        return None
    target, top = os.path.realpath(path), os.path.realpath(os.curdir)
    inside = (target + os.sep).startswith(top + os.sep)
    return os.path.relpath(target, os.path.join(top, os.path.dirname(path))) if inside else None


def _digest(path: str) -> str:
    if os.path.islink(path) and (_link_within(path) or not os.path.isfile(path)):
        return f"link to {_link_within(path)}"
    digest = hashlib.sha256()
    if os.path.isfile(path):
        with open(path, "rb") as file:
            for block in iter(lambda: file.read(BLOCK), b""):
                digest.update(block)
    return digest.hexdigest()
