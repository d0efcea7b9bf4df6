"""Runs shell scripts as alice on a pool's submit host, each in an empty folder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def running(pool, scripts, at_once):
    """Gives a future for each script. Several idle parallel jobs can crash the schedd of 23.9."""
    pool.submit.run("mkdir scripts", "alice")

    def run(script):
        pool.submit.write(f"/home/alice/scripts/{script.name}", script.read_text())
        line = f"mkdir {script.stem}; cd {script.stem}; bash ../scripts/{script.name} < /dev/null 2>&1"
        return pool.submit.attempt(f"{line} || {{ tail -n 30 slurm-*.out; ls -lAR; false; }}", "alice", 600)

    with ThreadPoolExecutor(at_once) as threads:
        yield {script: threads.submit(run, script) for script in scripts}
