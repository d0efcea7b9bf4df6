"""Workflow tools from PyPI, unchanged, on a default pool with no shared file system."""

from pathlib import Path

import pytest

from tests.configure.default_pool import pool_after_init
from tests.lab import image
from tests.support.scripts import running

pytestmark = [pytest.mark.pool, pytest.mark.xdist_group("slurm-tools")]
SCRIPTS = sorted(Path(__file__).parent.glob("workflows/*.sh"))
TOOLS = ["dask-jobqueue", "snakemake", "snakemake-executor-plugin-slurm"]


@pytest.fixture(scope="module")
def outcomes():
    tools = image.from_pypi(TOOLS, without_wheels="connection_pool")
    with pool_after_init(image.SUITE, {"/opt/tools": tools}) as pool:
        pool.submit.run("condor-dedicated wrappers --slurm /usr/local/bin")
        with running(pool, SCRIPTS, 1) as outcomes:
            yield outcomes


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_workflow_runs_with_a_failure_and_a_cancel(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout
