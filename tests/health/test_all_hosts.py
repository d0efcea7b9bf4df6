"""selftest --all, with a fake schedd whose jobs go as the faults of their hosts say."""

import json
import re
from pathlib import Path

import pytest

from condor_dedicated.diagnosis.results import Verdict
from condor_dedicated.health import trials
from condor_dedicated.health.survey import Survey
from condor_dedicated.launcher.run.probe import rounds
from condor_dedicated.workflow import SnapshotSource
from tests.contracts import conforming
from tests.support import event_log, snapshots
from tests.support.fake_schedd import report

pytestmark = pytest.mark.unix

BUSY = {"State": '"Claimed"', "Activity": '"Busy"', "JobUniverse": 5}

TABLE = r"""RESULT   HOSTS                                MB/s
FAILED   exec17.lab.test                        10  far slower than the usual 1000 MB/s
unknown  exec[3-4].lab.test                      -  busy with other jobs
unknown  exec9.lab.test                          -  drained: \x1b[2J
passed   exec[1-2,5-8,10-16,18-200].lab.test  1000

200 hosts in 4 jobs: 196 passed, 1 failed and 3 unknown.
To keep jobs off it until mended:
  condor-dedicated drain exec17.lab.test --reason 'failed selftest'
"""


class Hosts:
    """`faults` has a word for each bad host, and `slots` what differs in a host's slot."""

    def __init__(self, schedd, command, monkeypatch):
        self.size, self.faults, self.slots, self.schedd, self._command = 4, {}, {}, schedd, command
        schedd.scripts = [self._script] * 100
        monkeypatch.setattr(trials, "time", schedd)
        monkeypatch.setattr(trials, "dry_run", lambda tools, path: [snapshots.job(nodes=1)])
        monkeypatch.setattr(SnapshotSource, "snapshot", lambda *_: self._snapshot())
        monkeypatch.setattr(Survey, "silent", lambda _, hosts: {it for it in hosts if self._has(it, "dead")})

    def text(self, *words):
        status, out, _ = self._command("selftest", "--all", *words)
        assert (self.schedd.queue(), list(Path().glob("condor-*"))) == ([], [])
        return status, out

    def test(self, *words):
        """The exit status, a sign for each host's `ok`, and the document."""
        status, out = self.text("--format", "json", *words)
        document = conforming("selftest", out)
        assert (document["exit_status"], document["jobs"]) == (status, len(self.schedd.jobs))
        return (
            status,
            "".join({True: "+", False: "x", None: "?"}[it["ok"]] for it in document["hosts"]),
            document,
        )

    def _snapshot(self):
        names = (f"exec{number}" for number in range(1, self.size + 1))
        return snapshots.snapshot([snapshots.slot(name, **self.slots.get(name, {})) for name in names])

    def _has(self, host, *faults):
        return self.faults.get(host.partition(".")[0]) in faults

    def _script(self, job):
        hosts = re.findall(r'"slot1@(.*?)"', job.settings["requirements"])
        assert int(job.settings["machine_count"]) == len(hosts)
        self.slots |= {host.partition(".")[0]: BUSY for host in hosts if self._has(host, "taken")}
        if any(self._has(host, "dead", "taken", "unclaimed") for host in hosts):
            return
        for node, host in enumerate(hosts):
            if self._has(host, "hook fails"):
                job.log(21, f"Error from starter on slot1@{host}:", "prolog failed", "Code 19 Subcode 1")
                return
            if not self._has(host, "hook hangs"):
                job.append(job.ad["UserLog"], event_log.node_execute(job.cluster, node, host, 0))
        job.ad["JobStatus"] = 2
        if not any(self._has(host, "hook hangs") for host in hosts):
            job.end((self._probe if "--probe" in job.arguments else self._allreduce)(job, hosts))

    def _probe(self, job, hosts):
        size, nodes = len(hosts), []
        cut_off = [
            node
            for node in range(1, size)
            if self._has(hosts[node], "firewall") or self._has(hosts[0], "firewall")
        ]
        for node, host in enumerate(hosts):
            mpis = [{"name": "mpich", "mpicc": None if self._has(host, "no mpicc") else "/bin/mpicc"}]
            received = []
            for other in ((node + step) % size for (step,), _ in rounds(size)[1:]):
                is_slow = self._has(host, "slow") or (self._has(host, "unlucky") and job.cluster == 7)
                received.append({"node": other, "bytes_per_second": 1e7 if is_slow else 1e9})
            nodes.append({"node": node, "host": host, "arrived": node not in cut_off, "chirp": True})
            nodes[-1] |= {
                "unreachable": [],
                "mpis": [] if self._has(host, "no MPI") else mpis,
                "received": received,
            }
        error = "a node did not arrive within 60 s" if cut_off else None
        job.write(json.dumps({"schema": 1, "error": error, "nodes": nodes}))
        return 122 if cut_off else 0

    def _allreduce(self, job, hosts):
        size, code = len(hosts), 0
        for node, host in enumerate(hosts):
            job.write(f"rank {node} of {size}: sum {size * (size + 1) // 2 + self._has(host, 'wrong sum')}\n")
            if self._has(host, "no gcc"):
                job.write(f"selftest[no-mpicc]: mpicc cannot build a program on node {node}\n", "err", node)
            if self._has(host, "crash"):  # its partner is the first to end
                job.write(
                    f"\x1b[2Jlost\ncondor_mpirun: rank 0 on node 0 ({hosts[0]}) ended with status 1\n", "err"
                )
            code |= self._has(host, "no gcc", "crash")
        return code


