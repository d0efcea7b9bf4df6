"""The names of a job's own files."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.util.errors import Problem


@dataclass(frozen=True)
class Layout:
    """Files that go to the nodes are named after the launcher, so that they meet none of the user's.

    `tag` marks the job in the queue. A job that we will not submit has none.
    """

    folder: Path
    tag: str = ""

    @classmethod
    def fresh(cls, parent: Path) -> Layout:
        """A new folder, private to the user: it holds the program's arguments, input and output."""
        tag = uuid.uuid4().hex
        layout = cls(parent / f"condor-dedicated-{tag[:10]}", tag)
        layout.create()
        return layout

    def create(self) -> None:
        try:
            self.folder.mkdir(0o700, exist_ok=not self.tag)
        except OSError as error:
            raise Problem(f"cannot create {self.folder} for the job's files: {error.strerror}") from None

    @property
    def arguments(self) -> Path:
        return self.folder / "condor_mpirun.json"

    @property
    def stdin(self) -> Path:
        return self.folder / "condor_mpirun.stdin"

    @property
    def log(self) -> Path:
        return self.folder / "job.log"

    @property
    def submit_file(self) -> Path:
        return self.folder / "job.sub"

    def stream(self, name: str, node: int) -> Path:
        """`name` is "out" or "err"."""
        return self.folder / f"{name}.{node}"
