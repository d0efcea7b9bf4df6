"""The user's own software on a node: a conda environment, a venv, or a container's folder."""

import glob
import mmap
import os
import re
import shlex
from contextlib import suppress
from typing import Callable

from ..net.chirp import Chirp
from ..node.environment import NodeEnvironment
from ..node.failure import Failure
from ..shared.tree import fingerprint

_PLACEHOLDER = 255  # conda builds under a prefix this long, and pads a shorter one with NULs
_ACTIVATE = """\
export {variable}={prefix} PATH={prefix}/bin:"${{PATH:-/usr/bin:/bin}}"
unset PYTHONHOME
for _mpirun_script in {prefix}/etc/conda/activate.d/*.sh; do
    [ ! -r "$_mpirun_script" ] || . "$_mpirun_script"
done
true
"""


def locate(path: str, env: NodeEnvironment, busy: Callable[[], None], relocate: bool = False) -> str:
    """`path` if this node has it, or else a copy from --archive, whose name is its content's fingerprint."""
    archive = env.options.archive
    if not archive:
        if not os.path.exists(path):
            raise Failure(f"cannot find {path}")
        return os.path.abspath(path)
    with suppress(OSError):
        if os.path.basename(archive) == f"{fingerprint(path)}.tar" and os.access(path, os.R_OK | os.X_OK):
            return path
    from ..files.archive import extract

    copy = os.path.join(env.folder, "software")
    try:
        with Chirp(env.job.sandbox, env.options.timeout) as chirp:
            for name in extract(chirp, archive, copy):
                if relocate:
                    relocate_file(os.path.join(copy, name), os.fsencode(path), os.fsencode(copy))
                busy()
    except OSError as error:
        raise Failure(f"cannot unpack {archive}, the copy of {path}: {error.strerror or error}") from None
    return copy


def activate(env: NodeEnvironment, busy: Callable[[], None]) -> None:
    """Activate the environment of --activate. A program that lies in it gets its path on this node."""
    original = env.options.activate or ""
    prefix = locate(original, env, busy, relocate=True)
    is_conda = os.path.isdir(f"{prefix}/conda-meta")
    if not is_conda and not os.path.isfile(f"{prefix}/pyvenv.cfg"):
        raise Failure(f"{original} is neither a conda environment nor a venv")
    script = _ACTIVATE.format(
        variable="CONDA_PREFIX" if is_conda else "VIRTUAL_ENV", prefix=shlex.quote(prefix)
    )
    env.source(env.write("activate.sh", script))
    if not is_conda:
        _check_python(prefix, original, env)
    program, *arguments = env.options.command
    if program.startswith(original + "/"):
        env.options = env.options._replace(command=[prefix + program[len(original) :], *arguments])


def _check_python(prefix: str, original: str, env: NodeEnvironment) -> None:
    """A venv only links to its Python. Under another version it would find none of its packages."""
    python, wanted = f"{prefix}/bin/python", glob.glob(f"{glob.escape(prefix)}/lib/p*/site-packages")
    code = "import site; print(site.getsitepackages()[0])"
    if not os.path.exists(python) or not os.path.isdir(env.output(python, "-c", code).stdout.strip()):
        version = os.path.basename(os.path.dirname(wanted[0])) if wanted else "its Python"
        where = f"{version} at {os.path.realpath(python)}"
        raise Failure(f"the venv {original} needs {where}; a conda environment brings its own Python")


def relocate_file(path: str, old: bytes, new: bytes) -> None:
    """Put the environment's new place where a file names its old one."""
    named = re.escape(old) + rb"(?![\w.-])"
    if os.path.islink(path):
        target = os.fsencode(os.readlink(path))
        if re.match(named, target):
            os.unlink(path)
            os.symlink(new + target[len(old) :], os.fsencode(path))
        return
    if not os.path.isfile(path) or not os.path.getsize(path) or path.endswith(".pyc"):
        return
    with open(path, "r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            if content.find(old) < 0:
                return
            if content.find(b"\0") >= 0:
                _relocate_strings(content, old, new)
                return
        # The new path may be too long for a #! line, or have a space.
        text = re.sub(rb"\A#!" + named + rb"/bin/(\S+)(?=\n)", rb"#!/usr/bin/env \1", file.read())
        file.seek(0)
        file.write(re.sub(named, lambda _: new, text))
        file.truncate()


def _relocate_strings(content: mmap.mmap, old: bytes, new: bytes) -> None:
    """Only in C strings that conda has padded, as nothing in a binary file may move."""
    start = content.find(old)
    while start >= 0:
        end = content.find(b"\0", start)
        if end < 0:
            return
        string = content[start:end]
        room = string.count(old) * (_PLACEHOLDER - len(old))
        if len(new) <= _PLACEHOLDER and content[end : end + room] == bytes(max(room, 0)):
            content[start : end + room] = string.replace(old, new).ljust(len(string) + room, b"\0")
            end += room
        start = content.find(old, end)
