"""status, monitoring, drift and the schemas on one real pool."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.contracts import conforming
from tests.lab import image
from tests.lab.host import wait_for
from tests.lab.pool import SCHEDULER, STATIC, Pool, parallel, serial
from tests.support.corpus import CORPUS
from tests.support.monitoring import doctor, plugin, samples

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("monitoring")]
PATIENT = "--timeout 60"
INIT = f"condor-dedicated init --reconfig --format json {PATIENT}"
FRAGMENT = "/etc/condor/config.d/80-dedicated.config"
RULES = image.CHECKOUT / "docs" / "examples" / "prometheus-alerts.yml"


@pytest.fixture(scope="module")
def pool():
    """Three dedicated hosts and one that is not, with four static slots each."""
    with Pool(4, layers=[image.layer("promtool")]) as pool:
        pool.configure(exec=STATIC).start()
        for text in pool.each(lambda host: host.run(INIT), pool.execs[:3]):
            assert conforming("init", text)["changed"]
        yield pool


def program(pool, arguments, host="submit"):
    return pool.hosts[host].attempt(f"condor-dedicated {arguments}", "bob")


def status(pool, arguments=PATIENT):
    return conforming("status", program(pool, f"status --format json {arguments}").stdout)


def warnings(pool, host="submit"):
    report = conforming("doctor", program(pool, f"doctor --format json {PATIENT}", host).stdout)
    return [finding for finding in report["findings"] if finding["severity"] != "info"]


def apply(pool, finding):
    assert finding["fix"]["commands"]
    for command in finding["fix"]["commands"]:
        text = pool.hosts[command["host"].partition(".")[0]].run(f"{command['run']} {PATIENT} --format json")
        assert conforming("init", text)["changed"]


def test_policy_drift_is_found_and_its_fix_ends_it(pool):
    assert warnings(pool) == []
    pool.hosts["exec3"].run(f"{INIT} --policy dedicated --group rack1")
    (finding,) = wait_for(lambda: warnings(pool), "the drift to show")
    assert (finding["id"], finding["hosts"]) == ("policy-drift", ["exec3.lab.test"])
    apply(pool, finding)
    wait_for(lambda: not warnings(pool), "the drift to end")
    assert set(pool.status("exec3.lab.test -af DedicatedPolicy ParallelSchedulingGroup")) == {
        "opportunistic rack1"
    }


def test_an_edited_fragment_is_found_and_its_fix_restores_it(pool):
    host = pool.hosts["exec1"]
    original = host.path(FRAGMENT).read_bytes()
    host.write(FRAGMENT, original.replace(b"\n", b"\r\n"))
    assert warnings(pool, "exec1") == []
    host.write(FRAGMENT, original + b"MAXJOBRETIREMENTTIME = 60\n")
    (finding,) = warnings(pool, "exec1")
    assert (finding["id"], finding["hosts"]) == ("fragment-edited", [host.name])
    apply(pool, finding)
    assert (host.path(FRAGMENT).read_bytes(), warnings(pool, "exec1")) == (original, [])


def test_status_shows_who_has_which_cores(pool):
    def cores_become(**wanted):
        def cores():
            return {use: number for use, number in status(pool)["cores"].items() if number}

        wait_for(lambda: cores() == {**wanted, "not_dedicated": 4}, lambda: f"{wanted}, not {cores()}")

    try:
        on = 'requirements = Machine {} "exec1.lab.test"'.format
        pool.queue(serial(2, on("==")))
        first = pool.queue(parallel(on("!="), nodes=5))
        pool.wait_running(first)
        second = pool.queue(parallel(nodes=12))
        cores_become(parallel=5, serial=2, free=5)

        live = status(pool)
        (scheduler,) = live["schedulers"]
        assert (live["working"], live["negotiator"], scheduler["advertised"]) == (True, True, True)
        assert (scheduler["name"], scheduler["slots"], scheduler["hosts"]) == (SCHEDULER, 12, 3)
        queue = [(job["cluster"], job["cause"]) for job in scheduler["queue"]]
        assert queue == [(first, None), (second, "resources-busy")]
        text = program(pool, f"status {PATIENT}", "exec4").stdout
        assert re.search(r"exec1 .* ss\.\.\n", text) and re.search(r"exec4 .* ----\n", text), text

        conforming("snapshot", pool.submit.run(f"condor-dedicated snapshot -o - {PATIENT} | tee /tmp/saved"))
        assert status(pool, "--from /tmp/saved")["hosts"] == live["hosts"]
        assert plugin(program(pool, f"doctor --format nagios {PATIENT}").stdout)[2]["cores_parallel"] == "5"
        pool.submit.run(f"condor-dedicated doctor --format prometheus -o live.prom {PATIENT}", "bob")
        assert pool.submit.run("promtool check metrics < live.prom 2>&1", "bob") == ""

        pool.submit.run(f"condor_rm {second}; condor_rm {first}", "alice")
        cores_become(claimed_idle=5, serial=2, free=5)
    finally:
        pool.submit.attempt("condor_rm alice", "alice")


def test_the_document_of_selftest(pool):
    document = conforming("selftest", program(pool, f"selftest -N 99 --format json {PATIENT}").stdout)
    assert conforming("doctor", json.dumps(document["diagnosis"]))["jobs"][0]["verdict"] == "blocked"


def test_an_unreachable_collector_is_no_empty_pool(pool):
    nobody = "--pool cm.lab.test:9 --timeout 2"
    unseen = status(pool, nobody)
    assert (unseen["working"], unseen["hosts"], unseen["cores"], unseen["exit_status"]) == (
        None,
        None,
        None,
        3,
    )
    text = program(pool, f"status {nobody}").stdout
    assert text.startswith("Could not tell") and "cores" not in text
    done = program(pool, f"doctor --format prometheus {nobody}")
    assert done.returncode == 3 and not [it for it in samples(done.stdout) if not it.startswith("doctor_")]


def test_wait_returns_once_the_error_is_gone(pool):
    pool.cm.run("condor_off -negotiator")
    try:
        wait_for(lambda: warnings(pool), "the negotiator to be missed")
        too_short = program(pool, f"doctor --wait 1 --format nagios {PATIENT}")
        assert (too_short.returncode, plugin(too_short.stdout)[0]) == (2, "CRITICAL")
        command = pool.submit.argv(f"condor-dedicated doctor --wait 600 --format json {PATIENT}", "bob")
        waiting = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert waiting.stderr.readline().startswith("waiting: no negotiator")
    finally:
        pool.cm.run("condor_on -negotiator")
    output, _ = waiting.communicate(timeout=180)
    assert (waiting.returncode, json.loads(output)["exit_status"]) == (0, 0)


@pytest.mark.parametrize("case", ["behind-a-bigger-job", "held", "unquoted", "absent"])
def test_promtool_accepts_the_metrics(pool, case):
    text = doctor("--from", CORPUS / case, "--format", "prometheus").stdout
    assert "doctor_status" in samples(text)
    pool.submit.write("/tmp/it.prom", text)
    assert pool.submit.run("promtool check metrics < /tmp/it.prom 2>&1") == ""


def test_the_example_alerts_pass_promtool_and_use_real_metrics(pool):
    for file in (RULES, Path(__file__).with_name("alerts-test.yml")):
        pool.submit.write(f"/root/{file.name}", file.read_bytes())
    pool.submit.run(f"promtool check rules {RULES.name}; promtool test rules alerts-test.yml")
    exported = re.findall(r"# TYPE (\w+)", doctor("--demo", "--format", "prometheus").stdout)
    assert set(re.findall(r"condor_dedicated_\w+", RULES.read_text())) <= set(exported)
