"""status as people see it. To accept a change in the golden files: UPDATE_GOLDEN=1 pytest tests/status."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from condor_dedicated.classads.ad import quote
from condor_dedicated.cli.main import app
from condor_dedicated.diagnosis.model.cores import CoreUse, HostCores
from condor_dedicated.report.page import Page
from condor_dedicated.report.status_map import MOST_ROWS, write_map
from condor_dedicated.snapshot.saved.snapshot_file import to_text
from tests.report import large_pool
from tests.support.corpus import CORPUS, program
from tests.support.snapshots import job, slot, snapshot

GOLDEN = Path(__file__).parent / "golden"


def shown(*arguments):
    return CliRunner().invoke(app, ["status", *map(str, arguments)], catch_exceptions=False)


def saved(folder, pool):
    (folder / "pool.json").write_text(to_text(pool))
    return folder / "pool.json"


def compare(name, done, status):
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / f"{name}.txt").write_text(done.stdout)
    assert (done.output, done.exit_code) == ((GOLDEN / f"{name}.txt").read_text(), status)
    assert done.stdout.isascii() and max(map(len, done.stdout.splitlines())) <= 80


@pytest.mark.unix
@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("behind-a-bigger-job", 0),
        ("leftover-claims", 0),
        ("one-host-forgotten", 0),
        ("no-negotiator", 2),
        ("busy-with-serial/slots.txt", 3),
        ("busy-with-parallel/jobs.txt", 3),
    ],
)
def test_a_recording(path, status):
    compare(path.removesuffix(".txt").replace("/", "-"), shown("--from", CORPUS / path), status)


def test_the_demo():
    done = program("status", "--demo")
    assert done.stdout.startswith("DedicatedScheduler@submit.lab.test is not working: no slot names it.\n")
    assert done.returncode == 2


@pytest.mark.unix
def test_a_thousand_hosts(tmp_path):
    file = saved(tmp_path, large_pool())
    compare("large", shown("--from", file), 0)
    lines = shown("--from", file, "--all").stdout.splitlines()
    assert sum(line.startswith(("  node", "  pc")) for line in lines) == 1000
    assert sum(" alice " in line for line in lines) == 41


@pytest.mark.unix
def test_odd_names_stay_text_through_a_cp1252_pipe(tmp_path):
    name = quote("[bold]\u8a08\u7b97\x1b[2J\n" + "x" * 200)
    pool = snapshot([slot(Machine=name), slot("exec2")], [job(Owner=name)])
    done = subprocess.run(
        [sys.executable, "-m", "condor_dedicated", "status", "--from", saved(tmp_path, pool)],
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"[bold]\\u8a08" in done.stdout and b"\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_nothing_to_read_is_a_message(tmp_path):
    done = program("status", "--from", tmp_path / "absent")
    assert (done.returncode, done.stdout) == (3, "")
    assert "absent" in done.stderr and "Traceback" not in done.stderr


CORES = st.fixed_dictionaries({use: st.sampled_from([0, 0, 1, 7, 512]) for use in CoreUse})


@settings(max_examples=30)
@given(st.lists(st.tuples(st.text(max_size=40), CORES, st.integers(1, 20)), min_size=1, max_size=30))
def test_any_map_is_small_and_leaves_out_no_host_or_use(families):
    hosts = [HostCores(f"h{name}{n}", cores) for name, cores, size in families for n in range(size)]
    page = Page(80)
    write_map(page, hosts, everything=False)
    lines = page.text.plain.split("\n")
    rows = [line for line in lines if line.startswith("  h")]
    assert len(rows) <= MOST_ROWS and max(map(len, lines)) <= 80
    assert sum(int(row[27:].split()[0]) for row in rows) == len(hosts)
    marks = {mark for row in rows for mark in row[50:]}
    assert marks == {
        mark for mark, use in zip("#si.x-rd?", CoreUse) if any(host.cores[use] for host in hosts)
    }
