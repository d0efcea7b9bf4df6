"""Runs Slurm's commands on the submit host for a user's jobs, whose nodes have no schedd."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from condor_dedicated.condor.records import JobRecord
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.launcher.shared.requests import ANSWER, ASKED, FORWARDED, TAKEN, Answer, Request
from condor_dedicated.slurm.commands.scripts import python_code
from condor_dedicated.util.files import write_atomically

_MOST_AT_ONCE = 4
_BUSY_FOR = 10  # seconds, after which a command counts as waiting, as `sbatch --wait` does


class Relay:
    """The watcher's side of `launcher.shared.requests`."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def serve(self, jobs: Sequence[JobRecord], seconds: float) -> None:
        folders, deadline = [JobFolder(job.log.parent) for job in jobs], time.monotonic() + seconds
        while (began := time.monotonic()) < deadline:
            for folder in folders:
                with suppress(OSError):
                    for asked in folder.requests.glob(f"*{ASKED}"):
                        self._calls.append(_Call(folder, asked.rename(asked.with_suffix(TAKEN))))
            self._advance()
            time.sleep(min(1, max(0.05, 20 * (time.monotonic() - began))))

    def finish(self) -> None:
        """Answer the requests that have been taken."""
        while self._calls:
            self.serve([], 1)

    def _advance(self) -> None:
        self._calls = [call for call in self._calls if call.goes_on()]
        room = _MOST_AT_ONCE - sum(call.is_busy for call in self._calls)
        for call in [call for call in self._calls if not call.has_started][: max(0, room)]:
            call.start()


class _Call:
    """One request, from when it is taken until it is answered."""

    def __init__(self, folder: JobFolder, taken: Path) -> None:
        self._folder, self._taken = folder, taken
        self._files = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._failure, self._started = "", 0.0

    @property
    def has_started(self) -> bool:
        return bool(self._process or self._failure)

    @property
    def is_busy(self) -> bool:
        return self.has_started and time.monotonic() < self._started + _BUSY_FOR

    def start(self) -> None:
        self._started = time.monotonic()
        try:
            self._process = self._run(Request(**json.loads(self._taken.read_bytes())))
        except (OSError, ValueError, TypeError, LookupError) as error:
            self._failure = f"condor-dedicated: the submit host cannot run it: {error}\n"

    def goes_on(self) -> bool:
        status = self._process.poll() if self._process else None
        with suppress(OSError):  # the job's folder may be gone
            if status is None and not self._failure:
                os.utime(self._taken)
                return True
            with self._files:
                answer = Answer(1, "", self._failure)
                if status is not None:
                    out, err = (os.fsdecode((self._scratch / name).read_bytes()) for name in ("out", "err"))
                    answer = Answer(status if status >= 0 else 128 - status, out, err)
                write_atomically(
                    self._taken.with_suffix(ANSWER), json.dumps(answer._asdict()).encode(), 0o600
                )
        return self._process is not None and status is None

    def _run(self, request: Request) -> subprocess.Popen[bytes]:
        name, words = request.words[0], list(request.words)
        if name not in FORWARDED:
            raise ValueError(f"there is no command {name}")
        self._scratch = scratch = Path(self._files.enter_context(tempfile.TemporaryDirectory()))
        script = os.fsencode(request.script or "")
        (scratch / "in").write_bytes(script)
        if request.script_at and not _holds(Path(request.folder, words[request.script_at]), script):
            (scratch / "script").mkdir()
            copy = (scratch / "in").rename(scratch / "script" / Path(words[request.script_at]).name)
            words[request.script_at] = str(copy)
        with (
            open(os.devnull if request.script_at else scratch / "in", "rb") as stdin,
            open(scratch / "out", "wb") as out,
            open(scratch / "err", "wb") as err,
        ):
            return subprocess.Popen(
                [sys.executable, "-I", "-c", python_code(name), *words[1:]],
                stdin=stdin,
                stdout=out,
                stderr=err,
                cwd=request.folder,
                env=self._environment(request),
                umask=request.umask,
            )

    def _environment(self, request: Request) -> dict[str, str]:
        """What the job was submitted with, what its script has changed, and the way to HTCondor."""
        variables = {**self._folder.stored_variables(), **request.variables}
        variables["PATH"] = os.pathsep.join(
            dict.fromkeys(filter(None, f"{variables.get('PATH') or ''}:{os.environ['PATH']}".split(":")))
        )
        variables["CONDOR_CONFIG"] = os.environ.get("CONDOR_CONFIG")
        return {
            name: value
            for name, value in variables.items()
            if value is not None and not name.upper().startswith("_CONDOR_")
        }


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
    return False
