"""Saving the files of all nodes together on the submit host, and putting them back.

Each node writes an archive. Only when all have does node 0 replace `state`, which says which archives count.
"""

import json
import os
import shutil
import stat
from contextlib import suppress
from typing import Any, Callable, Dict, Iterator, List, Optional, Set

from ..net.chirp import BLOCK, Chirp
from ..node.job import JobContext
from ..node.options import Options
from ..node.output import write_all
from ..shared.interface import CHECKPOINT_FOLDER
from ..shared.tree import Entry, walk
from .archive import extract, store
from .rescue import submit_host
from .sandbox import Sandbox, is_under

_STREAMS = (1, 2)


class Checkpoints:
    """This node's part of the checkpoints. It also gets the files of node 0 that it does not write itself.

    Without a `sandbox` all nodes share one folder, which node 0 alone looks after.
    """

    def __init__(self, job: JobContext, options: Options, sandbox: Optional[Sandbox], copies: str) -> None:
        self._job, self._paths, self._sandbox, self._copies = job, options.checkpoint, sandbox, copies
        self._folder = f"{options.job_folder or job.spool}/{CHECKPOINT_FOLDER}"
        self._state: Dict[str, Any] = {"format": 1, "number": 0, "output": [0, 0]}
        self._chirp, self._top = submit_host(job, options).connect, os.getcwd()
        self._own: Set[str] = set()
        self._idle = bool(job.node and not sandbox)

    @property
    def number(self) -> int:
        return int(self._state["number"])

    def restore(self) -> None:
        """Also prints the output up to that checkpoint again, as HTCondor has emptied the job's files."""
        with self._chirp() as chirp:
            # A Windows submit host removes the old state before the new one takes its name.
            stored = chirp.read(f"{self._folder}/state") or chirp.read(f"{self._folder}/state.new")
            self._state = json.loads(stored or "null") or self._state
            if not self.number or self._idle:
                return
            self._own = set(extract(chirp, self._archive(self.number, self._job.node), os.curdir))
            if not self._job.node:
                self._print_output(chirp)
        self.share(self.number)

    def save(self, number: int) -> int:
        """Returns the number of files."""
        if self._idle:
            return 0
        sandbox = self._sandbox if self._job.node else None
        entries = [entry for entry in self._entries() if not sandbox or sandbox.is_changed(*entry)]
        self._own = {path for path, _ in entries}
        with self._chirp() as chirp:
            chirp.mkdir(self._folder)
            store(chirp, self._archive(number, self._job.node), (path for path, _ in entries))
        return sum(not stat.S_ISDIR(status.st_mode) for _, status in entries)

    def left_out(self) -> List[str]:
        """Some results that are in no checkpoint."""
        changed = self._sandbox.changed() if self._sandbox else ()
        files = (path for path, status in changed if not stat.S_ISDIR(status.st_mode))
        return [path for path in files if not is_under(path, self._paths)][:3]

    def commit(self, number: int) -> None:
        sizes = []
        with self._chirp() as chirp:
            for stream, size in zip(_STREAMS, self._state["output"]):
                with open(f"{self._copies}.{stream}", "a+b") as new:
                    new.seek(0)
                    with chirp.open(f"{self._folder}/output.{stream}", "wc", offset=size) as file:
                        shutil.copyfileobj(new, file, BLOCK)
                    sizes.append(size + new.tell())
                    new.truncate(0)
            self._state.update(number=number, output=sizes)
            chirp.write_private(f"{self._folder}/state.new", json.dumps(self._state).encode())
            chirp.rename(f"{self._folder}/state.new", f"{self._folder}/state")

    def share(self, number: int) -> None:
        """Leave exactly the checkpoint's files under its paths."""
        if self._idle:
            return
        kept = set(self._own)
        if self._job.node and self._sandbox:
            with self._chirp() as chirp:
                for path in extract(chirp, self._archive(number, 0), os.curdir, skip=self._own):
                    self._sandbox.add_copy(path)
                    kept.add(path)
        for path, status in list(self._entries()):
            if path not in kept and not stat.S_ISDIR(status.st_mode):
                os.unlink(path)

    def unpack_last(self, tell: Callable[[str], None]) -> bool:
        """Make the last checkpoint a result, as the files of a run that was cut short may be half written."""
        if not self.number:
            return True
        name = f"checkpoint.{self._job.attribute('ClusterId')}"
        nodes = self._job.size if self._sandbox else 1
        try:
            with self._chirp() as chirp:
                for node in range(nodes):
                    own = os.path.join(self._top, name, f"node{node}")
                    for path in list(extract(chirp, self._archive(self.number, node), own)):
                        ours, merged = os.path.join(own, path), os.path.join(self._top, name, path)
                        if os.path.lexists(ours) and not os.path.lexists(merged):
                            os.renames(ours, merged)
        except OSError as error:
            tell(f"the last complete checkpoint is in {self._folder}, and cannot be unpacked: {error}")
            return False
        tell(f"the last complete checkpoint is in {name}")
        return True

    def remove(self) -> None:
        with suppress(OSError), self._chirp() as chirp:
            chirp.remove_all(self._folder)

    def _print_output(self, chirp: Chirp) -> None:
        for stream, size in zip(_STREAMS, self._state["output"]):
            with chirp.open(f"{self._folder}/output.{stream}", "r") as file:
                for done in range(0, size, BLOCK):
                    write_all(stream, file.read(min(BLOCK, size - done)))

    def _entries(self) -> Iterator[Entry]:
        for path in filter(os.path.lexists, self._paths):
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                yield from ((f"{path}/{below}", its) for below, its in walk(path))

    def _archive(self, number: int, node: int) -> str:
        return f"{self._folder}/{number % 2}.{node}.tar"
