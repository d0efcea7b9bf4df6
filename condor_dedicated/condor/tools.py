"""Runs the site's own `condor_*` tools, always with a time limit."""

from __future__ import annotations

import logging
import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import TypeVar

from condor_dedicated.util.errors import Problem

_PIECE = 1 << 15  # characters: less than a pipe holds, so that the tool need not wait
_T = TypeVar("_T")


class ToolError(Problem):
    """The error for a tool that is missing, failed or did not answer."""


class ToolMissing(ToolError):
    """The error for a tool that is not on PATH."""


class ToolTimeout(ToolError):
    """The error for a tool that did not answer in time."""


@dataclass(frozen=True)
class ToolOutput:
    """A tool's exit status, and what it printed."""

    status: int
    out: str
    err: str

    @property
    def complaint(self) -> str:
        """What the tool said was wrong, on one line."""
        first_paragraph = (self.err.strip() or self.out.strip()).split("\n\n")[0]
        return " ".join(first_paragraph.split())[:400] or f"exit status {self.status}"

    def query_failed(self, gave_ads: bool) -> bool:
        """Some releases exit 0 after a failure to connect."""
        complains = any(word in self.err.lower() for word in ("error", "failed"))
        return bool(self.status) or (complains and not gave_ads)


@dataclass(frozen=True)
class Tools:
    """The tools, aimed at one pool. `timeout` bounds each call, in seconds."""

    pool: str | None = None
    timeout: float = 10

    @property
    def pool_arguments(self) -> list[str]:
        return ["-pool", self.pool] if self.pool else []

    def schedd_arguments(self, schedd: str | None) -> list[str]:
        """With no name, a tool asks this host's schedd, which needs no collector."""
        return [*self.pool_arguments, "-name", schedd] if schedd else []

    def find(self, tool: str) -> str | None:
        # A user's PATH often lacks sbin, where condor_reconfig and condor_restart live.
        path = shutil.which(tool)
        if path is None and (sibling := shutil.which("condor_config_val")):
            path = shutil.which(tool, path=os.path.join(os.path.dirname(os.path.dirname(sibling)), "sbin"))
        return path

    def attempt(self, tool: str, *arguments: str, env: Mapping[str, str] | None = None) -> ToolOutput:
        """Run a tool whose exit status the caller judges. `env` adds to the environment."""
        return self._start(tool, arguments, env, subprocess.PIPE)

    def stream(
        self, read: Callable[[Iterator[str]], _T], tool: str, *arguments: str
    ) -> tuple[ToolOutput, _T]:
        """As `attempt`, but `read` takes the output in pieces, while the tool is still printing it."""
        source, sink = os.pipe()
        result: Future[_T] = Future()

        def drain() -> None:
            try:
                with open(source, encoding="utf-8", errors="replace") as pipe:
                    result.set_result(read(iter(lambda: pipe.read(_PIECE), "")))
            except Exception as error:
                result.set_exception(error)

        # Left behind after a timeout, as a child of the tool may keep the pipe open.
        threading.Thread(target=drain, daemon=True).start()
        try:
            output = self._start(tool, arguments, None, sink)
        finally:
            os.close(sink)
        if not wait([result], self.timeout).done:
            raise ToolTimeout(f"{tool} gave no answer within {self.timeout:.3g} s")
        return output, result.result()

    def _start(
        self, tool: str, arguments: Sequence[str], env: Mapping[str, str] | None, stdout: int
    ) -> ToolOutput:
        path = self.find(tool)
        if path is None:
            raise ToolMissing(f"{tool} is not on PATH: HTCondor is not installed here, or not set up")
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        logging.getLogger(__name__).info("%s", shlex.join([*variables, tool, *arguments]))
        try:
            done = subprocess.run(
                [path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout,
                env={**os.environ, **(env or {})},
            )
        except subprocess.TimeoutExpired:
            raise ToolTimeout(f"{tool} gave no answer within {self.timeout:.3g} s") from None
        except (OSError, ValueError) as error:
            raise ToolError(f"{tool} could not be started: {error}") from None
        return ToolOutput(done.returncode, done.stdout or "", done.stderr)

    def run(self, tool: str, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """Run a tool that must succeed, and return its output."""
        output = self.attempt(tool, *arguments, env=env)
        if output.status:
            raise ToolError(f"{tool}: {output.complaint}")
        return output.out
