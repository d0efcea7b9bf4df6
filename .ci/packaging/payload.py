"""What all the packages hold: the program's wheel, unpacked beside its pinned dependencies."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

NAME = "condor-dedicated"
INPUTS = Path(__file__).resolve().parent
CHECKOUT = INPUTS.parents[1]
_PREFACE = f"""\
No licence has been chosen for {NAME} itself, and this file grants none.
The package also holds the following works of others, each under the terms that follow its name.
"""


@dataclass(frozen=True)
class Payload:
    """A folder for `sys.path` that holds the program, and what a package says of it."""

    folder: Path
    version: str  # the program's, and the commit's time, so that a later commit is an upgrade
    time: int
    summary: str
    notices: str

    def python(self, *arguments: object) -> str:
        """Run Python on this copy of the program, and return its output."""
        return run(sys.executable, "-BS", *arguments, cwd=self.folder, PYTHONPATH=str(self.folder))

    def write_launchers(self, folder: Path, platform: str) -> None:
        self.python("-m", "condor_dedicated", "wrappers", "--platform", platform, folder)

    def copy_manual(self, folder: Path) -> None:
        shutil.copytree(CHECKOUT / "docs", folder / "docs", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(CHECKOUT / "README.md", folder)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755 if path.is_dir() else 0o644)

    def write_zip(self, folder: Path, path: Path, header: bytes = b"") -> Path:
        """Archive what `folder` holds, in the same bytes each time."""
        with path.open("wb") as file:
            file.write(header)
            with zipfile.ZipFile(file, "w") as archive:
                for member in files_in(folder):
                    entry = zipfile.ZipInfo(str(member.relative_to(folder)), time.gmtime(self.time)[:6])
                    entry.external_attr = member.stat().st_mode << 16
                    archive.writestr(entry, member.read_bytes(), zipfile.ZIP_DEFLATED)
        return path


def run(*command: object, cwd: Path = CHECKOUT, **variables: str) -> str:
    words, env = list(map(str, command)), {**os.environ, **variables}
    return subprocess.run(words, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def write(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)


def notice(name: str, licences: Iterable[Path]) -> str:
    texts = [path.read_text("utf-8", "replace").strip() for path in licences]
    if not texts:
        sys.exit(f"found no licence of {name}, which would be bundled")
    return "\n\n".join([f"\n{'=' * 79}\n{name}", *texts]) + "\n"


def notice_of(bundled: Distribution) -> str:
    files = (file for file in bundled.files or () if file.parts[0].endswith(".dist-info"))
    licences = (file.locate() for file in files if file.name.startswith(("LICEN", "COPYING", "AUTHORS")))
    return notice(f"{bundled.name} {bundled.version}", map(Path, licences))


def _check_pins(found: dict[str, Distribution]) -> None:
    """The bindings are compiled code, so the packages use the site's own."""
    for owner in found.values():
        for wanted in map(Requirement, owner.requires or ()):
            if wanted.name == "htcondor" or "extra" in str(wanted.marker):
                continue
            pinned = found.get(canonicalize_name(wanted.name))
            needed = not wanted.marker or wanted.marker.evaluate({"python_version": "3.9"})
            if needed and not (pinned and pinned.version in wanted.specifier):
                sys.exit(f"{owner.name} needs {wanted}: pin it in {INPUTS / 'bundled.txt'}")


def _commit_time() -> int:
    if given := os.environ.get("SOURCE_DATE_EPOCH"):
        return int(given)
    return int(run("git", "log", "-1", "--format=%ct") if (CHECKOUT / ".git").exists() else time.time())


def build_payload(work: Path) -> Payload:
    folder, when = work / "lib", _commit_time()
    os.environ["SOURCE_DATE_EPOCH"] = str(when)  # dpkg-deb and rpmbuild read it
    (wheel,) = WheelBuilder(str(CHECKOUT)).build(directory=str(work), versions=["standard"])
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    run(*pip, "--no-deps", "--require-hashes", "--target", folder, "--requirement", INPUTS / "bundled.txt")
    shutil.unpack_archive(wheel, folder, "zip")

    found = {str(canonicalize_name(one.name)): one for one in distributions(path=[str(folder)])}
    _check_pins(found)
    program = found.pop(NAME)
    notices = _PREFACE + "".join(notice_of(found[name]) for name in sorted(found))
    version = f"{program.version}+{time.strftime('%Y%m%d.%H%M%S', time.gmtime(when))}"
    summary = program.metadata["Summary"]

    shutil.rmtree(folder / "bin", ignore_errors=True)  # its scripts name the Python of this build
    for record in folder.glob("*.dist-info/RECORD"):  # and so do their checksums
        record.unlink()
    for path in files_in(folder):
        path.chmod(0o644)
    return Payload(folder, version, when, summary, notices)
