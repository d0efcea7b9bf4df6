"""Sends a Python for Windows along with a job, for the launcher on nodes that have none."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from pathlib import Path

from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.programs.notes import LAUNCHERS_PYTHON
from condor_dedicated.util.errors import Problem

_IN_PACKAGE = f"condor-dedicated/{LAUNCHERS_PYTHON}/"


def with_python(spec: JobSpec, folder: Path) -> JobSpec:
    """Copy the Python of `spec.files.send_python` into the job's folder, and add it to the inputs."""
    if spec.files.send_python is None:
        return spec
    target = folder / LAUNCHERS_PYTHON
    try:
        _copy(Path(spec.files.send_python), target)
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        advice = "Give python.org's embeddable package or condor-dedicated's .zip, packed or unpacked"
        raise Problem(f"cannot take Python from {spec.files.send_python}: {why}. {advice}") from None
    return spec.updated(inputs=(*spec.files.inputs, target.as_posix()), send_python=None)


def _copy(package: Path, target: Path) -> None:
    """python.org's embeddable package has a ._pth file, which an installed Python lacks."""
    absent = OSError(f"it has no {LAUNCHERS_PYTHON}, and is no embeddable Python")
    if package.is_dir():
        places = (package / _IN_PACKAGE, package / LAUNCHERS_PYTHON, package)
        found = (place.resolve() for place in places if (place / "python.exe").is_file())
        source = next((one for one in found if one.name == LAUNCHERS_PYTHON or any(one.glob("*._pth"))), None)
        if source is None:
            raise absent
        if source != target.resolve():
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, target, copy_function=shutil.copyfile)
            for made in (target, *target.glob("*/")):  # or a read-only source could not be removed again
                made.chmod(0o755)
        return
    with zipfile.ZipFile(package) as archive:
        inside = next(
            (start for start in (_IN_PACKAGE, "") if f"{start}python.exe" in archive.namelist()), None
        )
        if inside is None or not (inside or any(name.endswith("._pth") for name in archive.namelist())):
            raise absent
        shutil.rmtree(target, ignore_errors=True)
        for member in archive.infolist():
            if member.filename.startswith(inside) and member.filename != inside:
                member.filename = member.filename.removeprefix(inside)
                archive.extract(member, target)
