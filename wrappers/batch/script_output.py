"""The script's stdout and stderr, on their way to their files on the submit host."""

import os
import posixpath
import socket
import threading
from contextlib import ExitStack, suppress
from typing import Callable, List, Optional

from ..chirp import BLOCK, Chirp, ChirpFile
from ..failure import Failure
from ..job import JobContext
from ..output import write_all
from ..processes import background


class ScriptOutput:
    """This process's own stdout and stderr, which the script inherits, turned to those files."""

    def __init__(self, job: JobContext, connect: Callable[[], Chirp]) -> None:
        self._job, self._connect = job, connect
        self._own: List[int] = []
        self._copiers: List[threading.Thread] = []
        self._copying = threading.Lock()
        self._trouble: Optional[str] = None

    def open(self, output: str, error: str, append: bool) -> None:
        with self._connect() as chirp:
            for path in {output, error} - {os.devnull}:
                try:
                    chirp.make_folders(posixpath.dirname(path))
                    chirp.open(path, "wca" if append else "wct", 0o666).close()
                except OSError as error_:
                    raise Failure(f"cannot write the script's output to {path}: {error_}") from None
            for attribute, path in (("ChirpBatchOutput", output), ("ChirpBatchError", error)):
                with suppress(OSError):
                    chirp.set(attribute, '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"')))
        self._own = [os.dup(1), os.dup(2)]
        for stream, path in {1: output, 2: error}.items():
            if stream == 2 and error == output:
                os.dup2(1, 2)
                continue
            ours, theirs = os.pipe()
            os.dup2(theirs, stream)
            os.close(theirs)
            self._copiers.append(background(self._copy, ours, path, stream))

    def close(self) -> Optional[str]:
        """Returns what went wrong. A process that has escaped its job may keep a pipe open."""
        for stream, own in enumerate(self._own, 1):
            os.dup2(own, stream)
            os.close(own)
        self._own = []
        for copier in self._copiers:
            for _ in range(3):
                with self._copying:
                    pass
                copier.join(1)
        return self._trouble

    def _copy(self, pipe: int, path: str, stream: int) -> None:
        """The script waits while the submit host does not answer, as it would for a file server."""
        file: Optional[ChirpFile] = None
        spare: Optional[int] = None
        with ExitStack() as connection:
            for block in iter(lambda: os.read(pipe, BLOCK), b""):
                with self._copying:
                    for last_try in (False, True) if spare is None and path != os.devnull else ():
                        try:
                            file = file or connection.enter_context(self._connect()).open(path, "wca", 0o666)
                            file.write(block)
                            break
                        except OSError as error:
                            file = _closed(file)
                            if last_try or isinstance(error, socket.timeout):
                                spare = self._open_spare(path, stream, error)
                                break
                    if spare is not None:
                        write_all(spare, block)
            _closed(file)
        os.close(pipe)

    def _open_spare(self, path: str, stream: int, error: OSError) -> int:
        """HTCondor brings back a file at the top of the sandbox."""
        name = f"condor_mpirun.{self._job.attribute('ClusterId')}.{'out' if stream == 1 else 'err'}"
        self._trouble = f"cannot write to {path} ({error}); the rest of that output is in {name}"
        return os.open(os.path.join(self._job.sandbox, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)


def _closed(file: Optional[ChirpFile]) -> Optional[ChirpFile]:
    with suppress(OSError):
        if file:
            file.close()
    return None
