"""Intel MPI for Windows from PyPI, in bin/, and in programs/ a program that MinGW has linked with it."""

import hashlib
import shutil
import sys
from pathlib import Path

from condor_dedicated.jobs.submit.dlls import INTEL_RUNTIME
from tests.lab import image, mingw

_SOURCE = Path(__file__).with_name("intel.c")
_BUILD = """
    mkdir /out; cd /out
    echo 'int helper(void) { return 42; }' | x86_64-w64-mingw32-gcc-win32 -s -shared -o helper.dll -x c -
    x86_64-w64-mingw32-gcc-win32 -s -o prog.exe /src/intel.c helper.dll /intel/impi.dll
"""


def _build(folder):
    image.shell(f"""
        umask 022; mkdir {folder}/out
        {sys.executable} -m pip install -q --no-deps --target {folder}/wheel --only-binary :all: \\
            --platform win_amd64 {INTEL_RUNTIME}
        mv {folder}/wheel/Library/bin {folder}/out/bin; rm -r {folder}/wheel
    """)
    binds = {"/src": _SOURCE.parent, "/intel": folder / "out/bin"}
    mingw.build(_BUILD, binds, folder, folder / "out/programs")


def built():
    digest = hashlib.sha256(_SOURCE.read_bytes() + INTEL_RUNTIME.encode()).hexdigest()[:8]
    return image.cached(f"intel-windows-{digest}", _build) / "out"


def copy_to(folder):
    shutil.copytree(built(), folder, dirs_exist_ok=True)
