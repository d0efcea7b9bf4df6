"""The watcher's answers to the requests of a user's jobs."""

import json

import pytest

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.records import JobRecord
from condor_dedicated.launcher.shared.requests import Answer, Request
from condor_dedicated.slurm.commands import relay

pytestmark = pytest.mark.unix
SHOWS = "import os, sys; print(sys.argv[1:], open(sys.argv[-1]).read(), *map(os.getenv, 'ABC')); sys.exit(3)"


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Puts requests into a job's folder, and returns their answers."""
    (tmp_path / "requests").mkdir()
    (tmp_path / "condor_mpirun.environment").write_text('{"A": "first", "B": "first", "C": "first"}')
    monkeypatch.setattr(relay, "python_code", lambda name: SHOWS)

    def ask(*requests):
        paths = [tmp_path / f"requests/{number}.asked" for number in range(len(requests))]
        for path, request in zip(paths, requests):
            path.write_text(request if isinstance(request, str) else json.dumps(request._asdict()))
        served = relay.Relay()
        served.serve([JobRecord(Ad({"UserLog": quote(str(tmp_path / "job.log"))}))], 0.01)
        served.finish()
        return [Answer(**json.loads(path.with_suffix(".answer").read_text())) for path in paths]

    return ask


def test_a_command_has_the_jobs_variables_and_the_script_that_the_node_saw(tmp_path, ask):
    (tmp_path / "job.sh").write_text("same")
    request = Request(["sbatch", "job.sh"], str(tmp_path), {"B": "set", "C": None}, 0o22, "same", 1)
    same, other = ask(request, request._replace(script="other"))
    assert same == (3, "['job.sh'] same first set None\n", "")
    assert other.out.endswith("/job.sh'] other first set None\n")


def test_every_request_is_answered_however_many_and_however_bad(tmp_path, ask):
    good = Request(["squeue", "/dev/null"], str(tmp_path), {}, 0o22)
    bad = ["{", "[]", good._replace(words=["rm"]), good._replace(words=[]), good._replace(folder="/absent")]
    assert [answer.status for answer in ask(*bad, *[good] * 6)] == [1] * 5 + [3] * 6
