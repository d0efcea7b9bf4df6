"""The launcher, with fake starters, chirp server, mpiexec and clock."""

import getpass
import json
import os
import re
import signal

import pytest

from condor_dedicated.launcher.shared.interface import FAILED, NODE_LOST
from tests.support.event_log import event

pytestmark = pytest.mark.unix
MPICH = "--mpi=mpich"
WAITS = ("sh", "-c", "touch waiting; sleep 900")
each_side = pytest.mark.parametrize("here", [0, 1], ids=["head", "worker"])


@each_side
@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_each_rank_runs_in_its_nodes_sandbox_with_the_set_up(job, mpi, here):
    job.ad["RequestCpus"] = 4
    job.inputs = {
        "setup.sh": "export LOADED='a b'",
        "prog": '#!/usr/bin/env sh\necho "${PWD##*/}|$LOADED|$OMP_NUM_THREADS|$1" > rank.$PMI_RANK',
    }
    options = (f"--mpi={mpi}", "--setup=setup.sh", "--threads-per-rank=2", "--ports=20000-29999")
    assert job.run(*options, "--network=lo", "prog", "$x  'y'", here=here) == 0
    assert job.results() == {f"rank.{rank}": f"node{rank // 2}|a b|2|$x  'y'" for rank in range(4)}
    assert not list(job.folder.glob("node*/.condor_mpirun.*"))


def test_verbose_logs_the_mpiexec_line(job, capfd):
    assert job.run(MPICH, "--verbose", "true", nodes=1) == 0
    assert re.fullmatch(r"condor_mpirun: \+ \S+/mpiexec.hydra -launcher .*\n", capfd.readouterr().err)


@each_side
def test_every_node_exits_with_the_code_of_the_rank_that_failed(job, here):
    assert job.run("--mpi=openmpi", "sh", "-c", "exit $((PMI_RANK * 7))", here=here) == 7
    assert job.others[1 - here].wait() == 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["./absent"], "cannot find the program ./absent"),
        (["dos.sh"], "the script ./dos.sh has Windows line endings"),
        (["win.exe"], "win.exe is a Windows program"),
        (["odd"], "cannot find /no/shell, the interpreter of ./odd"),
        (["--setup=dos.sh", "true"], "the set-up script dos.sh has Windows line endings"),
        (["--setup=fails.sh", "true"], "the set-up script fails.sh ended with status 4: no module"),
        (["--mpi=lam", "true"], "cannot find LAM/MPI under"),
        (["--mpi=other", "true"], "--mpi takes"),
        (["--network=203.0.113.0/30", "true"], "has no address in 203.0.113.0/30"),
        (
            ["--mpiexec-option=--fail", "true"],
            "mpiexec.hydra ended with status 9 before it started the ranks",
        ),
        (["--ranks", "2", "true"], "no such option: '--ranks'"),
    ],
)
def test_a_bad_start_names_its_cause_in_the_jobs_log(job, words, message):
    job.inputs = {"dos.sh": "#!/bin/sh\r\n", "win.exe": "MZ", "odd": "#!/no/shell\n"}
    job.inputs["fails.sh"] = "echo no module; exit 4"
    assert job.run(MPICH, *words, nodes=1) == FAILED
    assert f"condor_mpirun: node 0 (host0): {message}" in job.chirp.events[0]


def test_a_guess_at_the_mpi_is_told(job, capfd):
    job.inputs = {"prog.py": "print('ran')"}
    assert job.run("prog.py", nodes=1) == 0
    out, err = capfd.readouterr()
    assert (out, "nothing shows which MPI the program needs" in err) == ("ran\n", True)


def test_an_mpiexec_that_hangs(job):
    job.once(".condor_mpirun.0/hosts", 0, lambda: setattr(job.clock, "speed", 500))
    assert job.run(MPICH, "--mpiexec-option=--hang", "true", nodes=1) == FAILED
    assert "did not start the ranks of node 0 (host0) within 300 s" in job.chirp.events[0]


@pytest.mark.parametrize(
    ("here", "message"), [(0, "node 1 (host1) did not arrive"), (1, "node 0 (host0) never arrived")]
)
def test_a_node_that_never_arrives_has_the_job_removed(job, here, message):
    job.clock.speed = 500
    assert job.run(MPICH, "true", here=here, absent=[1 - here]) == NODE_LOST
    assert message in job.chirp.events[0]
    assert "ShadowBday =?= 1000" in job.chirp.attributes["PeriodicRemove"]


@each_side
def test_a_node_that_is_vacated(job, here):
    job.once("waiting", 1 - here, lambda: job.others[1 - here].terminate())
    assert job.run(MPICH, *WAITS, here=here) == NODE_LOST
    assert any("told to stop by signal 15" in line for line in job.chirp.events)
    assert "PeriodicRemove" not in job.chirp.attributes


@each_side
def test_a_signal_ends_every_node(job, here):
    job.once("waiting", here, lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert job.run(MPICH, *WAITS, here=here) == job.others[1 - here].wait() == NODE_LOST


def test_without_chirp(job, capfd):
    job.chirp.config = job.chirp.config.replace("crumbs", "stale")
    assert job.run(MPICH, "true", absent=[1]) == FAILED
    assert "cannot use chirp (cookie: permission denied)" in capfd.readouterr().err


@pytest.mark.parametrize("logged", [True, False])
def test_node_0_waits_for_the_output_of_the_others_or_warns(job, capfd, logged):
    def log_the_end():
        job.others[1].wait()
        log.write_text(event(15, 7, "Node 1 terminated.", node=1))

    log = job.iwd / "job.log"
    log.touch()
    job.ad |= {"ParallelShutdownPolicy": "", "UserLog": str(log) if logged else ""}
    job.once("../iwd/result.1", 1, log_the_end)
    assert job.run(MPICH, "sh", "-c", "sleep 0.1; echo 1 > result.$PMI_RANK") == 0
    assert ("may be cut short" in capfd.readouterr().err) != logged
    assert not logged or log.read_text()


@pytest.mark.parametrize("as_owner", [True, False])
def test_only_a_job_that_runs_as_its_owner_gets_credentials(job, capfd, as_owner):
    job.ad["Owner"] = getpass.getuser() if as_owner else "someone-else"
    job.inputs, file = {"variables": '{"A": "plain"}'}, job.iwd / "credentials"
    file.write_text('{"TOKEN": "secret"}')
    flags = ("--mpi=none", "--environment-file=variables", "--credentials=credentials")
    assert job.run(*flags, "sh", "-c", "echo $A $TOKEN", nodes=1) == 0
    assert (capfd.readouterr().out, file.exists()) == ("plain secret\n" if as_owner else "plain\n", as_owner)


def test_the_probe(job, capfd):
    assert job.run("--probe", nodes=3) == 0
    report = json.loads(capfd.readouterr().out)
    assert [(node["host"], node["unreachable"]) for node in report["nodes"]] == [
        (f"host{node}", []) for node in range(3)
    ]
    sources = [[it["node"] for it in node["received"] if it["bytes_per_second"]] for node in report["nodes"]]
    assert sources == [[1, 2], [0, 2], [0, 1]]
    assert {mpi["name"] for mpi in report["nodes"][2]["mpis"]} == {"openmpi", "mpich"}
