"""Slurm's commands, as `wrappers --slurm` writes them. Programs poll most of them, so those load no Typer."""

from __future__ import annotations

import gc
import signal
import sys
from importlib import import_module
from typing import NoReturn

from condor_dedicated.launcher.shared.scontrol import SLURM_RELEASE
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import printable


def main(name: str) -> NoReturn:
    words = sys.argv[1:]
    if words[:1] in (["--version"], ["-V"]):
        print(f"slurm {SLURM_RELEASE}")
        sys.exit(0)
    if name == "sbatch":
        _as_ours(name, ["batch", *words])
    if name == "salloc":
        _as_ours(name, ["alloc", *words])
    if name != "srun":  # which becomes alloc, and so runs long and writes to sockets
        gc.disable()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        status = run(name, words)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)


def run(name: str, words: list[str]) -> int:
    """Any command but sbatch and salloc."""
    command = import_module(f"condor_dedicated.slurm.commands.{name}")
    try:
        if name == "srun":
            _as_ours(name, command.allocation_for(words))
        status: int = command.main(words)
        sys.stdout.flush()
    except (Problem, OSError, ValueError) as error:
        print(printable(f"{name}: error: {error}"), file=sys.stderr)
        return 1
    return status


def _as_ours(name: str, words: list[str]) -> NoReturn:
    from condor_dedicated.cli.main import main as condor_dedicated

    sys.argv[1:] = words
    condor_dedicated(called_as=name)
    sys.exit(0)
