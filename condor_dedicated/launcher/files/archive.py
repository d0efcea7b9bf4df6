"""The user's own tar archives on the submit host, read and written as streams."""

import io
import os
import tarfile
from typing import Container, Iterable, Iterator

from ..net.chirp import BLOCK, Chirp


def store(chirp: Chirp, path: str, members: Iterable[str]) -> None:
    """A folder among `members` does not bring its content along."""
    file = io.BufferedWriter(chirp.create(path, 0o600), BLOCK)
    with file, tarfile.open(fileobj=file, mode="w|") as tar:
        for member in members:
            tar.add(member, recursive=False)


def extract(chirp: Chirp, path: str, folder: str, skip: Container[str] = ()) -> Iterator[str]:
    """Yields each member's name once it is in `folder`, in place of any file that was there."""
    file = io.BufferedReader(chirp.open(path, "r"), BLOCK)
    with file, tarfile.open(fileobj=file, mode="r|") as tar:
        tar.extraction_filter = lambda member, _: member  # links may lead anywhere, as they did
        for member in iter(tar.next, None):
            target = os.path.join(folder, member.name)
            if member.name not in skip:
                if os.path.islink(target) or os.path.isfile(target):
                    os.unlink(target)
                member.mode |= 0o700 if member.isdir() else 0o600
                tar.extract(member, folder)
                yield member.name
