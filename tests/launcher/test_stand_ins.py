"""The launchers in place of HTCondor's scripts. Each script in data/wrappers says what is right."""

from pathlib import Path

import pytest

from tests.configure.default_pool import each_release, pool_after_init
from tests.support.scripts import running

pytestmark = pytest.mark.pool
DATA = Path(__file__).parents[1] / "data/wrappers"
SCRIPTS = sorted(DATA.glob("*.sh"))


@pytest.fixture(scope="module", params=each_release("stand-ins"))
def outcomes(request):
    with pool_after_init(request.param) as pool:
        pool.submit.write("/home/alice/size.c", (DATA / "size.c").read_text())
        pool.submit.run("mpicc.openmpi -o openmpi size.c; mpicc.mpich -o mpich size.c", "alice")
        with running(pool, SCRIPTS, 1) as outcomes:
            yield outcomes


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_launcher_takes_what_htcondors_script_takes(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout
