"""Scripts give the same files and exit code under batch as under Debian's Slurm, on the same hosts."""

import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.lab import slurm
from tests.lab.host import wait_for
from tests.lab.pool import Pool
from tests.slurm.task_view import undocumented, views

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("batch")]
SCRIPTS = Path(__file__).parents[1] / "data/sbatch"
ARGUMENTS = {"workflow.sh": "input.txt", "export.sh": "'a b' '$(c)'"}
SHARED = ("mpi.sh", "workflow.sh")  # these also run in a shared folder
# It puts a real mpirun at the front of PATH, as every site's does.
MODULE = "#%Module\nprepend-path PATH /opt/site-mpi\nsetenv SITE_MPI loaded\n"
SUITE = "trixie"  # the Slurm of forky has no PMIx
# Slurm's srun says this whenever the step before has not quite left.
WAITS_FOR_STEP = re.compile(r"(?m)^srun: (Job \d+ step creation|Step created).*\n")
BATCH = "condor-dedicated batch --timeout 90"


@pytest.fixture(scope="module")
def pool():
    """Partitionable slots and default timers, after init. /shared is one folder on all hosts."""
    with (
        tempfile.TemporaryDirectory() as shared,
        Pool(2, [slurm.layer(SUITE)], {"/shared": shared}, SUITE, default_timers=True) as pool,
    ):
        for host in pool.hosts.values():
            host.run("mount -o remount,rw,bind /shared; chmod 777 /shared; mkdir /opt/modules /opt/site-mpi")
            host.run("ln -s /usr/bin/mpirun /opt/site-mpi")
            host.write("/opt/modules/site-mpi", MODULE)
        as_owner = "UID_DOMAIN = lab.test\nTRUST_UID_DOMAIN = true\n"
        numbers = "SCHEDD_CLUSTER_INITIAL_VALUE = 70000\n"  # so that no other number looks like a job's
        pool.configure(submit=as_owner + numbers, exec=as_owner + slurm.GPUS)
        for host in pool.hosts.values():
            host.run(f"condor-dedicated init --scheduler {pool.submit.name}")
        slurm.start(pool.start(), accounting=True)
        pool.submit.run("condor-dedicated wrappers --slurm /opt/commands")
        shutil.copytree(SCRIPTS, Path(shared, "template"))
        pool.submit.run(
            """cd /shared/template; mpicc.openmpi -o hello hello.c; mpicc.mpich -o hello-mpich hello.c
            mkdir logs sub; seq 11 15 > input.txt; chmod +x meet.py"""
        )
        yield pool


def outcome(pool, folder, command, before=""):
    """The exit code and the text files that a command leaves in a copy of the template."""
    done = pool.submit.attempt(
        f"cp -r /shared/template {folder}; cd {folder}; {before} export KEPT=1 DROPPED=1; {command}",
        "alice",
        400,
    )
    files, top = {}, pool.submit.path(folder)
    for path in top.rglob("*"):
        name = str(path.relative_to(top))
        if path.is_file() and not re.match(r"\.condor-dedicated|hello|meet|job\.sub|my\.dag|.*\.sh$", name):
            text = WAITS_FOR_STEP.sub("", path.read_text())
            files[re.sub(r"(?<=[-_])\d+(?=\.(out|err)|_)", "JOB", name)] = text
    return done.returncode, files, done.stderr


@pytest.mark.parametrize("script", sorted(path.name for path in SCRIPTS.glob("*.sh")))
def test_a_script_gives_what_it_gives_under_slurm(pool, script):
    line, crlf = f"--wait {script} {ARGUMENTS.get(script, '')}", f"sed -i 's/$/\\r/' {script};"
    places = [("/home/alice", crlf), *[("/shared", "")] * (script in SHARED)]
    with ThreadPoolExecutor() as threads:
        expected = threads.submit(outcome, pool, f"/shared/slurm-{script}", f"sbatch {line}")
        if script == "side-by-side.sh":  # it has a fixed port
            expected.result()
        found = [outcome(pool, f"{top}/batch-{script}", f"{BATCH} {line}", before) for top, before in places]
    code, files, said = expected.result()
    assert any(name != "input.txt" and text for name, text in files.items()), said
    for its_code, its_files, said in found:
        assert (its_files, its_code) == (files, code), said
        assert not code or f"exit code {code}; see " in said or "tasks failed" in said


