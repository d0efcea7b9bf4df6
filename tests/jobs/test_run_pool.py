"""run, on a real pool with static slots."""

import pytest

from tests.lab.host import wait_for
from tests.lab.pool import DEDICATED, STATIC, Pool
from tests.support.workdir import WorkDir

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("jobs-run")]
SCRIPT = ("--mpi", "mpich")
AWKWARD = ["a b", "it's", '"q"', "x,y", "two\nlines", "$(X)", "$$(Name)", "", "-N", "back\\", "é*"]


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        yield pool.configure(exec=DEDICATED + STATIC).start()


@pytest.fixture
def workdir(pool):
    workdir = WorkDir(pool)
    yield workdir
    left = workdir.queue()
    if left:
        workdir.sh("condor_rm -all")
    assert left == []


def test_an_mpi_program_runs_across_hosts_and_leaves_nothing(workdir):
    workdir.sh("mpicc.mpich -o sum /opt/checkout/condor_dedicated/health/allreduce.c")
    done = workdir.run("-N", "5", "--", "./sum")
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == [f"rank {rank} of 5: sum 15" for rank in range(5)]
    assert "is running on exec[1-2].lab.test" in done.stderr
    assert workdir.files() == ["sum"]


def test_text_streams_files_and_the_exit_code_arrive_as_they_are(workdir):
    name, value = "a \"b' $(X) é", "v 'w' \"x\", $(Y) $ENV(HOME) $$ \\"
    workdir.write(name, "from a file\n")
    workdir.sh("mkdir data; echo from a folder > data/f")
    workdir.script(
        """echo "$PMI_RANK" > "result $PMI_RANK"; [ "$PMI_RANK" = 0 ] || exit 0
        printf '[%s]' "$V" "$COPIED" "$@"; cat - a\\ * data/f; seq 100000; echo to stderr >&2; exit 7""",
        "my prog",
    )
    options = ("-N", "2", *SCRIPT, "-i", name, "-i", "data/", "-e", f"V={value}", "-e", "COPIED")
    done = workdir.run(*options, "my prog", *AWKWARD, before="echo from stdin | COPIED=c")
    assert done.returncode == 7, done.stderr
    words = "".join(f"[{word}]" for word in [value, "c", *AWKWARD])
    numbers = "".join(f"{number}\n" for number in range(1, 100001))
    assert done.stdout == f"{words}from stdin\nfrom a file\nfrom a folder\n{numbers}"
    assert "to stderr\n" in done.stderr
    assert workdir.files() == [name, "data", "my prog", "result 0", "result 1"]


def test_two_runs_share_a_folder(workdir):
    streamed = workdir.start("-N", "1", *SCRIPT, "seq", "2000000")
    large = workdir.start("-N", "1", *SCRIPT, "--no-stream", "/usr/bin/head", "-c", "30000000", "/dev/zero")
    assert (streamed.wait(), large.wait()) == (0, 0), streamed.text("err") + large.text("err")
    assert streamed.text("out").split("\n") == [*map(str, range(1, 2000001)), ""]
    assert (len(large.text("out")), workdir.files()) == (30000000, [])


def test_output_comes_while_the_job_runs_and_ctrl_c_removes_it(workdir):
    run = workdir.start("-N", "2", *SCRIPT, "sh", "-c", "echo alive; sleep 900")
    run.until("out", "alive\nalive\n")
    run.signal("INT")
    assert (run.wait(), workdir.files()) == (130, [])
    assert "ending job" in run.text("err")


def test_a_waiting_job_is_explained_and_a_hang_up_removes_it(workdir):
    run = workdir.start("-N", "9", "--force", "true")
    run.until("err", "(9 nodes x 1 core) cannot start")
    run.signal("HUP")
    assert (run.wait(), workdir.files()) == (129, [])


def test_a_signal_during_submission_removes_the_job(workdir):
    slow = 'case "$*" in *-terse*) /usr/bin/condor_submit "$@" >&-; kill -TERM $PPID; exec sleep 900;; esac'
    workdir.script(f'{slow}\nexec /usr/bin/condor_submit "$@"', "condor_submit")
    run = workdir.start("-N", "9", "--force", "true", before="chmod +x condor_submit; PATH=$PWD:$PATH;")
    assert (run.wait(), workdir.files()) == (143, ["condor_submit"])
    assert "removed the job" in run.text("err")


def test_a_job_that_can_never_start_is_refused(workdir):
    done = workdir.run("-N", "2", "--memory", "2G", "true")
    assert (done.returncode, done.stdout, workdir.files()) == (125, "", [])
    assert "request-exceeds-slot" in done.stderr
    assert "submitted job" not in done.stderr


def test_a_broken_expression_is_refused(workdir):
    done = workdir.run("-N", "2", "--requirements", "Memory >", "true")
    assert (done.returncode, workdir.files()) == (125, [])
    assert "condor_submit refuses" in done.stderr


def test_a_pool_that_cannot_be_seen_does_not_stop_a_job(workdir):
    workdir.script("echo Error: no collector >&2; exit 1", "condor_status")
    done = workdir.run("-N", "1", *SCRIPT, "echo", "ran", before="chmod +x condor_status; PATH=$PWD:$PATH")
    assert (done.returncode, done.stdout) == (0, "ran\n"), done.stderr
    assert "could not tell whether this job can start" in done.stderr


def test_a_held_job_is_explained_and_removed(workdir):
    run = workdir.start("-N", "9", "--force", "true")
    run.until("err", "submitted job")
    workdir.sh("condor_hold -reason 'over quota' -all")
    assert (run.wait(), workdir.files()) == (125, [])
    assert "is held: over quota" in run.text("err")
    assert "job-held" in run.text("err")
    assert "condor_release" not in run.text("err")


def test_a_fault_on_a_node_does_not_run_the_job_for_ever(workdir):
    done = workdir.run("-N", "2", *SCRIPT, "--submit-line", "transfer_output_files = never-written", "true")
    assert (done.returncode, workdir.files()) == (125, []), done.stderr
    assert "never-written" in done.stderr


def test_a_detached_job_and_a_written_one_have_all_they_need(workdir):
    workdir.script('cat; echo "$@"')
    words = ("-N", "1", *SCRIPT, "./prog", "a  b")
    assert workdir.run("--write", "job.sub", *words, before="echo written |").returncode == 0
    assert workdir.queue() == []
    done = workdir.run("--detach", *words, before="echo detached |")
    assert done.stdout.strip().isdecimal(), done.stderr
    workdir.sh("condor_submit job.sub")
    wait_for(lambda: not workdir.queue(), "both jobs to end", 240)
    assert workdir.sh("cat job.sub.files/out.0 condor-dedicated-*/out.0") == "written\na  b\ndetached\na  b\n"
