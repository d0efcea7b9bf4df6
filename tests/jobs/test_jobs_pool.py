"""The scripts in data/jobs, each of which says what is right, on a default pool after a bare init."""

from pathlib import Path

import pytest

from tests.configure.default_pool import each_release, pool_after_init
from tests.support.scripts import running

pytestmark = pytest.mark.pool
# The script that rotates the history comes last, as the others look jobs up in it.
SCRIPTS = sorted(
    Path(__file__).parents[1].glob("data/jobs/*.sh"), key=lambda path: ("rotation" in path.name, path)
)


@pytest.fixture(scope="module", params=each_release("jobs"))
def outcomes(request):
    with pool_after_init(request.param) as pool, running(pool, SCRIPTS, 1) as outcomes:
        yield outcomes


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_no_job_is_taken_for_another_and_no_text_is_misread(outcomes, script):
    done = outcomes[script].result()
    assert done.returncode == 0, done.stdout
