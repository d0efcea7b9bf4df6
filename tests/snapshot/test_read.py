import io
import re
import shlex
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_dedicated.snapshot.model import Gap
from condor_dedicated.snapshot.saved import sources
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.util.errors import Problem
from tests.snapshot.samples import CASES, CORPUS, DATA, read_case, read_files, recorded, without_gaps

SLOTS, JOBS = recorded("slots.txt"), recorded("jobs.txt")
COMMANDS = {
    "slots.txt": "condor_status -long",
    "jobs.txt": "condor_q -allusers -long",
    "SchedLog": "tail -200 /var/log/condor/SchedLog",
    "schedds.txt": "condor_status -schedd -l",
    "submitters.txt": "condor_status -submitters -l",
    "negotiators.txt": "condor_status -negotiator -l",
    "masters.txt": "condor_status -master -l",
}


@pytest.mark.parametrize("case", CASES)
def test_a_recording_reads_whole(case):
    snapshot = read_case(case)
    assert len(snapshot.slots) == recorded("slots.txt", case).count("\nName = ")
    assert len(snapshot.jobs) == recorded("jobs.txt", case).count("\nProcId = ")
    assert snapshot.taken == int(re.search(r"ServerTime = (\d+)", recorded("jobs.txt", case))[1])
    assert [config.host for config in snapshot.configs] == [
        "exec1.lab.test",
        "exec2.lab.test",
        "submit.lab.test",
    ]
    assert ([gap.what for gap in snapshot.gaps], snapshot.partial) == (["job.sub"], set())


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.strip(),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\n", "  \n    "),
        lambda text: "> " + text.replace("\n", "\n> "),
        lambda text: f"Hello,\nhere it is:\n```\n{text}```\nThanks\n",
        lambda text: f"PS C:\\Users\\al> condor_status -long\n{text.strip()}\nPS C:\\Users\\al> ",
        lambda text: f"-- Schedd: submit.lab.test : <192.0.2.11:9618?... @ 12/25/26 17:12:04\n{text}",
        lambda text: text + text,
        lambda text: text.replace(" ", "\xa0"),
        lambda text: f"\x1b]0;al@submit\x07\x1b[01;32mal@submit\x1b[00m:~$ condor_q -l\n\x1b[?2004l{text}",
    ],
)
@pytest.mark.parametrize("name", ["slots.txt", "jobs.txt", "schedds.txt"])
def test_however_it_was_saved_it_reads_the_same(tmp_path, name, saved):
    clean = read_snapshot([str(CORPUS / "ok-static" / name)])
    assert read_files(tmp_path, {"anything": saved(recorded(name))}) == clean


@pytest.mark.parametrize("case", ["ok-static", "no-negotiator", "no-startd", "claims-lost"])
def test_a_whole_terminal_session_in_one_file(tmp_path, case):
    session = "".join(
        f"[alice@submit ~]$ {command}\n{recorded(name, case)}" for name, command in COMMANDS.items()
    )
    for host in ("exec1", "exec2", "submit"):
        session += f"root@{host}:~# condor_config_val -summary\n" + recorded(
            f"{host}.lab.test.config-summary", case
        )
    assert read_files(tmp_path, {"ticket.txt": session + "root@submit:~# "}) == without_gaps(read_case(case))


@pytest.mark.parametrize("before", ["SchedLog", "exec1.lab.test.config-summary"])
def test_files_joined_with_nothing_between(tmp_path, before):
    apart = read_files(tmp_path, {before: recorded(before), "s": SLOTS, "j": JOBS})
    assert read_files(tmp_path, {before: recorded(before) + SLOTS + JOBS}) == apart


def test_forms_may_be_mixed_on_standard_input(monkeypatch):
    text = b"$ condor_q -xml\n".join(
        (DATA / "dumps" / name).read_bytes() for name in ("slots.json", "jobs.xml")
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text + recorded("masters.txt").encode())))
    snapshot = read_snapshot(["-"])
    assert (len(snapshot.slots), len(snapshot.jobs), len(snapshot.masters)) == (1, 1, 4)


