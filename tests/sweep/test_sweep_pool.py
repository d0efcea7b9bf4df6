"""Sweeps with real daemons, partitionable slots and default timers, on a pool that `init` has configured."""

import csv

import pytest

from tests.lab.host import wait_for
from tests.lab.pool import Pool
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("sweep")]
TEXTS = ['a "b" $(x) $$(y) $ENV(HOME)\\', "two\nlines", "é,;'`id`", "=1+1", "-n", "../..", "A", "a", " "]


@pytest.fixture(scope="module")
def pool():
    with Pool(default_timers=True) as pool:
        pool.start()
        pool.each(lambda host: host.run("condor-dedicated init --reconfig"), pool.hosts.values())
        yield pool


@pytest.fixture
def workdir(pool):
    return WorkDir(pool)


def sweep(workdir, *words, folder="out"):
    return workdir.run("--output-dir", folder, *words, command="sweep")


def collected(workdir, arguments="out"):
    text = workdir.sh(f"condor-dedicated sweep --collect {arguments}")
    return list(csv.DictReader(text.splitlines(keepends=True)))


def test_text_stays_text_and_only_what_failed_runs_again(workdir):
    with (workdir.path / "cases.csv").open("w") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(TEXTS)])
    workdir.sh('for n in $(seq 0 8); do echo $n >"mesh $n"; done; echo 7 >status')
    workdir.script("""mkdir sub; printf '%s|%s' "$2" "$V" >sub/got; echo "mesh = $(cat "$1")" >result.txt
        [ "$2" != a ] || exit 7""")
    words = ("--table", "cases.csv", "--verbatim", "-e", "V={text}", "-i", "status", "--wait")
    words, folder = (*words, "./prog", "mesh {id}", "{text}"), "o, $(x)"
    done = sweep(workdir, *words, folder=folder)
    assert done.returncode == 7 and "task id=7,text=a failed with exit code 7" in done.stderr, done.stderr
    got = sorted(workdir.path.glob("o*/*/sub/got"))
    assert [path.read_text() for path in got] == [f"{text}|{text}" for text in TEXTS]
    assert workdir.sh("ls o*/id=6,text=A").split() == ["result.txt", "stderr", "stdout", "sub"]

    workdir.write("status", "0")
    assert "other input in status" in sweep(workdir, *words, folder=folder).stderr
    workdir.sh("echo 7 >status; sed -i 's/exit 7/true/' prog")
    times = [path.stat().st_mtime_ns for path in got]
    done = sweep(workdir, *words, folder=folder)
    assert done.returncode == 0 and "submitted 1 task" in done.stderr, done.stderr
    assert [n for n, path in enumerate(got) if path.stat().st_mtime_ns != times[n]] == [7]
    rows = collected(workdir, "o* --file result.txt")
    assert [(row["state"], row["mesh"]) for row in rows] == [("succeeded", str(n)) for n in range(9)]
    assert [row["text"] for row in rows[2:5]] == [TEXTS[2], "'=1+1", "'-n"]
    done = sweep(workdir, *words, folder=folder)
    assert (done.returncode, done.stdout, "nothing to do" in done.stderr) == (0, "", True)


def test_a_limit_on_tasks_evictions_and_cancelling(pool, workdir):
    workdir.script("exec sleep 987")
    words = ("--each", "n=1..500", "--max-running", "2", "./prog", "{n}")
    waiting = workdir.start("--output-dir", "out", "--wait", *words, command="sweep")
    waiting.until("err", "2 running")
    job, log = waiting.text("out").strip(), workdir.path / "out/.sweep/1/job.log"
    listed = workdir.sh(f"condor_q {job} -af:t CondorDedicatedSweep JobDescription CondorDedicatedTaskName")
    assert listed.splitlines() == [f"{workdir.folder}/out\t./prog '{{n}}'\tn={n}" for n in (1, 2)]
    again = sweep(workdir, *words)
    assert (again.stdout, "in the queue already" in again.stderr) == (f"{job}\n", True), again.stderr
    for starts in (1, 2, 3):
        wait_for(lambda n=starts: log.read_text().count(f"001 ({int(job):03}.000") == n, log.read_text, 200)
        workdir.sh(f"condor_vacate_job {job}.0")
    waiting.until("err", "task n=1 was cut off 3 times, so tasks may outlast the machines")
    workdir.sh(f"condor_rm {job}")
    assert waiting.wait() == 125 and "500 removed" in waiting.text("err"), waiting.text("err")
    left = lambda: any(host.attempt("pgrep -f 'sleep 98[7]'").stdout for host in pool.execs)  # noqa: E731
    wait_for(lambda: not left(), "the programs to end")


def test_a_venv_that_only_the_submit_host_has_with_a_time_limit(workdir):
    workdir.sh("python3 -m venv --without-pip env")
    workdir.sh("for site in env/lib/*/site-packages; do echo 'print(42, flush=True)' >$site/mine.py; done")
    code = "import mine, os, time; open('rank', 'w').write(os.environ['RANK']); time.sleep({seconds})"
    done = sweep(
        workdir, "--each", "seconds=0,999", "--activate", "env", "-t", "0:15", "--wait", "python", "-c", code
    )
    assert done.returncode == 124, done.stderr + workdir.sh("cat out/*/stderr")
    assert [(row["exit_code"], row["result"]) for row in collected(workdir)] == [("0", "42"), ("124", "42")]
    assert workdir.sh("cat out/*/rank") == "00"


def test_a_sweep_that_fits_no_slot_is_refused(workdir):
    done = sweep(workdir, "--each", "n=1..3", "--memory", "1T", "echo", "{n}")
    assert (done.returncode, done.stdout, "not submitted" in done.stderr) == (125, "", True), done.stderr
    assert not workdir.sh("ls out")


def test_parallel_tasks_are_jobs_of_their_own(pool, workdir):
    workdir.write("mesh-2", "")
    workdir.script(
        'echo "rank$RANK = $1 of $WORLD_SIZE"; ls mesh* >seen.$RANK 2>&1; [ "$1" != mesh-3 ] || exit 9'
    )
    done = sweep(workdir, "--each", "n=1..3", "-N", "2", "--mpi", "none", "--wait", "./prog", "mesh-{n}")
    assert done.returncode == 9 and "1 of 3 tasks did not succeed" in done.stderr, done.stderr
    rows = collected(workdir)
    assert [row["state"] for row in rows] == ["succeeded", "succeeded", "failed"]
    assert [(row["rank0"], row["rank1"]) for row in rows[:2]] == [(f"mesh-{n} of 2",) * 2 for n in (1, 2)]
    assert workdir.sh("cat out/n=2/seen.1") == "mesh-2\n"
    assert "Caught signal" not in pool.submit.run("cat /var/log/condor/SchedLog")
