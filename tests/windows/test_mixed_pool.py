"""Real daemons and a real condor_submit. The execute host only calls itself Windows, and has Wine."""

import json
import re
import shutil

import pytest

from tests.lab import wine
from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool

pytestmark = [pytest.mark.wine, pytest.mark.pool, pytest.mark.xdist_group("windows")]

PATIENT = "--timeout 120"
JOB = "universe = parallel\nmachine_count = 2\nshould_transfer_files = yes\n{}\nqueue\n"
FOR_WINDOWS = 'requirements = OpSys == "WINDOWS"\n'


@pytest.fixture(scope="module")
def pool(binaries):
    with Pool(1, layers=[wine.layer()]) as pool:
        pool.configure(exec=f"{DEDICATED}{STATIC}OPSYS = WINDOWS\nCONDOR_SSHD = /usr/sbin/sshd\n").start()
        for name in ("openssl.exe", "libssl-3-x64.dll"):
            shutil.copy(binaries / name, pool.submit.path("/home/alice"))
        pool.submit.write("/home/alice/condor_mpirun.cmd", "@echo off\r\n", 0o755)
        yield pool


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def test_a_job_from_linux_is_explained_and_its_fix_runs_it_under_wine(pool):
    script = '#!/bin/sh\nPATH=/usr/local/bin:/usr/bin exec wine python -c "import sys; print(sys.platform)"\n'
    pool.submit.write("/home/alice/hello.py", script, 0o755)
    more = 'executable = hello.py\noutput = out.$(Node)\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"'
    cluster = pool.queue(JOB.format(more))
    report = pool.doctor(f"{PATIENT} {cluster}")
    assert report["jobs"][0]["cause"] == "job-requirements"
    assert "CONDOR_SSHD" in findings(report)["unix-setting-on-windows"]["evidence"][0]

    (command,) = findings(report)["opsys-by-default"]["fix"]["commands"]
    pool.submit.run(command["run"], "alice")
    wait_for(lambda: pool.job_status(cluster) is None, "the job to end", 300)
    assert pool.submit.run("cat out.0 out.1", "alice").split() == ["win32", "win32"]


def test_a_submit_file_with_a_linux_program(pool):
    pool.submit.write("/home/alice/elf.sub", JOB.format(f"{FOR_WINDOWS}executable = /bin/sleep"))
    found = findings(pool.doctor(f"{PATIENT} --submit-file elf.sub"))
    assert "sleep, is a Linux program" in found["wrong-platform-program"]["evidence"][0]


def test_a_queued_jobs_dlls_are_judged_from_an_anonymized_snapshot(pool):
    inputs = "transfer_input_files = openssl.exe, libssl-3-x64.dll"
    more = (
        f"{FOR_WINDOWS}executable = condor_mpirun.cmd\narguments = openssl.exe hunter2\nhold = true\n{inputs}"
    )
    cluster = pool.queue(JOB.format(more))
    saved = pool.submit.run(f"condor-dedicated snapshot {PATIENT} --anonymize -o - | tee pool.json", "alice")
    assert json.loads(saved)["jobs"] and "hunter2" not in saved
    pool.submit.run("mv openssl.exe away.exe", "alice")
    found = findings(pool.doctor(f"--from pool.json {cluster}"))
    assert re.fullmatch(r"path\d+\.exe imports path\S+\.dll", found["dll-not-transferred"]["evidence"][0])
    assert "wrong-platform-program" not in found


@pytest.mark.parametrize(
    ("content", "id"),
    [
        ("# Site\r\nSTART = False\r\n".encode("utf-16-le"), "config-encoding"),
        ("START = False\r\n".encode("utf-16"), "config-error"),
        ("START = False\r\n".encode("utf-8-sig"), "config-error"),
        (b"SCRATCH = D:\\scratch\\\r\nSTART = False\r\n", "trailing-backslash"),
    ],
)
def test_a_file_from_a_windows_editor_loses_its_setting(pool, content, id):
    path, (host,) = "/etc/condor/config.d/60-edited.config", pool.execs
    host.write(path, content)
    try:
        assert "False" not in host.attempt("condor_config_val START").stdout
        assert path in " ".join(findings(pool.doctor(PATIENT, "exec1"))[id]["evidence"])
    finally:
        host.path(path).unlink()
