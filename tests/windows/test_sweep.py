"""A Windows sweep from Linux, with real daemons. The execute host only calls itself Windows.

Its USER_JOB_WRAPPER starts the task's .cmd under Wine, with the command line of Windows's starter.
"""

import csv
import json
import shutil

import pytest

from tests.lab import wine
from tests.lab.pool import Pool
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.wine, pytest.mark.pool, pytest.mark.xdist_group("windows-sweep")]

# Of the folders with DLLs, only Python's own is on PATH.
WRAPPER = """#!/bin/sh
if [ "$WITH_CHIRP" ]; then
    cp /opt/chirp/*_attr .
    export _CONDOR_BIN='Z:\\opt\\chirp' PYTHONHOME='C:\\Python'
fi
PATH=/usr/local/bin:/usr/bin WINEPATH='C:\\Python' exec wine cmd /Q /C "${1##*/}"
"""
TEXTS = [
    "two words",
    'a"b',
    "50%PATH%",
    "!PATH!^&|<>(",
    "$(x) 'y'",
    "end\\",
    'x\\"y z\\',
    "A",
    "a",
    "CON",
    "",
]
ECHO = """\
import json, os, sys
os.makedirs("sub/deep")
json.dump([sys.argv[1:], os.environ["V"], open("in/a").read()], open("sub/deep/got.json", "w"))
open("in/b", "a").write("more")
print("id =", sys.argv[1])
sys.exit(7 if sys.argv[2] == "CON" else 0)
"""
SET_JOB_ATTR = """\
import os, sys
folder = os.path.join(os.environ["_CONDOR_SCRATCH_DIR"], "condor_sweep.task")
print(*sys.argv[1:], file=open(os.path.join(folder, "told"), "a"))
"""
STEPS = """\
import os, sys
step = int(open("run/state/n").read()) + 1 if os.path.exists("run/state/n") else 1
os.makedirs("run/state", exist_ok=True)
open("run/state/n", "w").write(str(step))
print("step", step)
sys.exit(85 if step < 3 else 0)
"""


@pytest.fixture(scope="module")
def pool():
    with Pool(1, layers=[wine.layer()], suite="forky") as pool:
        pool.execs[0].write("/usr/local/bin/as-windows", WRAPPER, 0o755)
        pool.configure(submit="PERIODIC_EXPR_INTERVAL = 3\n")
        yield pool.configure(exec="OPSYS = WINDOWS\nUSER_JOB_WRAPPER = /usr/local/bin/as-windows\n").start()


@pytest.fixture
def workdir(pool):
    return WorkDir(pool)


def sweep(workdir, *words):
    return workdir.run("--platform", "windows", "--output-dir", "out", "--wait", *words, command="sweep")


def collected(workdir):
    return list(csv.DictReader(workdir.sh("condor-dedicated sweep --collect out").splitlines()))


def test_values_stay_text_and_folders_come_back(workdir):
    with (workdir.path / "cases.csv").open("w") as file:
        csv.writer(file).writerows([("text", "id"), *zip(TEXTS, range(99))])
    workdir.write("echo.py", ECHO)
    workdir.sh("mkdir in; printf a >in/a; printf b >in/b")
    done = sweep(workdir, "--table", "cases.csv", "-i", "in", "-e", "V=<{text}>", "echo.py", "{id}", "{text}")
    assert done.returncode == 7, done.stderr
    got = [json.loads(path.read_text()) for path in workdir.path.glob("out/*/sub/deep/got.json")]
    assert sorted(got) == sorted([[str(n), text], f"<{text}>", "a"] for n, text in enumerate(TEXTS))
    assert {path.read_text() for path in workdir.path.glob("out/*/in/b")} == {"bmore"}
    rows = collected(workdir)
    assert [(row["text"], row["result.id"]) for row in rows] == [(t, str(n)) for n, t in enumerate(TEXTS)]
    assert [row["text"] for row in rows if row["state"] != "succeeded"] == ["CON"]


def test_dlls_go_along_and_stay_behind(workdir, binaries):
    shutil.copy(binaries / "openssl.exe", workdir.path)
    workdir.sh("mkdir lib")
    for name in ("libssl-3-x64.dll", "libcrypto-3-x64.dll"):
        shutil.copy(binaries / name, workdir.path / "lib")
    done = sweep(workdir, "--each", "n=4,16", "--dll-path", "lib", "./openssl", "rand", "-hex", "{n}")
    assert done.returncode == 0 and "sending lib/libcrypto-3-x64.dll" in done.stderr, done.stderr
    assert [len(row["result"].lstrip("'")) for row in collected(workdir)] == [8, 32]
    assert workdir.sh("ls out/n=4").split() == ["stderr", "stdout"]


def test_a_checkpoint(workdir):
    workdir.write("steps.py", STEPS)
    done = sweep(workdir, "--each", "n=1", "--checkpoint", "run/state", "steps.py", "{n}")
    assert done.returncode == 0, done.stderr + workdir.sh("cat out/n=1/stderr")
    assert workdir.sh("cd out/n=1; cat stdout run/state/n") == "step 1\nstep 2\nstep 3\n3"


def test_a_batch_file_and_a_set_up_script(workdir):
    workdir.write("set up.cmd", "@set GREETING=hello!\r\n")
    workdir.write("my job.bat", "@echo %GREETING% [%~1] [%~2]\r\n@exit 3\r\n")
    done = sweep(workdir, "--each", "x=a b", "--setup", "set up.cmd", "my job.bat", "{x}", "k=v")
    assert done.returncode == 3, done.stderr
    assert workdir.sh("cat out/*/stdout") == "hello! [a b] [k=v]\n"


def test_a_missing_program(workdir):
    assert sweep(workdir, "--each", "x=1", "nowhere.exe", "{x}").returncode == 125


def test_the_heartbeat_is_announced_and_withdrawn(pool, workdir):
    """In place of condor_chirp.exe there is a Python, which takes the request for the name of a script."""
    workdir.write("wait.py", "import os, time\nwhile not os.path.exists('told'): time.sleep(0.1)")
    pool.execs[0].run("mkdir /opt/chirp; cp /opt/windows/python/python.exe /opt/chirp/condor_chirp.exe")
    pool.execs[0].write("/opt/chirp/get_job_attr", "print(77)")
    pool.execs[0].write("/opt/chirp/set_job_attr", SET_JOB_ATTR)
    done = sweep(workdir, "--each", "x=1", "-e", "WITH_CHIRP=1", "wait.py", "{x}")
    assert done.returncode == 0, done.stderr
    assert workdir.sh("cat out/x=1/told") == "CondorDedicatedHeartbeat 77\nCondorDedicatedHeartbeat 0\n"


def test_the_time_limit(workdir):
    done = sweep(workdir, "--each", "x=999", "-t", "0:05", "python", "-c", "import time; time.sleep({x})")
    assert done.returncode == 124 and "failed: the time limit of 5 s is reached" in done.stderr, done.stderr
