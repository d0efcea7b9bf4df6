"""Reads a batch script as people save it, and finds its #SBATCH lines."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from typing import BinaryIO

from condor_dedicated.launcher.shared.slurm_options import SBATCH, read_options
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import encoding_of, read_limited
from condor_dedicated.util.text import listing, shortened

MOST_BYTES = 4 << 20  # as in Slurm
# What the submit host must answer, and the programs that are known to call it
_CALLS_SLURM = re.compile(
    r"\b(sbatch|squeue|sacct|scancel|sinfo|snakemake|nextflow|submitit|SLURMCluster"
    r"|scontrol(?!(?: +-\S+){0,3} +show +(?:-\S+ +)?host))\b"
)
_LACKING = re.compile(r"(?m)(?:^|[;&|(`]|\b(?:then|do))[ \t]{0,80}(sstat|seff|sacctmgr|sshare)(?![\w./=-])")
_TYPESET = "[\u2010-\u2015\u2212]"  # dashes that a word processor or a PDF puts for -


@dataclass(frozen=True)
class BatchScript:
    """A script with Unix line ends, and its options in their order."""

    name: str
    content: bytes
    options: tuple[tuple[str, str], ...]
    warnings: tuple[str, ...]
    path: str = ""  # absolute, if it came from a file
    calls_slurm: bool = False


def read_script(name: str, stream: BinaryIO | None = None) -> BatchScript:
    """Without a `stream`, `name` is its path."""
    content = read_limited(name, MOST_BYTES, "a batch script", stream)
    encoding = encoding_of(content)
    text = content.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    text = re.sub(r"\r+\n" if "\n" in text else "\r", "\n", text).lstrip()
    if "\0" in text:
        raise Problem(f"{name} has NUL bytes, so it is no script; for a program, use `run` or --wrap")
    if not text.startswith("#!"):
        first = "is empty" if not text else f"starts with {shortened(text.splitlines()[0], 40)!r}"
        raise Problem(f"{name} {first}, and a batch script starts with #! and its shell, such as #!/bin/bash")
    options: list[tuple[str, str]] = []
    ignored: dict[str, list[int]] = {}
    in_header = True
    for number, line in enumerate(text.split("\n"), 1):
        in_header = in_header and line.strip()[:1] in ("", "#")
        if in_header and line.startswith("#SBATCH"):
            options += _options(line, f"{name}, line {number}")
        elif re.match(r"(?i)\s*#(SBATCH|PBS|BSUB)\s+\S", line):
            why = (
                "it does not start with exactly #SBATCH" if in_header else "it comes after the first command"
            )
            ignored.setdefault(why, []).append(number)
    warnings = [f"line {listing(lines)} of {name} sets nothing, as {why}" for why, lines in ignored.items()]
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    if commands := sorted(set(_LACKING.findall(code))):
        warnings.append(f"{name} calls {listing(commands)}, which a job here does not have")
    path = "" if stream else os.path.abspath(name)
    content, calls_slurm = text.encode("utf-8", "surrogateescape"), bool(_CALLS_SLURM.search(code))
    return BatchScript(name, content, tuple(options), tuple(warnings), path, calls_slurm)


def _options(line: str, where: str) -> list[tuple[str, str]]:
    try:
        lexer = shlex.shlex(line[len("#SBATCH") :][:65536], posix=True)
        lexer.whitespace, lexer.whitespace_split = f"{lexer.whitespace}\xa0", True
        options, rest = read_options(list(lexer), SBATCH)
    except ValueError as error:
        raise Problem(f"{where}: {str(error)[0].lower()}{str(error)[1:]}") from None
    if rest and rest[0].lower() in ("hetjob", "packjob", ":"):
        raise Problem(
            f"{where}: a heterogeneous job cannot run, as HTCondor misplaces nodes of several sizes"
        )
    if rest:
        hint = "; its dash is a typographic one" if re.match(_TYPESET, rest[0]) else ""
        raise Problem(f"{where}: {shortened(rest[0], 40)!r} is no option{hint}")
    if any(re.search("[\u2018\u2019\u201c\u201d]", value[:1]) for _, value in options):
        raise Problem(f"{where}: its quotes are typographic ones; type them again")
    return options