@pytest.mark.parametrize(
    "shape",
    [
        "-N2 --ntasks-per-node=2 -c2 --mem-per-cpu=256 --gres=gpu:2 -t 10",
        "-N2 -n3 --mem=512M",
        "-N1 -n2 --gpus-per-task=1 --mem=512M",
        "-N2 --exclusive",
    ],
)
def test_a_task_sees_of_itself_what_it_sees_under_slurm(pool, shape):
    top = pool.submit.run("mktemp -d -p /shared", "alice").strip()

    def seen(tool):
        folder = f"{top}/{tool.split()[0]}"
        line = f"mkdir {folder}; cp -r /shared/template {folder}/job; cd {folder}/job"
        pool.submit.run(f"{line}; {tool} --wait {shape} view/job.sh", "alice", 400)
        assert not WAITS_FOR_STEP.sub("", pool.submit.run(f"cat {folder}/job/slurm-*.out"))
        return views(pool.submit.path(f"{folder}/job/seen"))

    slurms, ours = pool.each(seen, ["sbatch", BATCH])
    assert (sorted(ours), undocumented(slurms, ours)) == (sorted(slurms), {})
    for task, view in ours.items():
        assert view["SLURM_PROCID"] == task.partition(".")[2]
        assert task == "script.0" or view["ulimit -n"] == "900"
        if "SLURM_STEP_GPUS" in slurms[task]:
            assert view["CUDA_VISIBLE_DEVICES"] == view["SLURM_STEP_GPUS"] == slurms[task]["SLURM_STEP_GPUS"]


def test_the_commands_print_what_slurms_print(pool):
    """In the formats that workflow tools use."""

    def printed(top):
        line = f"mkdir {top}; cd {top}; bash /shared/template/view/commands.sh"
        return pool.submit.run(f"PATH=/opt/{top}:$PATH; {line}", "bob", 400).splitlines()

    slurms, ours = pool.each(printed, ["slurm", "commands"])
    assert len(slurms) > 60
    assert ours == slurms


def test_a_job_waits_for_those_that_it_depends_on_and_sees_their_results(pool):
    code, files, said = outcome(
        pool,
        "/home/alice/chain",
        f"""first=$({BATCH} -o /dev/null --wrap 'sleep 5; echo made > made')
        never=$({BATCH} -d afternotok:$first --wrap 'echo ran > never')
        {BATCH} --wait -d afterok:$first -o second --wrap 'cat made; echo $SLURM_JOB_ID' > number
        condor-dedicated attach $never""",
    )
    assert (code, files["second"], "never" in files) == (125, f"made\n{files['number']}", False), said
    assert "afternotok" in said


def test_open_mpi_runs_two_programs_and_a_real_mpirun_finds_the_nodes(pool):
    """Debian's own mpirun crashes on `a : b`, under Slurm too."""
    script = "mpirun -n 1 ./hello 10 : -n 3 ./hello; "
    script += "/usr/bin/mpirun ./hello 2; /usr/bin/mpirun.mpich ./hello-mpich 3"
    code, files, said = outcome(pool, "/shared/real", f"{BATCH} -W -N2 -n4 -o out -e err --wrap '{script}'")
    sums = sorted(map(int, re.findall(r"of 4: sum (\d+)", files["out"])))
    assert (code, sums) == (0, [8] * 4 + [12] * 4 + [13] * 4), (said, files)
    assert "MPI_APPNUM is 0" in files["err"]


def test_dagman_runs_a_written_file_with_its_variables(pool):
    dag = 'JOB a job.sub\nJOB b job.sub\nVARS a case="x y" n="1"\nVARS b case="z" n="2"\nPARENT a CHILD b\n'
    code, files, said = outcome(
        pool,
        "/home/alice/dag",
        f"""printf '#!/bin/sh\\nsrun printf "[%%s]" "$@" "$N"; [ $N = 1 ] || cat out.1' > job.sh
        {BATCH} --write job.sub --export 'N=$(n)' -o 'out.$(n)' job.sh '$(case)' '$(other)' '$(Cluster)'
        printf '{dag}' > my.dag; condor_submit_dag my.dag; condor_wait my.dag.dagman.log""",
    )
    first = "[x y][$(other)][$(Cluster)][1]"
    assert (code, files.get("out.2")) == (0, f"[z][$(other)][$(Cluster)][2]{first}"), (said, files)


def test_an_array_of_parallel_jobs_is_cancelled_with_its_files(pool):
    script = "srun sh -c 'echo begun > $SLURM_ARRAY_TASK_ID.$SLURM_PROCID; echo up; sleep 900'"
    pool.submit.run("mkdir cancel", "alice")
    pool.submit.write("/home/alice/cancel/job.sh", f"#!/bin/sh\n#SBATCH -N2 -a 1-3%1 -o out.%a\n{script}\n")
    job, folder = (
        int(pool.submit.run(f"cd cancel; {BATCH} job.sh", "alice")),
        pool.submit.path("/home/alice/cancel"),
    )
    wait_for(
        lambda: (folder / "out.1").exists() and (folder / "out.1").read_text() == "up\nup\n", "task 1", 200
    )
    pool.submit.run(f"condor-dedicated cancel {job}", "alice")
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["1.0", "1.1", "job.sh", "out.1"]
    assert "cancelled" in (folder / "out.1").read_text()
    assert pool.submit.run("condor_q -af ClusterId") == ""