def test_what_was_not_sent_is_unknown(tmp_path):
    snapshot = read_files(tmp_path, {"a": JOBS})
    assert (snapshot.slots, snapshot.negotiators, snapshot.log) == (None, None, None)


def test_an_empty_dump_counts_only_when_the_collector_answered(tmp_path):
    assert read_files(tmp_path, {"slots.txt": "", "s": recorded("schedds.txt")}).slots == ()
    assert read_files(tmp_path, {"machines.json": "[\n]\n", "s": recorded("schedds.txt")}).slots == ()
    assert read_files(tmp_path, {"slots.txt": "", "j": JOBS}).slots is None
    assert read_files(tmp_path, {"queue.txt": "\n", "s": SLOTS}).jobs == ()
    assert read_files(tmp_path, {"notes.txt": "", "job.err": "", "s": SLOTS}).jobs is None


def test_a_tool_that_failed_is_not_an_empty_pool(tmp_path):
    failure = "Error: communication error\nCEDAR:6001:Failed to connect to <192.0.2.10:9618>\n"
    files = {
        "slots.txt": failure,
        "session": f"$ condor_status -l\n{failure}$ ",
        "s": recorded("schedds.txt"),
    }
    assert read_files(tmp_path, files).slots is None


def test_an_unreadable_line_is_reported_by_number(tmp_path):
    lines = SLOTS.split("\n")
    lines[19] = 'Oops = "unfinished'
    snapshot = read_files(tmp_path, {"s.txt": "\n".join(lines), "j": JOBS})
    assert (snapshot.gaps, snapshot.partial) == ((Gap("s.txt", "line 20 cannot be read"),), {"slots"})
    assert len(snapshot.slots) == 8


@pytest.mark.unix
@settings(max_examples=60)
@given(st.integers(SLOTS.index("\n\n") + 3, len(SLOTS)))
def test_a_cut_never_passes_off_part_of_a_slot_as_whole(tmp_path_factory, length):
    text = SLOTS[:length]
    snapshot = read_files(tmp_path_factory.mktemp("cut"), {"s": text})
    whole = {slot["Name"]: slot for slot in read_case("ok-static").slots}
    assert all(slot["Start"] == whole[slot["Name"]]["Start"] for slot in snapshot.slots)
    if len(snapshot.slots) < text.rstrip().count("\n\n") + 1:
        assert snapshot.partial == {"slots"}
        assert re.search(r"line \d+", snapshot.gaps[0].why)


@pytest.mark.parametrize("end", ["ClusterId = 1\n", "JobUniverse = 11\n", "(TARGET.OpSys"])
def test_a_cut_job_is_kept_and_marked(tmp_path, end):
    snapshot = read_files(tmp_path, {"j": JOBS[: JOBS.index(end) + len(end)]})
    assert (len(snapshot.jobs), snapshot.partial) == (1, {"jobs"})
    assert "cut short at line" in snapshot.gaps[0].why


def test_a_missing_start_is_noticed(tmp_path):
    snapshot = read_files(tmp_path, {"s": SLOTS[SLOTS.index("DetectedCpus") :]})
    assert (len(snapshot.slots), snapshot.partial) == (7, {"slots"})


def test_a_projection_is_recognised_and_marked(tmp_path):
    text = 'DedicatedScheduler = "x"\nName = "slot1@a"\n\nCpus = 1\nName = "slot2@a"\n\n'
    snapshot = read_files(tmp_path, {"p": text})
    assert (len(snapshot.slots), snapshot.partial) == (1, {"slots"})
    assert "-attributes" in snapshot.gaps[0].why


def test_a_constraint_in_the_prompt_marks_the_slots(tmp_path):
    assert read_files(tmp_path, {"p": f"$ condor_status -long -const 'Cpus>0'\n{SLOTS}"}).partial == {"slots"}


