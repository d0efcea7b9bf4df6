"""Builds the .deb and the .rpm, which hold the same files."""

import gzip
import hashlib
import os
import shutil
import textwrap
import time
from email.utils import formatdate
from pathlib import Path

from payload import INPUTS, NAME, Payload, files_in, run, write

# Both formats require one.
PACKAGER = os.environ.get("PACKAGER", f"{NAME} <{NAME}@example.org>")
_SCRIPTS = (INPUTS / "scripts.sh").read_text()
_DESCRIPTION = (INPUTS / "description.txt").read_text().strip()


def _lay_out(payload: Payload, root: Path) -> None:
    share = root / "usr/share"
    shutil.copytree(payload.folder, share / NAME)
    for path in files_in(share / NAME):
        if path.read_bytes().startswith(b"#!") and path.suffix == ".py":  # a module that is also a script
            path.write_bytes(path.read_bytes().partition(b"\n")[2])
        elif path.suffix == ".sh":
            path.chmod(0o755)
    write(root / "usr/bin" / NAME, (INPUTS / "linux_main.py").read_bytes(), 0o755)
    payload.write_launchers(root / "usr/libexec" / NAME, "unix")
    names: dict[bytes, str] = {}
    for path in files_in(root / "usr/libexec" / NAME):  # some launchers differ in name alone
        if (first := names.setdefault(path.read_bytes(), path.name)) != path.name:
            path.unlink()
            path.symlink_to(first)
    date = time.strftime("%Y-%m-%d", time.gmtime(payload.time))
    payload.python(INPUTS / "shell_help.py", share, payload.version, date)
    payload.copy_manual(share / "doc" / NAME)


def _filled(template: str, payload: Payload, **values: str) -> bytes:
    text = (INPUTS / template).read_text()
    for name, value in dict(
        values, VERSION=payload.version, SUMMARY=payload.summary, PACKAGER=PACKAGER
    ).items():
        text = text.replace(f"@{name}@", value)
    return text.encode()


def build_deb(payload: Payload, work: Path) -> Path:
    root = work / "root"
    share, control = root / "usr/share", root / "DEBIAN"
    _lay_out(payload, root)
    (share / "zsh/site-functions").rename(share / "zsh/vendor-completions")
    write(share / "doc" / NAME / "copyright", payload.notices.encode())
    changelog = (
        f"{NAME} ({payload.version}) unstable; urgency=medium\n\n"
        f"  * Built from the commit of this date.\n\n -- {PACKAGER}  {formatdate(payload.time)[:-5]}+0000\n"
    )
    write(share / "doc" / NAME / "changelog.gz", gzip.compress(changelog.encode(), mtime=0))

    def script(path: Path, body: str) -> None:
        write(path, f"#!/bin/sh\nset -e\n\n{_SCRIPTS}\n{body}\n".encode(), 0o755)

    # Debian runs this one when python3 becomes another release.
    script(share / f"python3/runtime.d/{NAME}.rtupdate", '[ "$1" != rtupdate ] || write_bytecode')
    files = [path for path in files_in(root) if not path.is_symlink()]
    script(control / "postinst", "write_bytecode\nmention_other_copy")
    script(control / "prerm", 'remove_bytecode\n[ "$1" != remove ] || mention_fragment')
    sums = (f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(root)}\n" for path in files)
    write(control / "md5sums", "".join(sums).encode())
    size = sum(path.stat().st_size // 1024 + 1 for path in files)
    description = textwrap.indent(_DESCRIPTION, " ")
    write(control / "control", _filled("control.in", payload, SIZE=str(size), DESCRIPTION=description))
    path = work / f"{NAME}_{payload.version}_all.deb"
    run("dpkg-deb", "--root-owner-group", "-Zxz", "-z2", "--build", root, path)
    return path


def build_rpm(payload: Payload, work: Path) -> Path:
    root, spec = work / "root", work / f"{NAME}.spec"
    _lay_out(payload, root)
    write(root / "usr/share/licenses" / NAME / "NOTICES.txt", payload.notices.encode())
    date = time.strftime("%a %b %d %Y", time.gmtime(payload.time))
    write(spec, _filled("rpm.spec.in", payload, DATE=date, DESCRIPTION=_DESCRIPTION, SCRIPTS=_SCRIPTS))
    macros = {
        "tree": root,
        "_topdir": work,
        "_dbpath": work / "database",
        "_buildhost": "localhost",
        "_binary_payload": "w2.xzdio",
        "__os_install_post": "%{nil}",  # the files are ready as they are
        "clamp_mtime_to_source_date_epoch": 1,
        "use_source_date_epoch_as_buildtime": 1,
    }
    run("rpmbuild", "--quiet", "-bb", *(f"--define={name} {value}" for name, value in macros.items()), spec)
    return next(work.glob("RPMS/noarch/*.rpm"))
