"""The shell of an allocation and its nodes, with fake starters. An output folder gives those copies."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from condor_dedicated.jobs.submit.credentials import file_patterns
from condor_dedicated.launcher.batch import interactive
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.launcher.shared.interface import CANCELLED, CONTACT_FILE
from condor_dedicated.slurm.alloc.calls import Calls
from condor_dedicated.slurm.alloc.channel import Channel, take_contact
from condor_dedicated.slurm.alloc.edits import Edits
from condor_dedicated.slurm.alloc.shell import shell_variables, write_commands
from condor_dedicated.util.errors import Problem
from tests.lab.host import wait_for

pytestmark = pytest.mark.unix


def hold(job, client, **fields):
    """The job's exit status, and what `client(contact, edits)` has returned."""
    here, own = str(job.iwd), job.folder / "own"
    own.mkdir()
    description = BatchJob("job", here, here, here, os.devnull, os.devnull, tasks=[1, 1], **fields)
    description = description._replace(is_interactive=True, credentials=file_patterns())
    job.inputs = {"script": "#!/bin/sh\n", "batch": json.dumps(description._asdict())}
    edits = Edits(description)
    with ThreadPoolExecutor() as threads:
        result = threads.submit(lambda: client(wait_for(lambda: take_contact(own), "node 0"), edits))
        status = job.run("--batch=batch", "--output-dir=.", f"--job-folder={own}", "./script")
    assert not (own / CONTACT_FILE).exists()
    return status, result.result()


def shell(job, script, **fields):
    """What the script prints. The job must end as that does."""

    def client(contact, edits):
        channel, commands, status = Channel(contact, edits), job.folder / "condor-dedicated-alloc-bin-0", 99
        try:
            commands.mkdir()
            write_commands(commands)
            variables = shell_variables(commands, channel.held, str(job.iwd))
            Calls(commands, channel, variables)
            words = ["bash", "-c", f"exec 2>&1 </dev/null; {script}"]
            done = subprocess.run(words, cwd=job.iwd, env=variables, stdout=subprocess.PIPE, timeout=120)
            status = done.returncode
            return status, done.stdout.decode(errors="replace")
        finally:
            channel.give_back(status)

    status, (expected, said) = hold(job, client, **fields)
    assert status == expected, said
    return said


def test_a_step_sees_each_edit_and_its_results_are_there_when_it_returns(job):
    (job.iwd / "old").write_text("old\n")
    script = """mkdir a; echo 1 > a/$'\\xff'; srun cat a/*
    echo 2 > a/$'\\xff'; mv a b; rm old; srun sh -c 'ls; cat b/*'
    srun -N1 -n1 -r1 sh -c 'echo 3 > out; rm -r b'; ls; echo 4 > out; srun cat out; exit 5"""
    assert sorted(shell(job, script).split()) == ["1", "1", "2", "2", "4", "4", "b", "b", "out"]


def test_a_running_step_and_the_shell_see_each_others_files(job):
    script = """srun -N1 -n1 sh -c 'echo up > log; until [ -e STOP ]; do sleep 0.1; done; echo down >> log' &
    until [ -s log ]; do sleep 0.1; done; touch STOP; wait; cat log"""
    assert shell(job, script) == "up\ndown\n"


def test_a_clash_between_nodes_fails_the_step_and_not_the_allocation(job):
    said = shell(job, "srun sh -c 'echo $SLURM_PROCID > one'; echo status $?; srun -N1 -n1 sort one one.1")
    assert "one needs a shared file system" in said
    assert said.endswith("status 125\n0\n1\n")


def test_a_file_that_is_edited_while_a_step_writes_it_is_kept_twice(job):
    script = f"""echo old > f; mkfifo ../up ../go
    srun -N1 -n1 sh -c 'echo > {job.folder}/up; read _ < {job.folder}/go; echo step > f' &
    read _ < ../up; echo mine > f; echo > ../go; wait $!; echo status $?; srun -N1 -n1 -r1 cat f f.1"""
    said = shell(job, script)
    # An exchange in between may have brought the edit to the node first. Both are kept then too.
    assert said.endswith("this one's is f.1\nstatus 0\nmine\nstep\n")


def test_a_step_has_the_shells_variables_limits_umask_and_input(job):
    script = """echo ${SLURM_PROCID-none} $SLURM_JOB_ID $SLURM_JOB_NUM_NODES; scontrol show hostnames
    export A='x y' OMP_NUM_THREADS=1 PATH=/opt/mine:$PATH; umask 27; ulimit -Sn 321
    echo fed | srun -N1 -n1 -r1 sh -c 'echo $A $OMP_NUM_THREADS ${PATH#*/opt/}; umask; ulimit -n; cat'"""
    assert shell(job, script) == "none 7 2\nhost0\nhost1\nx y 1 mine:/usr/bin:/bin\n0027\n321\nfed\n"


def test_new_credentials_and_ignored_files_stay_here(job):
    script = """mkdir .ssh; touch .ssh/id .netrc seen big.dat; export MY_TOKEN=abcdef
    srun -N1 -n1 sh -c 'ls -A; echo "[$MY_TOKEN]"'; srun -N1 -n1 --export=ALL,MY_TOKEN printenv MY_TOKEN"""
    files, variables, *rest = shell(job, script, ignored=["*.dat"]).splitlines()
    assert (".netrc" in files, "MY_TOKEN" in variables, rest) == (True, True, ["seen", "[]", "abcdef"])


@pytest.mark.parametrize("name, status", [("TERM", 143), ("KILL", 137)])
def test_a_step_ends_with_its_srun_and_frees_its_nodes(job, name, status):
    script = f"""mkfifo ../up; srun sh -c 'echo up; exec sleep 900' > ../up &
    exec 3< ../up; read _ <&3; read _ <&3; kill -{name} $!; wait $!; echo status $?; srun echo next"""
    said = shell(job, script).splitlines()
    assert (f"status {status}" in said, said[-2:]) == (True, ["next", "next"])


def test_a_step_is_refused_outside_what_the_nodes_have_and_ends_with_its_reader(job):
    said = shell(job, "srun yes | head -1; echo ${PIPESTATUS[0]}; cd ..; srun true")
    assert said.startswith(f"y\n141\nsrun: error: the nodes do not have {job.folder};")


def test_only_the_key_opens_the_channel_and_the_job_ends_with_that(job):
    def client(contact, edits):
        try:
            with pytest.raises(Problem, match="cannot reach"):
                Channel(contact._replace(key="00" * 32), edits)
        finally:
            channel = Channel(contact, edits)
            channel.close(channel._link)

    assert hold(job, client)[0] == CANCELLED


def test_a_job_that_no_alloc_calls_ends(job, monkeypatch, capfd):
    monkeypatch.setattr(interactive, "_PATIENCE", 0)
    description = BatchJob("job", *[str(job.iwd)] * 3, os.devnull, os.devnull, is_interactive=True)
    job.inputs = {"script": "#!/bin/sh\n", "batch": json.dumps(description._asdict())}
    assert job.run("--batch=batch", f"--job-folder={job.folder}", "./script", nodes=1) == CANCELLED
    assert "alloc did not call" in capfd.readouterr().err
