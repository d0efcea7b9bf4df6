"""Every kind of job gets over the loss of its only host within five minutes, with nobody attached."""

import time

import pytest

from tests.configure.default_pool import each_release, init_everywhere
from tests.lab.host import wait_for
from tests.lab.pool import Pool
from tests.support.teaching_lab import DAEMONS
from tests.support.workdir import WorkDir

pytestmark = pytest.mark.pool
PROGRAM = "while [ -e /etc/stall ]; do sleep 1; done"
PARALLEL = ("-N1", "--mpi=none")
# The command, its options, and the exit status of attach
KINDS = {
    "array": ("batch", ("--array=1", "--wrap", PROGRAM), 0),
    "sweep": ("sweep", ("--each=s=1", "sh", "-c", PROGRAM, "{s}"), 0),
    "parallel sweep": ("sweep", (*PARALLEL, "--each=s=1", "sh", "-c", PROGRAM, "{s}"), 0),
    "run": ("run", (*PARALLEL, "--detach", "sh", "-c", PROGRAM), 122),
}


@pytest.mark.parametrize("suite", each_release("lost-startd"))
def test_a_killed_startd_and_a_power_cut(suite):
    with Pool(nodes=3, suite=suite, default_timers=True) as pool:
        init_everywhere(pool.configure(exec="NUM_CPUS = 8\n").start())
        killed, switched_off, spare = pool.execs
        pool.each(lambda host: host.run("touch /etc/stall"), [killed, switched_off])
        jobs = {}

        def beating():
            return len(
                pool.ask_schedd("condor_q -all -const 'CondorDedicatedHeartbeat > 0' -af Owner").split()
            )

        for host in (killed, switched_off):
            where = f'Machine == "{host.name}" || (Machine == "{spare.name}" && time() > MY.Cut)'
            for kind, (command, words, _) in KINDS.items():
                workdir, lines = WorkDir(pool), ("--submit-line", f"+Cut = {int(time.time()) + 150}")
                done = workdir.run("--requirements", where, *lines, *words, command=command)
                assert done.returncode == 0, done.stderr
                jobs[kind, host.short] = workdir, done.stdout.strip()
                if kind == "parallel sweep":  # 23.9 can crash with several idle parallel jobs
                    wait_for(lambda: beating() == len(jobs), "a heartbeat", 200)
        wait_for(lambda: beating() == len(jobs), "a heartbeat of each job", 200)
        switched_off.run("ip link set eth0 down")  # a host without power closes no connection
        pool.each(lambda host: host.run(f"kill -KILL {DAEMONS} || true"), [killed, switched_off])
        cut, took = time.monotonic(), {}

        def all_ended():
            for name, (workdir, number) in jobs.items():
                log = next(workdir.path.rglob("job.log")).read_text()
                if name not in took and ("Job terminated" in log or f"009 ({int(number):03}" in log):
                    took[name] = round(time.monotonic() - cut)
            return len(took) == len(jobs)

        # Not by condor_q, as the schedd may stall while it calls a lost host.
        wait_for(all_ended, lambda: f"all of {list(jobs)}, not only {took}", 420)
        print(took)
        codes = {name: it.run(number, command="attach").returncode for name, (it, number) in jobs.items()}
        # HTCondor itself starts a job again whose shadow has seen the connection close.
        assert codes == {**{name: KINDS[name[0]][2] for name in jobs}, ("run", killed.short): 0}
