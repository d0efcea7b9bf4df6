"""Time limits and cancelling, with fake starters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.launcher.shared.interface import CANCELLED, TIME_LIMIT, parse_signal, parse_time

WAITS = ("--mpi=none", "sh", "-c", "mkdir a; touch a/$RANK ready; while :; do sleep 0.1; done")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 5400),
        ("0:20", 20),
        ("1:02:03", 3723),
        ("2-3", 183600),
        ("1-0:30", 88200),
        (" 1-12:00:01", 129601),
    ],
)
def test_slurms_forms_of_a_time(text, seconds):
    assert parse_time(text) == seconds


@given(st.text("0123:-. h", max_size=9))
def test_a_time_is_read_or_refused(text):
    try:
        assert parse_time(text) >= 0
    except ValueError:
        return
    assert not set(text.strip()) & set(". h")


def test_the_forms_of_a_signal():
    assert [parse_signal(text) for text in ("usr1@5", "SIGTERM", "12@0")] == [
        ("SIGUSR1", 5),
        ("SIGTERM", 60),
        ("SIGUSR2", 0),
    ]
    with pytest.raises(ValueError, match="NAME@SECONDS"):
        parse_signal("B:USR1@5")


@pytest.mark.unix
@pytest.mark.parametrize(
    ("options", "ad", "source"),
    [
        (["--time=10"], {"AllowedJobDuration": 9000}, "--time"),
        (["--time=1-0"], {"AllowedExecuteDuration": 600}, "AllowedExecuteDuration"),
        ([], {"AllowedJobDuration": 600}, "AllowedJobDuration"),
        (
            [],
            {"PeriodicRemove": b"(JobStatus == 2) && (time() - EnteredCurrentStatus) > 10 * 60"},
            "PeriodicRemove",
        ),
    ],
)
def test_the_shortest_limit_ends_the_job_and_its_files_come_back(job, options, ad, source):
    job.ad |= ad
    job.once("ready", 0, lambda: job.clock.skip(600))
    assert job.run(*options, *WAITS, nodes=1) == TIME_LIMIT
    assert job.chirp.events == [f"condor_mpirun: the time limit of 600 s is reached ({source})"]
    assert "a/0" in job.results()


@pytest.mark.unix
def test_every_rank_gets_the_signal_and_may_end_well(job):
    script = "trap 'touch got.$RANK; exit 0' USR1; touch ready; while :; do sleep 0.1; done"
    job.once("ready", 0, lambda: job.once("ready", 1, lambda: job.clock.skip(30)))
    assert job.run("--time=10", "--signal=USR1@570", "--mpi=none", "sh", "-c", script) == 0
    assert {"got.0", "got.1"} <= set(job.results())


@pytest.mark.unix
def test_a_file_in_the_jobs_folder_cancels_it(job):
    job.once("ready", 1, (job.iwd / "cancel").touch)
    assert job.run("--job-folder=.", *WAITS) == CANCELLED
    assert {"a/1", "cancel"}.intersection(job.results()) == {"a/1"}
