"""A sweep of 200 tasks, with nobody attached, on hosts that go away and come back."""

import csv
import time

from tests.lab.host import wait_for
from tests.support.workdir import WorkDir

# The first step ends in a checkpoint. While /etc/stall is there, the second does not end.
PROGRAM = """\
if [ ! -e state ]; then echo "first = $(uname -n)" | tee state; exit 85; fi
while [ -e /etc/stall ]; do : >stalled; sleep 1; done
{ cat state; echo "last = $(uname -n)"; echo "square = $(($1 * $1))"; } >>result.txt
"""
DAEMONS = "$(pgrep '^condor_') $(pgrep -u nobody)"  # of that host alone, which has its own processes


def outlasts_its_hosts(pool):
    """Of three hosts, one loses its power and one its network for a while. Returns the seconds from the power
    cut until the tasks of both have all started elsewhere.
    """
    switched_off, unplugged, _ = pool.execs
    away = [switched_off, unplugged]
    pool.each(lambda host: host.run("touch /etc/stall"), away)
    workdir = WorkDir(pool)
    workdir.script(PROGRAM)
    words = ("--each", "seed=1..200", "--checkpoint", "state", "--output-dir", "out")
    done = workdir.run(*words, "./prog", "{seed}", command="sweep")
    assert done.returncode == 0, done.stderr
    log = workdir.path / "out/.sweep/1/job.log"

    def events(number):
        return [line.split()[1] for line in log.read_text().splitlines() if line.startswith(f"{number:03} ")]

    def stalled(host):
        beating = (
            f"condor_q -const 'CondorDedicatedHeartbeat =?= ShadowBday' -af RemoteHost | grep -c {host.short}"
        )
        counts = host.attempt("find /srv -name stalled | wc -l"), pool.submit.attempt(beating, "alice")
        return [done.stdout for done in counts] == ["4\n", "4\n"]

    wait_for(lambda: all(map(stalled, away)), log.read_text, 300)
    unplugged.run("ip link set eth0 down; rm /etc/stall")
    switched_off.run("ip link set eth0 down")  # a host without power closes no connection
    switched_off.run(f"kill -KILL {DAEMONS} || true; rm -rf /etc/stall /srv/*/*")
    cut = time.monotonic()

    wait_for(lambda: len(set(events(4))) >= 8, lambda: log.read_text()[-3000:], 370)  # before any keepalive
    unplugged.run("ip link set eth0 up")  # its tasks have ended meanwhile, and now run elsewhere too
    wait_for(lambda: len(events(1)) - len(set(events(1))) >= 8, lambda: log.read_text()[-3000:], 600)
    seconds = time.monotonic() - cut
    switched_off.run("ip link set eth0 up; condor_master")

    wait_for(lambda: events(36), lambda: log.read_text()[-3000:], 900)
    assert len(events(5)) == len(set(events(5))) == 200
    rows = list(
        csv.DictReader(workdir.sh("condor-dedicated sweep --collect out --file result.txt").split("\n"))
    )
    assert [(row["seed"], row["state"], row["square"]) for row in rows] == [
        (str(seed), "succeeded", str(seed * seed)) for seed in range(1, 201)
    ]
    assert workdir.sh("cat out/*/result.txt | wc -l; cat out/*/stdout | wc -l").split() == ["600", "200"]
    assert (
        sum(row["first"] == switched_off.name for row in rows) >= 4
    )  # so they went on from their checkpoints
    return seconds
