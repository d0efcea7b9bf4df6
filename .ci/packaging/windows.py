"""Builds the .zip for Windows, with a Python of its own."""

import json
import shutil
from importlib.metadata import distribution
from pathlib import Path

from payload import INPUTS, NAME, Payload, files_in, notice, notice_of, run, write

PYTHON = "condor_mpirun.python"  # the launcher looks for a folder of this name beside itself
_PINS = [line for line in (INPUTS / "windows.txt").read_text().splitlines() if not line.startswith("#")]
_BINARIES = (
    *("python.exe", "python3*.dll", "vcruntime140.dll", "vcruntime140_1.dll", "zlib.dll"),
    *(f"Library/bin/{name}.dll" for name in ("ffi-*", "libbz2", "libexpat", "liblzma")),
)
# Every node of a job may be sent this Python, so it goes without OpenSSL, SQLite, Tk and Python's own tools.
_UNWANTED = shutil.ignore_patterns(
    *("_ssl.*", "ssl.py", "_hashlib.*", "*sqlite3*", "*tkinter*", "turtle*", "idlelib", "lib2to3"),
    *("ensurepip", "venv", "pydoc_data", "site-packages", "test", "*_test*", "xxlimited*", "*.ico"),
    "__pycache__",
)


def _conda(work: Path, name: str, *arguments: str) -> Path:
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    run(
        *create, "--root-prefix", work / "mamba", "--prefix", work / name, *arguments, CONDA_OVERRIDE_WIN="10"
    )
    return work / name


def _notices(prefix: Path) -> str:
    text = ""
    for record in (json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))):
        licences = files_in(Path(record["extracted_package_dir"], "info/licenses"))
        plain = (path for path in licences if path.suffix not in (".RTF", ".DOCX"))
        text += notice(f"{record['name']} {record['version']}", plain)
    return text


def build_zip(payload: Payload, work: Path) -> Path:
    prefix = _conda(work, "windows", "--platform", "win-64", "--no-deps", *_PINS)
    release = next(pin for pin in _PINS if pin.startswith("python=")).split("=")[1]
    same_python = _conda(work, "linux", "--no-pyc", f"python={release}") / "bin/python"

    def compile_all(folder: Path, *options: str) -> None:
        """Users cannot write to Program Files, and unpacking changes the files' times."""
        mode = "--invalidation-mode=unchecked-hash"
        run(same_python, "-I", "-m", "compileall", "-q", mode, "-s", folder, *options, folder)

    root = work / "root" / NAME
    python, library = root / PYTHON, work / "library"
    shutil.copytree(prefix / "DLLs", python / "DLLs", ignore=_UNWANTED)
    for pattern in _BINARIES:
        for path in list(prefix.glob(pattern)) or [prefix / pattern]:
            shutil.copy(path, python)
    shutil.copytree(prefix / "Lib", library, ignore=_UNWANTED)
    compile_all(library, "-b")
    for source in list(library.rglob("*.py")):
        source.unlink()
    payload.write_zip(library, python / f"python{''.join(release.split('.')[:2])}.zip")
    write(python / "NOTICES.txt", _notices(prefix).encode())

    shutil.copytree(payload.folder, root / "lib")
    compile_all(root / "lib", "-x", "/pygments/")
    payload.write_launchers(root, "windows")
    payload.copy_manual(root / "manual")
    # Unlike a .cmd, an .exe gets its arguments as they are.
    distlib = distribution("distlib")
    stub = Path(str(distlib.locate_file("distlib/t64.exe"))).read_bytes()
    write(work / "main/__main__.py", (INPUTS / "windows_main.py").read_bytes())
    script = payload.write_zip(work / "main", work / "main.zip").read_bytes()
    write(root / f"{NAME}.exe", stub + f"#!<launcher_dir>\\{PYTHON}\\python.exe -I\r\n".encode() + script)
    write(root / "NOTICES.txt", (payload.notices + notice_of(distlib) + _notices(prefix)).encode())
    write(root / "VERSION.txt", payload.version.encode())
    return payload.write_zip(root.parent, work / f"{NAME}-{payload.version}-windows.zip")
