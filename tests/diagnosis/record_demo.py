"""Records the broken pool that `doctor --demo` shows. As root: python -m tests.diagnosis.record_demo"""

from tests.lab.host import wait_for
from tests.lab.image import CHECKOUT
from tests.lab.pool import STATIC, Pool, parallel


def main():
    with Pool(nodes=4) as pool:
        pool.configure(exec=STATIC)
        for host in pool.execs:
            line = 'DedicatedScheduler = "DedicatedScheduler@$(CONDOR_HOST)"'
            host.write("/etc/condor/condor_config.local", f"# For MPI jobs\nSTART = True\n{line}\n")
        pool.start()
        wait_for(lambda: len(pool.status("-af Name")) == 16, "all slots")
        cluster = pool.queue(parallel(nodes=4))
        wait_for(lambda: pool.submit.attempt("grep 'Found 0' /var/log/condor/SchedLog").stdout, "a pass")
        wait_for(lambda: pool.status("-negotiator -af Name"), "the negotiator")
        snapshot = pool.submit.run("condor-dedicated snapshot --timeout 60 -o -", "alice")
        stock = pool.submit.run(f"condor_q -better-analyze {cluster}", "alice")
    (CHECKOUT / "condor_dedicated/snapshot/demo.json").write_text(snapshot)
    (CHECKOUT / "tests/data/demo-better-analyze.txt").write_text(stock)


if __name__ == "__main__":
    main()