@pytest.fixture
def hosts(schedd, command, monkeypatch):
    return Hosts(schedd, command, monkeypatch)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_sound_pool_passes_in_two_jobs(hosts, size):
    hosts.size = size
    status, oks, document = hosts.test()
    rates = {host["megabytes_per_second"] for host in document["hosts"]}
    assert (status, oks, document["jobs"], rates) == (0, "+" * size, 2, {1000 if size > 1 else None})


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("dead", "its startd does not answer"),
        ("hook fails", "prolog failed"),
        ("hook hangs", "no node starts on"),
        ("firewall", "cannot connect to"),
        ("slow", "far slower than the usual 1000 MB/s"),
        ("no MPI", "it lacks mpich"),
        ("no gcc", "cannot build a program"),
        ("crash", "an allreduce with mpich fails"),
        ("wrong sum", "should each get"),
    ],
)
def test_exactly_the_bad_host_fails_also_as_node_0(hosts, fault, reason, place):
    hosts.faults[f"exec{place + 1}"] = fault
    status, oks, document = hosts.test()
    assert (status, oks) == (2, "+" * place + "x" + "+" * (3 - place))
    assert reason in document["hosts"][place]["reason"]


@pytest.mark.parametrize(
    ("faults", "result"),
    [
        (["firewall", None, "slow", None, "crash"], (2, "x+x+x")),
        (["hook hangs", None], (2, "x+")),
        (["firewall", None], (2, "??")),
        (["no MPI"] * 3, (2, "xxx")),
        (["unlucky", None, None], (0, "+++")),
        (["no mpicc", None, None], (0, "+++")),
        (["no gcc", "no gcc", None], (0, "+++")),
        (["taken", None, None], (0, "?++")),
    ],
)
def test_what_the_jobs_can_tell(hosts, faults, result):
    hosts.size, hosts.faults = len(faults), {f"exec{n}": fault for n, fault in enumerate(faults, 1)}
    assert hosts.test()[:2] == result


def test_the_mpi_that_is_asked_for_must_be_there(hosts):
    assert hosts.test("--mpi", "OpenMPI")[:2] == (2, "xxxx")
    assert "drain" not in hosts.text("--mpi", "openmpi")[1]


def test_a_host_that_gives_no_slot_is_left_out_once_the_others_are_claimed(hosts):
    hosts.faults["exec2"] = "unclaimed"
    hosts.slots = {f"exec{n}": {"State": '"Claimed"'} for n in (1, 3, 4)}
    assert hosts.test("--max-wait", "30")[:2] == (0, "+?++")


def test_a_job_that_waits_its_turn_ends_the_test_and_blames_nobody(hosts):
    hosts.schedd.scripts = []
    hosts.schedd.diagnosis = lambda clusters: report(Verdict.WAITING, cause="fifo-blocked", cluster=7)
    status, oks, document = hosts.test("--max-wait", "30")
    assert (status, oks, document["jobs"], document["diagnosis"]["schema"]) == (3, "????", 1, 1)


@pytest.mark.parametrize(("size", "result"), [(0, (2, "")), (1, (3, "?"))])
def test_with_no_host_to_test_nothing_passes(hosts, size, result):
    hosts.size, hosts.slots["exec1"] = size, BUSY
    assert (hosts.test()[:2], hosts.schedd.jobs) == (result, [])


def test_the_table_of_a_large_pool_is_short_and_shows_control_characters_as_text(hosts):
    hosts.size, hosts.faults = 200, {"exec17": "slow"}
    hosts.slots = {"exec3": BUSY, "exec4": BUSY, "exec9": {"DedicatedDrain": '"\x1b[2J"', "Start": "false"}}
    assert hosts.text() == (2, TABLE)


def test_all_takes_no_number_of_nodes(command):
    status, out, err = command("selftest", "--all", "-N", "2")
    assert (bool(status), out, "takes no number" in err) == (True, "", True)
