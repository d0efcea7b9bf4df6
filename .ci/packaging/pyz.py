"""Builds the .pyz."""

import hashlib
import shutil
from pathlib import Path

from payload import INPUTS, NAME, Payload, files_in, write


def build_pyz(payload: Payload, work: Path) -> Path:
    root = work / "root"
    shutil.copytree(payload.folder, root / "lib")
    digest = hashlib.sha256()
    for path in files_in(root):
        digest.update(bytes(path.relative_to(root)) + hashlib.sha256(path.read_bytes()).digest())
    main = (INPUTS / "pyz_main.py").read_text().replace("@BUILD@", digest.hexdigest()[:16])
    write(root / "__main__.py", main.encode())
    write(root / "NOTICES.txt", payload.notices.encode())
    path = payload.write_zip(root, work / f"{NAME}.pyz", b"#!/usr/bin/env python3\n")
    path.chmod(0o755)
    return path
