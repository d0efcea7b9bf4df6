"""Finds the files that `--from` names, and gives their text."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple

from condor_dedicated.snapshot.model import Gap
from condor_dedicated.snapshot.saved.mail import unquoted
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem, decode

MOST_BYTES = 1 << 30
_MOST_HELD = 1 << 26
MOST_FILES = 20_000
STDIN = "standard input"


class InputFile(NamedTuple):
    """The text of one file, or of standard input."""

    name: str
    text: str


def sources(paths: Sequence[str]) -> Iterator[InputFile | Gap]:
    """A path that cannot be read is a Problem. Something unreadable inside a folder is only a Gap."""
    for path in dict.fromkeys(paths):
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise Problem("--from - reads a pipe or a redirected file, and there is none")
            yield InputFile(STDIN, _text(sys.stdin.buffer, STDIN))
            continue
        with as_problem(f"cannot read {path}"):
            yield from _folder(path) if os.path.isdir(path) else [_file(path)]


def _folder(path: str) -> Iterator[InputFile | Gap]:
    names = sorted(os.listdir(path))
    if len(names) > MOST_FILES:
        raise Problem(f"{path} holds more than {MOST_FILES} files, which is the limit")
    for name in names:
        inside = os.path.join(path, name)
        try:
            if os.path.isfile(inside):
                yield _file(inside)
            else:
                what = "a folder; name it with --from to read it" if os.path.isdir(inside) else "not a file"
                yield Gap(name, f"skipped: {what}")
        except OSError as error:
            yield Gap(name, f"skipped: {error.strerror}")


def _file(path: str) -> InputFile:
    with open(path, "rb") as file:
        return InputFile(os.path.basename(path), _text(file, path))


def _content(stream: BinaryIO, name: str) -> bytes:
    """A pipe's size shows only at its end. Until then, what is large stays out of memory."""
    with suppress(io.UnsupportedOperation):
        if stream.seekable() and (size := os.fstat(stream.fileno()).st_size):
            _check_size(size, name)
            return stream.read(size)
    with SpooledTemporaryFile(_MOST_HELD) as spool:
        while chunk := stream.read(1 << 20):
            _check_size(spool.tell() + len(chunk), name)
            with as_problem(f"cannot keep {name} in a temporary file"):
                spool.write(chunk)
        spool.seek(0)
        return spool.read()


def _text(stream: BinaryIO, name: str) -> str:
    # Files that were joined together have byte-order marks in the middle.
    text = decode(_content(stream, name)).replace("\ufeff", "")
    return unquoted(text.replace("\r\n", "\n").replace("\r", "\n"))


def _check_size(size: int, name: str) -> None:
    if size > MOST_BYTES:
        raise Problem(f"{name} is larger than {MOST_BYTES >> 20} MiB, which is the limit for one file")
