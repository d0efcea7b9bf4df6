"""selftest, with a fake schedd and clock."""

import json
import os
import re
from pathlib import Path

import pytest

from condor_dedicated.condor.tools import ToolOutput
from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.health.probe import StageStatus, probed_stages, read_probe
from tests.support.fake_schedd import report

RIGHT = "rank 1 of 2: sum 3\nrank 0 of 2: sum 3\n"


def probe_report(mpicc="/usr/bin/mpicc", **fault):
    fine = {"arrived": True, "chirp": True, "unreachable": [], "mpis": [{"name": "mpich", "mpicc": mpicc}]}
    nodes = [{"node": 0, "host": "a", **fine}, {"node": 1, "host": "b", **fine, **fault}]
    return json.dumps({"schema": 1, "error": None, "nodes": nodes})


def prints(out, code=0, hosts="ab"):
    def script(job):
        job.start(*hosts)
        job.write(out)
        job.end(code)

    return script


@pytest.fixture
def selftest(schedd, command):
    def selftest(*words):
        """The exit status, the first letter of each stage's status, and the document."""
        status, out, _ = command("selftest", "--format", "json", *words)
        document = json.loads(out)
        assert (document["exit_status"], schedd.queue(), list(Path().glob("condor-*"))) == (status, [], [])
        return status, "".join(stage["status"][0] for stage in document["stages"]), document

    return selftest


def test_the_probe_takes_any_mpi_and_the_allreduce_runs_where_it_ran(schedd, selftest):
    Path("env.sh").write_text("")
    schedd.scripts = [prints(probe_report()), prints(RIGHT)]
    assert selftest("--mpi", "MPICH", "--setup", "env.sh")[:2] == (0, "pppppp")
    probe, allreduce = schedd.jobs
    assert {"--probe", "--setup=./env.sh", "--ranks-per-node=1", "--timeout=60"} <= set(probe.arguments)
    assert "--mpi=mpich" in set(allreduce.arguments) - set(probe.arguments)
    assert probe.settings["transfer_input_files"].endswith(os.path.abspath("env.sh"))
    assert 'member(TARGET.Machine, {"a", "b"})' in allreduce.settings["requirements"]


def test_nodes_share_a_host_if_they_would_otherwise_wait(schedd, selftest):
    schedd.preview = lambda text: report(Verdict.WAITING if "SlotID" in text else Verdict.STARTING)
    schedd.scripts = [prints(probe_report(None))]
    assert selftest()[:2] == (0, "ppppps")
    assert schedd.jobs[0].settings["request_cpus"] == "1"


@pytest.mark.parametrize(
    ("scripts", "stages"),
    [
        ([prints("", hosts="a")], "pfssss"),
        ([prints("no report")], "pfssss"),
        ([prints(probe_report(chirp=False))], "ppfsss"),
        ([prints(probe_report()), prints(RIGHT, code=1)], "pppppf"),
        ([prints(probe_report()), prints("rank 0 of 1: sum 1\n" * 2)], "pppppf"),
    ],
)
def test_the_first_failure_skips_the_rest_and_brings_a_diagnosis(schedd, selftest, scripts, stages):
    schedd.scripts = list(scripts)
    status, got, document = selftest()
    assert (status, got, document["diagnosis"]["schema"]) == (2, stages, 1)


def test_a_broken_compiler_only_skips_the_allreduce(schedd, selftest):
    def cannot_build(job):
        script = Path(job.settings["initialdir"], "build-allreduce.sh").read_text()
        job.start("a", "b")
        job.write(re.search('echo "(.*)" >&2', script)[1].replace("$_CONDOR_PROCNO", "1"), "err")
        job.end(125)

    schedd.scripts = [prints(probe_report()), cannot_build]
    assert selftest()[:2] == (0, "ppppps")


def test_a_blocked_job_is_not_submitted(schedd, command):
    schedd.preview = lambda text: report(Verdict.BLOCKED, "no slot is dedicated")
    status, out, _ = command("selftest")
    assert (status, schedd.jobs, out.split()[:2]) == (2, [], ["failed", "scheduled"])
    assert "no slot is dedicated" in out.partition("What doctor says")[2]


@pytest.mark.parametrize(
    ("verdict", "result"), [(Verdict.WAITING, (3, "usssss")), (Verdict.BLOCKED, (2, "fsssss"))]
)
def test_a_job_that_never_starts_fails_only_if_doctor_finds_a_fault(schedd, selftest, verdict, result):
    schedd.diagnosis = lambda clusters: report(verdict, cluster=7)
    assert selftest("--max-wait", "20")[:2] == result


def test_a_job_that_hangs_is_removed(schedd, selftest):
    schedd.scripts = [lambda job: job.start("a", "b")]
    status, _, document = selftest("--node-timeout", "10")
    assert (status, document["stages"][1]["details"]) == (2, ["job 7 did not end in 2 min"])


def restarts(job):
    for _ in range(2):
        job.log(7, "Shadow exception!", "Can no longer talk to condor_starter")


def loses_a_node(job):
    job.start("a", "b")
    job.end_node(1, 125)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (restarts, "job 7 keeps being started again: Can no longer talk to condor_starter"),
        (loses_a_node, "job 7 has a node that failed"),
        (lambda job: job.start("a"), "job 7 has a node that did not start in 60 s"),
    ],
)
def test_a_job_that_has_failed_is_not_waited_for(schedd, selftest, script, why):
    schedd.scripts = [script]
    status, stages, document = selftest()
    assert (status, stages, document["stages"][1]["details"]) == (2, "pfssss", [why])


def test_a_removed_job_does_not_stay_for_a_silent_host(schedd, selftest):
    def falls_silent(job):
        job.start("a", "b")
        job.ad["HostIsSilent"] = True

    schedd.scripts = [falls_silent]
    assert selftest()[:2] == (2, "pfssss")


def test_a_refusal_by_the_schedd_proves_nothing(schedd, selftest):
    schedd.faults["condor_submit"] = ToolOutput(1, "", "ERROR: not allowed")
    assert selftest()[:2] == (3, "usssss")


@pytest.mark.parametrize(
    ("fault", "wanted", "failure"),
    [
        ({}, None, None),
        ({"chirp": False}, None, "condor_chirp does not work on node 1 (b)"),
        ({"arrived": False, "chirp": None}, None, "node 1 (b) never reached node 0 (a)"),
        ({"unreachable": [0]}, None, "node 1 (b) cannot connect to node 0 (a)"),
        ({"mpis": [{"name": "lam", "mpicc": None}]}, None, "no MPI is on every node"),
        ({}, "openmpi", "openmpi is not on every node"),
    ],
)
def test_a_fault_fails_its_own_stage(fault, wanted, failure):
    probe = read_probe("a {banner}\n" + probe_report(**fault))
    failed = (stage.summary for stage in probed_stages(probe, wanted) if stage.status is StageStatus.FAILED)
    assert next(failed, None) == failure


@pytest.mark.parametrize("output", ["", '"schema"', '{"schema": 1, "nod', '{"schema": 1}'])
def test_a_missing_report_is_not_taken_for_one(output):
    assert read_probe(output) is None


@pytest.mark.parametrize(
    ("infiniband", "memlock", "stages"),
    [(True, 2**23, "pppfss"), (True, None, "ppppps"), (False, 2**23, "ppppps")],
)
def test_infiniband_needs_locked_memory(schedd, selftest, infiniband, memlock, stages):
    schedd.scripts = [prints(probe_report(None, infiniband=infiniband, memlock=memlock))]
    _, got, document = selftest()
    assert (got, "LimitMEMLOCK" in str(document)) == (stages, "f" in stages)
