"""Has the submit host run one of Slurm's commands, as a node has no schedd."""

import json
import math
import os
import sys
import time
from contextlib import suppress
from typing import Dict, List, Optional, Tuple

from ..net.chirp import Chirp
from ..net.link import Link
from ..net.messages import SyncFolder
from ..node.failure import Failure
from ..node.job import JobContext
from ..node.output import write_all
from ..node.processes import polling
from ..shared.description import relocated
from ..shared.requests import ANSWER, ASKED, TAKEN, Answer, Request
from ..shared.slurm_options import SBATCH, read_options
from .step import Forwarding, StepSettings

_PATIENCE = 120  # seconds without a sign of the watcher
_MOST_SCRIPT_BYTES = 4 << 20


def forward(words: List[str], settings: StepSettings, environment: Dict[str, str]) -> int:
    """The command sees the script's new files, and the script then sees other jobs' results."""
    job, forwarding = JobContext(settings.variables), settings.forwarding
    if not forwarding.folder:
        raise Failure(f"a job has {words[0]} only if sbatch submitted it, or its script names {words[0]}")
    request = _request(words, forwarding, settings.variables, environment)
    Link.to(settings.contact).ask(SyncFolder(job.node, pull=False))
    answer = _ask(job, f"{forwarding.folder}/{os.urandom(8).hex()}", request)
    Link.to(settings.contact).ask(SyncFolder(job.node, pull=True))
    for stream, text in ((2, answer.err), (1, answer.out)):
        write_all(stream, os.fsencode(relocated(text, forwarding.places)))
    return answer.status


def _request(
    words: List[str], forwarding: Forwarding, first: Dict[str, str], environment: Dict[str, str]
) -> Request:
    originals = {copy: real for real, copy in forwarding.places.items()}
    variables: Dict[str, Optional[str]] = {name: None for name in first if name not in environment}
    for name, value in environment.items():
        if first.get(name) != value:
            variables[name] = relocated(value, originals)
    script = at = None
    if words[0] == "sbatch":
        words = [words[0], *forwarding.options, *words[1:]]
        script, at = _script(words, 1 + len(forwarding.options))
    return Request(
        [relocated(word, originals) for word in words],
        relocated(os.getcwd(), originals),
        variables,
        os.umask(0o077),
        script and relocated(script, originals),
        at,
    )


def _script(words: List[str], first: int) -> Tuple[Optional[str], Optional[int]]:
    """Its text, and the word that names it. It may lie in a folder of the node's own."""
    options, rest = read_options(words[first:], SBATCH)
    if dict(options).keys() & {"wrap", "help", "usage", "version"}:
        return None, None
    if rest[:1] in ([], ["-"]):
        return os.fsdecode(sys.stdin.buffer.read(_MOST_SCRIPT_BYTES + 1)), None
    with open(rest[0], "rb") as file:
        return os.fsdecode(file.read(_MOST_SCRIPT_BYTES + 1)), len(words) - len(rest)


def _ask(job: JobContext, name: str, request: Request) -> Answer:
    with Chirp(job.sandbox) as chirp:
        chirp.write_private(name, json.dumps(request._asdict()).encode())
        chirp.rename(name, name + ASKED)
    last_sign, heard = None, time.monotonic()
    for _ in polling(math.inf, 0.05, 1.1, 2):
        with suppress(OSError), Chirp(job.sandbox) as chirp:  # a schedd that restarts keeps its jobs
            if chirp.mode(name + ANSWER):
                with chirp.open(name + ANSWER, "r") as file:
                    answer = Answer(**json.loads(file.read()))
                for ending in (ANSWER, TAKEN):
                    with suppress(OSError):
                        chirp.unlink(name + ending)
                return answer
            sign = chirp.status(name + TAKEN)
            if sign != last_sign:
                last_sign, heard = sign, time.monotonic()
        if time.monotonic() > heard + _PATIENCE:
            break
    with suppress(OSError), Chirp(job.sandbox) as chirp:
        chirp.unlink(name + ASKED)
        raise Failure("it was not run: `condor-dedicated dependencies` does not run on the submit host")
    raise Failure("the submit host has stopped answering, and may or may not have run it")
