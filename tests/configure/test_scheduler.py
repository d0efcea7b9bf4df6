import pytest

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.condor.tools import ToolTimeout
from condor_dedicated.configure.scheduler import choose_schedd
from condor_dedicated.snapshot.live import queues
from condor_dedicated.util.errors import Problem

POOL = {
    "Submit.a.test": "submit.a.test",
    "mpi@submit.a.test": "submit.a.test",
    "jobs@gate.a.test": "gate.a.test",
    "ha@": "spare.a.test",
}
DOWN = ToolTimeout("no answer")


@pytest.mark.parametrize(
    ("asked", "name"),
    [
        ("submit.a.test", "Submit.a.test"),
        ("submit", "Submit.a.test"),
        ("MPI@submit", "mpi@submit.a.test"),
        ("gate", "jobs@gate.a.test"),
        ("gate.a.test", "jobs@gate.a.test"),
        ("spare", "ha@"),
        ("ha@", "ha@"),
    ],
)
def test_init_and_doctor_give_a_name_the_collector_s_spelling(asked, name):
    assert choose_schedd(asked, POOL, None, force=False) == (name, None)
    ads = [Ad({"Name": quote(schedd), "Machine": quote(host)}) for schedd, host in POOL.items()]
    assert queues._resolved(asked, ads) == name  # doctor's --name


@pytest.mark.parametrize(
    ("asked", "known", "words"),
    [
        (None, POOL, "4 schedds: Submit.a.test, ha@, jobs@gate.a.test and mpi@submit.a.test"),
        (None, {}, "answers, but knows no schedd"),
        (None, DOWN, r"cannot ask the collector .*no answer"),
        (None, {'x"\nSTART=': "x"}, "not a schedd's name"),
        ("gate", {**POOL, "mpi@gate.a.test": "gate.a.test"}, "could mean jobs@gate.a.test and mpi@gate"),
        ("gaet", POOL, "Did you mean jobs@gate.a.test"),
        ("other@gate.a.test", POOL, "Did you mean jobs@gate.a.test"),
        ("zzz", POOL, "It knows Submit.a.test"),
        ("gate", {}, "none at all"),
    ],
)
def test_refusals(asked, known, words):
    with pytest.raises(Problem, match=words):
        choose_schedd(asked, known, None, force=False)


def test_force_and_an_outage_take_the_name_as_given_with_a_doubt():
    assert choose_schedd("new.a.test", POOL, None, force=True) == (
        "new.a.test",
        "the collector knows no such schedd",
    )
    name, doubt = choose_schedd("gate", DOWN, None, force=False)
    assert name == "gate"
    assert "no answer" in doubt
    assert "full name" in doubt


@pytest.mark.parametrize("known", [DOWN, {}])
def test_an_outage_leaves_the_installed_name_alone(known):
    assert choose_schedd("gate", known, "jobs@gate.a.test", force=False)[0] == "jobs@gate.a.test"


def test_a_short_installed_name_can_be_corrected_during_an_outage():
    assert choose_schedd("gate.a.test", DOWN, "gate", force=False)[0] == "gate.a.test"