def test_the_log_keeps_what_matters_and_no_ad_or_secret(tmp_path):
    log = (
        "12/25/26 17:12:04.123 (pid:64) (D_ALWAYS) Found 0 potential dedicated resources in 0 seconds\n"
        "12/25/26 17:12:05 (pid:64) Number of Active Workers 0\n"
        "12/25/26 17:12:06 (pid:64) Can't find address of startd in match ad:\n"
        'Name = "slot1@a"\nMyType = "Machine"\n'
        "2026-12-25 17:12:07 Request was NOT accepted for claim <192.0.2.1:9618>#17#4#[x]abcdef for bob\n"
    )
    snapshot = read_files(tmp_path, {"log": log})
    assert snapshot.slots is None
    assert [(line.stamp, line.message) for line in snapshot.log] == [
        ("12/25/26 17:12:04.123", "Found 0 potential dedicated resources in 0 seconds"),
        ("2026-12-25 17:12:07", "Request was NOT accepted for claim <192.0.2.1:9618>#... for bob"),
    ]


def test_rotated_logs_are_put_in_order(tmp_path):
    line = "{} 00:00:00 Found {} potential dedicated resources\n"
    files = {"SchedLog": line.format("01/01/27", 2), "SchedLog.old": line.format("12/31/26", 1)}
    assert [line.message[6] for line in read_files(tmp_path, files).log] == ["1", "2"]


def test_other_things_in_a_folder_are_named_and_skipped(tmp_path):
    read_files(tmp_path, {"s": SLOTS, "core": b"\x7fELF\2\1\1" + bytes(9), "notes.md": "Hello\n"})
    (tmp_path / "old").mkdir()
    gaps = read_snapshot([str(tmp_path)]).gaps
    assert [(gap.what, gap.why[:8]) for gap in gaps] == [
        (name, "skipped:") for name in ("core", "notes.md", "old")
    ]


def test_nothing_usable_is_a_problem(tmp_path):
    with pytest.raises(Problem, match=r"(?s)nothing to diagnose.*-long.*notes: skipped"):
        read_files(tmp_path, {"notes": "Hello\n"})
    with pytest.raises(Problem, match=r"cannot read .*absent"):
        read_snapshot([str(tmp_path / "absent")])


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES", 1000)
    with pytest.raises(Problem, match="limit"):
        read_files(tmp_path, {"s": SLOTS})


def test_a_pipe_past_the_limit_is_refused_without_being_held_in_memory(monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES", 20 << 20)
    monkeypatch.setattr(sources, "_MOST_HELD", 1 << 20)
    endless = SimpleNamespace(seekable=lambda: False, read=bytes)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: False, buffer=endless))
    tracemalloc.start()
    try:
        with pytest.raises(Problem, match="standard input is larger than 20 MiB"):
            read_snapshot(["-"])
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.unix
@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("truncate -s 2G big; {} < big", "standard input is larger than 1024 MiB"),
        ("truncate -s 900M big; {} < big", "too large for the memory"),
    ],
)
def test_too_much_input_is_refused_under_a_memory_cap(tmp_path, line, why):
    doctor = f"(ulimit -v 400000; {shlex.quote(sys.executable)} -m condor_dedicated doctor --from -)"
    done = subprocess.run(line.format(doctor), shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), why in done.stderr) == (3, 1, True), done.stderr


PIECES = [
    *JOBS.split("\n")[:40],
    *'[]{}"\\=,$>\n\ufeff',
    '[{"',
    "<c>",
    "</c>",
    "<classads>",
    "<?xml",
    "\n\n",
]
PIECES += [
    "$ condor_status -l\n",
    "# from /etc\n",
    "A @=x\n",
    "12/25/26 17:12:04 RESCHEDULE\n",
    "ClusterId = 1\n",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30))
def test_any_text_gives_a_snapshot_or_a_problem(tmp_path_factory, pieces):
    with suppress(Problem):
        snapshot = read_files(tmp_path_factory.mktemp("any"), {"x": "".join(pieces)})
        assert snapshot.jobs or snapshot.log or snapshot.configs
