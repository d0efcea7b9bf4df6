"""Slurm's options on run."""

import json
import re
from inspect import signature
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.cli.run import run
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.launcher.node.options import parse
from condor_dedicated.launcher.run.local_node import ranks_and_threads
from condor_dedicated.slurm.srun_options import job_fields


@pytest.fixture
def write(schedd, command):
    def write(line):
        status, _, err = command("run", "--platform=unix", "--write=job.sub", *line.split(), "prog")
        return status, " ".join(err.split())

    return write


@pytest.mark.parametrize(
    ("line", "settings", "arguments"),
    [
        ("-n4", {"machine_count": "4", "request_cpus": "1"}, "--ranks-per-node=1 -- prog"),
        ("-N 2 -n 8", {"machine_count": "2", "request_cpus": "4"}, "--ranks-per-node=4 -- prog"),
        ("-N 2 -n 3", {"request_cpus": "2"}, "--ranks-per-node=2 --threads-per-rank=1 -- mpiexec -n 3 prog"),
        (
            "-N 2 -n 3 mpirun",
            {"request_cpus": "2"},
            "--ranks-per-node=2 --threads-per-rank=1 -- mpirun -n 3 prog",
        ),
        (
            "--ntasks=6 --ntasks-per-node=2 --cpus-per-task=3 --mem-per-cpu=1.5G --gpus-per-task=1",
            {"machine_count": "3", "request_cpus": "6", "request_memory": "9216MB", "request_gpus": "2"},
            "--ranks-per-node=2 --threads-per-rank=3 -- prog",
        ),
        ("-N2 -c4 --mem-per-cpu 100", {"request_cpus": "4", "request_memory": "400MB"}, "-- prog"),
        (
            "-N1 --mem 2g --tmp 1T --gres gpu:2 -J md",
            {
                "request_memory": "2048MB",
                "request_disk": "1048576MB",
                "request_gpus": "2",
                "batch_name": "md",
            },
            "-- prog",
        ),
        ("-N1 -name a -pool b --gres=gpu", {"request_gpus": "1"}, "-- prog"),
    ],
)
def test_they_become_the_submit_file(write, line, settings, arguments):
    assert write(line)[0] == 0
    assert settings.items() <= set(re.findall(r"(?m)^(\S+) = (.*)", Path("job.sub").read_text()))
    words = json.loads(Path("job.sub.files/condor_mpirun.json").read_text())
    assert [word for word in words if not word.startswith("--umask=")] == arguments.split()


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", "-N (--nodes)"),
        ("-n 4 -c 2", "--cpus-per-task"),
        ("-N 4 -n 2", "do not fit"),
        ("-N 2 -n 5 --ntasks-per-node 2", "do not fit 2 nodes of 2"),
        ("-n 4 mpiexec -n 2", "leave out the count"),
        ("-N1 --mem 1G --mem-per-cpu 1G", "exclude each other"),
        ("-N1 --mem 0", "such as 500M"),
        ("-N1 --gres gpu:a100:2", "require_gpus"),
        ("-N1 --mpi=pmix", "leave it out"),
        ("-N1 -o out.txt", "> FILE"),
        ("-N1 --output=out.txt", "> FILE"),
        ("-N1 -e %j.err", "2> FILE"),
        ("-pgpu -N1", "--requirements"),
        ("-N1 --exclusive", "--one-per-host"),
        ("-N1 --array=1-9", "sweep"),
        ("-N1 --nonsense", "No such option"),
    ],
)
def test_the_others_point_to_ours(write, line, advice):
    status, err = write(line)
    assert (status in (2, 3), advice in err, Path("job.sub").exists()) == (True, True, False), err


@given(st.integers(1, 9), st.integers(0, 30), st.none() | st.integers(1, 4), st.booleans())
def test_the_launcher_starts_as_many_ranks_as_were_asked_for(nodes, more, threads, one_per_host):
    given = {"nodes": nodes, "ntasks": nodes + more, "cpus_per_task": threads, "command": ["prog"]}
    fields = job_fields({**dict.fromkeys(signature(run).parameters), **given})
    spec = JobSpec().updated(
        **{name: value for name, value in fields.items() if value}, one_per_host=one_per_host
    )
    options = parse(spec.launcher_arguments(), {})
    layout = [ranks_and_threads(spec.resources.cpus, options, node, nodes) for node in range(nodes)]
    assert sum(ranks for ranks, _ in layout) == nodes + more
    assert all(ranks * each <= spec.resources.cpus and each == (threads or 1) for ranks, each in layout)
