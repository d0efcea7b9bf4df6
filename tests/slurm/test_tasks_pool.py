"""What a task gets on a default pool, and what Slurm's commands do there. Each script says what is right."""

from pathlib import Path

import pytest

from tests.configure.default_pool import each_release, init_everywhere, pool_after_init
from tests.lab import cgroups, image
from tests.lab.pool import Pool
from tests.support.scripts import running
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
SCRIPTS = sorted(Path(__file__).parents[1].glob("data/tasks/*.sh"))
OF_COMMANDS = sorted(Path(__file__).parents[1].glob("data/slurm/*.sh"))
NO_DNS = """\
NO_DNS = True
DEFAULT_DOMAIN_NAME = nodns.test
NETWORK_INTERFACE = 192.0.2.*
CONDOR_HOST = 192.0.2.10
TRUST_DOMAIN = cm.lab.test
"""


@pytest.fixture(scope="module", params=each_release("tasks"))
def outcomes(request):
    with pool_after_init(
        request.param, {"/opt/submitit": image.from_pypi(["submitit"], request.param)}
    ) as pool:
        pool.submit.run("condor-dedicated wrappers --slurm /usr/local/bin")
        with running(pool, [*SCRIPTS, *OF_COMMANDS], 1) as outcomes:
            yield outcomes


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_task_gets_what_it_asked_for(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("script", OF_COMMANDS, ids=lambda script: script.stem)
def test_programs_that_speak_slurm_work(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout


def test_with_memory_enforced_a_rank_can_use_its_cores_share_and_no_more():
    fill = ("--mpi=none", "--", "python3", "-c", "print(len(b'x' * (600 << 20)))")
    with cgroups.binds() as binds, Pool(nodes=1, binds=binds, default_timers=True) as pool:
        cgroups.mount(pool.execs[0])
        init_everywhere(pool.start())
        small, default = (WorkDir(pool).run("-N1", *memory, *fill) for memory in (["--memory=128"], []))
    assert (small.returncode != 0, small.stdout) == (True, ""), small.stderr
    assert (default.returncode, default.stdout) == (0, f"{600 << 20}\n"), default.stderr


def test_with_no_dns_the_node_list_resolves_and_a_step_takes_the_hosts_own_name():
    script = """srun getent hosts $(scontrol show hostnames) > /dev/null &&
    srun -N1 -n1 -w $(hostname) hostname &&
    srun hostname > machines && mpirun --machinefile machines hostname | sort"""
    with Pool(default_timers=True) as pool:
        init_everywhere(pool.configure(exec=NO_DNS).start())
        workdir = WorkDir(pool)
        done = workdir.run("--wait", "-N2", "-o", "out", "--wrap", script, command="batch")
        said = (workdir.path / "out").read_text()
    assert (done.returncode, said.split()[1:]) == (0, ["exec1.lab.test", "exec2.lab.test"]), said
