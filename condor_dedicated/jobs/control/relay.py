"""Copies a job's output from the files that HTCondor writes to the user's own streams."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from condor_dedicated.classads.ad import Ad

_BLOCK = 2**16


class ResumedStream:
    """A stream for a job that resumes from checkpoints. A line that an earlier try has shown is left out.

    Each try first prints the output up to its checkpoint again, and may then repeat what followed that.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._line = stream, b""
        self._shown = tempfile.TemporaryFile()  # noqa: SIM115
        self._replaying = False
        self._later: Counter[int] = Counter()  # the hashes of what was shown beyond this try's checkpoint

    def restart(self) -> None:
        self._shown.seek(0)
        self._replaying, self._line = True, b""

    def write(self, content: bytes) -> None:
        *lines, self._line = (self._line + content).split(b"\n")
        for line in lines:
            self._show(line + b"\n")
        if len(self._line) > _BLOCK:
            self.end()

    def flush(self) -> None:
        self._stream.flush()

    def end(self) -> None:
        """Show the last line, though it has no end."""
        line, self._line = self._line, b""
        if line:
            self._show(line)
        self.flush()

    def _show(self, line: bytes) -> None:
        if self._replaying:
            start = self._shown.tell()
            if self._shown.read(len(line)) == line:
                return
            self._shown.seek(start)
            self._later.update(map(hash, self._shown))
            self._shown.truncate(self._shown.seek(start))
            self._replaying = False
        self._shown.write(line)
        if self._later[hash(line)]:
            self._later[hash(line)] -= 1
        else:
            self._stream.write(line)


class OutputRelay:
    """A copier of a job's output. Node 0's has every rank's, and is copied as it comes; the rest follow."""

    def __init__(
        self, folder: Path, out: BinaryIO, err: BinaryIO, streamed: bool = True, resumes: bool = False
    ) -> None:
        self._folder, self._streams, self._streamed = folder, {"out": out, "err": err}, streamed
        self._resumed = {name: ResumedStream(stream) for name, stream in self._streams.items() if resumes}
        self._offsets: dict[int, dict[str, int]] = {}

    def start(self, node: int) -> None:
        """HTCondor empties a node's files whenever the node starts. Until then they are of an earlier try."""
        self._offsets[node] = dict.fromkeys(self._streams, 0)
        for stream in () if node else self._resumed.values():
            stream.restart()

    @property
    def awaits_ad(self) -> bool:
        """Whether the job's ad has yet to say where its output goes."""
        return False

    def see(self, ad: Ad) -> None:
        """Take note of the job's ad."""

    def poll(self) -> None:
        if self._streamed and 0 in self._offsets:
            self._copy(0)

    def finish(self) -> None:
        for node in sorted(self._offsets):
            self._copy(node)
            for stream in self._resumed.values():
                stream.end()
        self._offsets.clear()

    def _copy(self, node: int) -> None:
        offsets = self._offsets[node]
        for name, plain in self._streams.items():
            stream = plain if node else self._resumed.get(name, plain)
            with suppress(FileNotFoundError), (self._folder / f"{name}.{node}").open("rb") as file:
                file.seek(offsets[name])
                shutil.copyfileobj(file, stream)
                offsets[name] = file.tell()
                stream.flush()


class GrowingFiles:
    """The files that batch scripts write, each copied once however many tasks or streams share it.

    With `by_line`, a line is held back until it is whole, as several tasks write at once.
    """

    def __init__(self, by_line: bool = False) -> None:
        self._by_line, self._offsets = by_line, Counter[Path]()
        self.unreadable: dict[Path, str] = {}

    def copy(self, path: Path, stream: BinaryIO, to_the_end: bool) -> None:
        try:
            if not stat.S_ISREG(path.stat().st_mode):  # such as /dev/null
                return
            file = path.open("rb")
        except OSError as error:
            self.unreadable[path] = error.strerror or str(error)
            return
        self.unreadable.pop(path, None)
        with file:
            if file.seek(0, os.SEEK_END) < self._offsets[path]:  # another try has emptied it
                self._offsets[path] = 0
            file.seek(self._offsets[path])
            while block := file.read(_BLOCK):
                if self._by_line and not to_the_end and (len(block) < _BLOCK or b"\n" in block):
                    block = block[: block.rfind(b"\n") + 1]
                if not block:
                    break
                stream.write(block)
                self._offsets[path] = file.seek(self._offsets[path] + len(block))
            stream.flush()


class BatchRelay(OutputRelay):
    """A copier of a batch job's output: the launcher's own, and the files that the job's ad names."""

    def __init__(self, folder: Path, out: BinaryIO, err: BinaryIO, iwd: Path, files: GrowingFiles) -> None:
        super().__init__(folder, out, err)
        self._iwd, self._files = iwd, files
        self._paths: dict[Path, BinaryIO] = {}

    @property
    def awaits_ad(self) -> bool:
        return bool(self._offsets and not self._paths)

    def see(self, ad: Ad) -> None:
        for attribute, name in (("ChirpBatchOutput", "out"), ("ChirpBatchError", "err")):
            if path := ad.string(attribute):
                self._paths.setdefault(self._iwd / path, self._streams[name])

    def poll(self) -> None:
        for path, stream in self._paths.items():
            self._files.copy(path, stream, to_the_end=False)
        super().poll()

    def finish(self) -> None:
        for path, stream in self._paths.items():
            self._files.copy(path, stream, to_the_end=True)
        super().finish()
