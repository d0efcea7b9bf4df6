"""Times --help from each package beside pip's installation: python -m tests.benchmarks.help [RUNS]

All on Linux run on this Python. The two for Windows run under Wine, which needs root.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.lab import image, wine
from tests.support.packages import package


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(commands, runs, **options):
    """The commands take turns, so that a change in the machine's load meets them all."""
    times = {name: [] for name in commands}
    for _ in range(1 + runs):
        for name, command in commands.items():
            start, cpu = time.perf_counter(), children_cpu()
            subprocess.run([*command], check=True, stdin=subprocess.DEVNULL, capture_output=True, **options)
            times[name].append((time.perf_counter() - start, children_cpu() - cpu))
    for name, ((first, _), *later) in times.items():
        wall, cpu = zip(*later)
        figures = (first, min(wall), statistics.median(wall), statistics.median(cpu))
        print(f"{name:<14}", *(f"{seconds:7.3f}" for seconds in figures), flush=True)


def on_linux(folder, runs):
    python = Path(sys.base_prefix, "bin/python3")
    image.shell(f"""
        cd {folder}; mkdir deb rpm
        {python} -m venv venv; venv/bin/pip install -q '{image.CHECKOUT}'
        dpkg-deb -x {package("deb")} deb
        rpm2archive - < {package("rpm")} | tar -xz -C rpm
        {python} -m compileall -q -x /pygments/ deb/usr/share rpm/usr/share  # as installing does
    """)
    commands = {
        "venv": [folder / "venv/bin/condor-dedicated"],
        **{f".{kind}": [python, "-I", folder / kind / "usr/bin/condor-dedicated"] for kind in ("deb", "rpm")},
        ".pyz": [python, package("pyz")],
    }
    env = {**os.environ, "XDG_CACHE_HOME": str(folder)}
    compare({name: [*words, "--help"] for name, words in commands.items()}, runs, env=env)


def under_wine(folder, runs):
    image.shell(f"{sys.executable} -m pip wheel -q --no-deps -w {folder} '{image.CHECKOUT}'")
    (wheel,) = folder.glob("*.whl")
    with wine.alone() as windows:
        shutil.copy(wheel, windows.path("C:\\"))
        windows.run("python", "-m", "pip", "install", "--no-index", wheel.name)
        shutil.unpack_archive(package("zip"), windows.path("C:\\"))
        folders = {"pip, Wine": rf"{wine.PYTHON}\Scripts", ".zip, Wine": r"C:\condor-dedicated"}
        lines = {name: rf"exec wine '{at}\condor-dedicated.exe' --help" for name, at in folders.items()}
        compare({name: windows.host.argv(line) for name, line in lines.items()}, runs)


def main(runs=20):
    print(f"{'seconds':<14}", *(f"{title:>7}" for title in ("first", "least", "median", "CPU")))
    with tempfile.TemporaryDirectory() as folder:
        on_linux(Path(folder), runs)
        if reason := wine.obstacle():
            sys.exit(reason)
        under_wine(Path(folder), runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
