"""Turns a file's bytes into text, and writes files so that a reader never sees a part of one."""

from __future__ import annotations

import json
import os
import stat
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from condor_dedicated.util.errors import Problem

_T = TypeVar("_T")


def encoding_of(content: bytes | bytearray) -> str:
    """`utf-8` for plain text, and otherwise what it was saved as: `utf-8-sig`, `utf-16` and so on."""
    return json.detect_encoding(content)


def decode(content: bytes | bytearray) -> str:
    """The text of a file as people save it, without its byte-order mark. Line ends stay as they are."""
    return content.decode(encoding_of(content), "replace")


@contextmanager
def as_problem(what: str) -> Iterator[None]:
    """Turn an OSError into a Problem that says `what`, and then the system's reason."""
    try:
        yield
    except OSError as error:
        raise Problem(f"{what}: {error.strerror}") from None


def read_limited(path: str, most: int, kind: str, stream: BinaryIO | None = None) -> bytes:
    """A user's file, or the `stream` that stands for it. `most` bytes are the limit for this `kind`."""
    with as_problem(f"cannot read {path}"), nullcontext(stream) if stream else open(path, "rb") as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise Problem(f"{path} is larger than {most >> 20} MiB, which is the limit for {kind}")
    return content


def gathered(items: Iterable[_T], seconds: float) -> list[_T]:
    """What a generator yields in that time. It is left behind if it blocks, as on a dead file server."""
    found: list[_T] = []
    late = threading.Event()

    def take() -> None:
        with suppress(OSError):
            for item in items:
                found.append(item)
                if late.is_set():
                    break

    thread = threading.Thread(target=take, daemon=True)
    thread.start()
    thread.join(seconds)
    late.set()
    return found.copy()


def save_text(path: str, text: str) -> None:
    """Save a command's output, through any link."""
    with as_problem(f"cannot write {path}"):
        if os.path.exists(path) and not os.path.isfile(path):  # /dev/null and pipes must stay what they are
            with open(path, "wb") as stream:
                stream.write(text.encode())
        else:
            write_atomically(Path(os.path.realpath(path)), text.encode())


def write_atomically(path: Path, content: bytes, mode: int | None = None, drafts: Path | None = None) -> None:
    """Replace the name `path`, and not what a link there points to. Raises OSError.

    `mode` defaults to that of the old file. `drafts` is the folder for the unfinished file: `path`'s own.
    """
    draft = (drafts or path.parent) / f".{uuid.uuid4().hex}.part"
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    try:
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        rename(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def rename(source: Path, target: Path) -> None:
    """os.replace, tried for 2 s: Windows refuses it while another program has the target open."""
    for _ in range(20):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.1)
    return os.replace(source, target)


def shipped(folder: str) -> Path:
    """A folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
