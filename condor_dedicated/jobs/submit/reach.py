"""The folders of the submit host that a job's shadow may read and write.

Through chirp a job acts there as its owner, and so can any job that shares its account on a node.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

# The shadow follows a link before it judges a rename or a removal, and a venv has links to these.
_SYSTEM = ("/usr/", "/etc/alternatives/")
# With such a line, HTCondor itself opens files of which we know nothing.
_OPENS_FILES = re.compile(
    r"(?i)[^=]*(LimitDirectoryAccess|proxy|token|oauth|file|image|transfer|output|path)"
)
_MOST_FILES = 50  # after which their folders stand for them


def reach(spec: JobSpec, folders: Iterable[str | Path], inputs: Iterable[str | Path]) -> str:
    """LimitDirectoryAccess for a job that also writes to `folders` and reads `inputs`. Empty for no limit."""
    if THIS_PLATFORM is Platform.WINDOWS or any(map(_OPENS_FILES.match, spec.resources.submit_lines)):
        return ""
    written = [*folders, *filter(None, [spec.files.output_dir]), *spec.files.reaches]
    read = [*spec.files.inputs, *inputs, *filter(None, [spec.program.archive])]
    paths = {os.path.realpath(one) for path in read if "://" not in str(path) for one in _with_links(path)}
    paths = set(map(os.path.dirname, paths)) if len(paths) > _MOST_FILES else paths
    prefixes: list[str] = []
    for prefix in sorted({*_SYSTEM, *map(_prefix, [*paths, *map(_nearest, written)])}):
        if not prefixes or not prefix.startswith(prefixes[-1]):
            prefixes.append(prefix)
    return ",".join(prefix if prefix.endswith("/") else f"{prefix}*" for prefix in prefixes)


def _with_links(path: str | Path) -> Iterator[str]:
    """HTCondor sends the files that the links in a folder lead to."""
    yield os.fspath(path)
    for folder, _, names in os.walk(path):
        yield from filter(os.path.islink, (os.path.join(folder, name) for name in names))


def _nearest(path: str | Path) -> str:
    """A folder can be made only by a job that may write to the one above it."""
    real = os.path.realpath(path)
    return real if os.path.exists(real) else _nearest(os.path.dirname(real))


def _prefix(path: str) -> str:
    """Up to the first character that HTCondor's list, or a submit file, would not keep as text."""
    whole = os.path.join(path, "") if os.path.isdir(path) else path
    return re.split(r'[,*$#"\\\x00-\x1f\ud800-\udfff]', whole)[0]
