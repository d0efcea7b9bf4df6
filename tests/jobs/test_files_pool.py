"""The scripts in data/files, each of which says what is right, on a default pool after a bare init."""

from pathlib import Path

import pytest

from tests.configure.default_pool import each_release, init_everywhere
from tests.lab.pool import Pool
from tests.support.scripts import running

pytestmark = pytest.mark.pool
SCRIPTS = sorted(Path(__file__).parents[1].glob("data/files/*.sh"))


@pytest.fixture(scope="module", params=each_release("files"))
def outcomes(request):
    with Pool(nodes=3, suite=request.param, default_timers=True) as pool:
        pool.submit.run(
            "for at in /small /full /tiny; do mkdir $at; mount -t tmpfs -o size=4m,mode=1777 none $at; done"
        )
        init_everywhere(pool.start())
        with running(pool, SCRIPTS, 1 if request.param == "trixie" else 2) as outcomes:
            yield outcomes


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_job_damages_loses_and_leaks_nothing(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout
