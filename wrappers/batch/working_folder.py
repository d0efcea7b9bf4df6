"""The job's folder as a node has it: the real one where that is shared, and otherwise a copy."""

import os
import posixpath
import threading
from contextlib import suppress
from typing import Callable, Dict, List, Optional, Sequence

from ..chirp import Chirp
from ..failure import Failure
from ..job import JobContext
from ..tree import walk
from .folder_copy import FolderCopy

_MOST_TOLD = 5


class WorkingFolder:
    """The folder that the script works in. In messages between nodes, a path is its bytes as Latin-1."""

    def __init__(self, job: JobContext, connect: Callable[[], Chirp], tell: Callable[[str], None]) -> None:
        self._job, self._connect, self._tell = job, connect, tell
        # A copy has its whole path below this, so that `..` and HOME lie where the script expects them.
        self.root = os.path.join(job.folder, "root")
        self.places: Dict[str, str] = {}  # the real folder and its copy, if there is one
        self._copy: Optional[FolderCopy] = None
        self._syncing, self._told = threading.Lock(), 0

    def is_shared(self, folder: str, must_write: bool) -> bool:
        """A node may have a folder of its own under that path, or run the job as nobody."""
        seen = os.access(folder, os.R_OK | os.X_OK | (os.W_OK if must_write else 0))
        mark = f"{folder}/.condor_mpirun.{os.urandom(8).hex()}"
        if seen:
            with suppress(OSError), self._connect() as chirp:
                chirp.create(mark, 0o600).close()
                seen = os.path.lexists(mark)
                chirp.unlink(mark)
        return seen

    def copy(self, folder: str, target: str, script: str, busy: Callable[[], None]) -> None:
        copy = FolderCopy(self.root + folder, folder, target, self._connect, script)
        copy.fetch(busy)
        self._copy, self.places[folder] = copy, copy.top

    def close(self) -> None:
        """Before the copy is removed, which a push would take for the script's doing."""
        with self._syncing:
            self._copy = None

    def pull(self, paths: Optional[Sequence[str]]) -> None:
        with self._syncing:
            if self._copy:
                self._copy.pull(paths and [os.fsdecode(path.encode("latin-1")) for path in paths])

    def push(self) -> Optional[List[str]]:
        """The paths that have changed, or None where that is not known."""
        with self._syncing:
            if not self._copy:
                return None
            paths, clashes = self._copy.push(), self._copy.clashes
            for path, name in clashes[self._told : _MOST_TOLD]:
                self._tell(f"another node or job has also written {path}; this one's is {name}")
            self._told = len(clashes)
            return [os.fsencode(path).decode("latin-1") for path in paths]

    def push_last(self) -> None:
        """What cannot be pushed goes into an archive. Raises Failure unless the results are whole."""
        copy, fault = self._copy, ""
        if not copy:
            return
        try:
            self.push()
        except OSError as error:
            fault = f"cannot bring back its results ({error})"
        left = [f"{copy.top}/{path}" for path in copy.unpushed()] if fault and os.path.isdir(copy.top) else []
        beside = (
            f"{self.root}/{path}" for path, _ in walk(self.root, lambda path: self._is_apart(path, copy.top))
        )
        strays = [path for path in beside if not os.path.isdir(path)]
        archive = self._pack([*left, *strays]) if left or strays else None
        if strays:
            self._tell(
                f"files such as {strays[0][len(self.root) :]} lie outside the job's folder; see {archive}"
            )
        if fault:
            raise Failure(f"{fault}; see {archive}" if archive else fault)
        if copy.clashes and self._job.size > 1:
            raise Failure(f"{copy.clashes[0][0]} needs a shared file system, as several nodes write to it")

    def _is_apart(self, path: str, top: str) -> bool:
        """The copy itself, and the caches and settings that libraries leave in HOME."""
        hidden = posixpath.basename(path).startswith(".") and not top.startswith(f"{self.root}/{path}/")
        return hidden or f"{self.root}/{path}" == top

    def _pack(self, paths: List[str]) -> str:
        """HTCondor brings back a file at the top of the sandbox."""
        import tarfile

        name = f"condor_mpirun.results.{self._job.attribute('ClusterId')}.{self._job.node}.tar"
        with tarfile.open(os.path.join(self._job.sandbox, name), "w") as tar:
            for path in paths:
                tar.add(path, os.path.relpath(path, self.root), recursive=False)
        return name
