"""Windows programs for the launcher's tests, cross-compiled once with MinGW. Hosts see them at FOLDER.

programs/ has a real MS-MPI program, and the same one linked with a stand-in for MPICH2's DLL. Both need
helper.dll, which needs lib/Deep.DLL. msmpi/ and mpich2/ are installations made of tools.py.
"""

import hashlib
from pathlib import Path

from tests.lab import image, mingw, wine

FOLDER = "/opt/standins"
AWKWARD = ["two words", "", 'say "hi"', "a&b|c", "%PATH%", "^!x!", "end\\", "(<>)", ":", "-n", "é✓😀", "a\nb"]

_HERE = Path(__file__).parent
_BUILD = r"""
    mkdir -p /out/programs/lib /out/msmpi /out/mpich2; cd /out
    cc() { x86_64-w64-mingw32-gcc-win32 -s "$@"; }
    echo 'int deep(void) { return 40; }' | cc -shared -o programs/lib/Deep.DLL -x c -
    echo 'int deep(void); int helper(void) { return deep() + 2; }' |
        cc -shared -o programs/helper.dll -x c - -x none programs/lib/Deep.DLL
    echo 'void MPI_Init(void) {} void MPI_Finalize(void) {} void MPI_Allreduce(int *a, int *b) { *b = *a; }' |
        cc -shared -o mpich2/mpich2mpi.dll -x c -
    cc -municode -c -o /tmp/program.o /src/program.c
    cc -municode -o programs/prog.exe /tmp/program.o programs/helper.dll /msmpi/msmpi.dll
    cc -municode -o programs/old.exe /tmp/program.o programs/helper.dll mpich2/mpich2mpi.dll
    echo 'const void *mark = L"SMPD_MANAGER_PORT";' > /tmp/msmpi.c; : > /tmp/mpich2.c
    for mpi in msmpi mpich2; do for tool in smpd mpiexec; do
        cc -DTOOL="\"$mpi $tool\"" -o $mpi/$tool.exe /src/start.c /tmp/$mpi.c
    done; done
    cp /src/tools.py .
"""


def _build(folder):
    binds = {"/src": _HERE, "/msmpi": wine.layer() / "opt/windows/python/Library/bin"}
    mingw.build(_BUILD, binds, folder, folder / "out")


def built():
    sources = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.*")))
    return image.cached(f"standins-{hashlib.sha256(sources).hexdigest()[:8]}", _build) / "out"
