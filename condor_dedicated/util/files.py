"""Saves a command's output so that a reader sees the old file or the new one, and never a part."""

from __future__ import annotations

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from condor_dedicated.util.errors import Problem


def save_text(path: str, text: str) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # /dev/null and pipes must stay what they are
            with open(path, "wb") as stream:
                stream.write(text.encode())
        else:
            _replace(os.path.realpath(path), text.encode())
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}") from None


def _replace(path: str, content: bytes) -> None:
    draft = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def shipped(folder: str) -> Path:
    """A folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
