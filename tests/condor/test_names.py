import pytest

from condor_dedicated.condor.names import matching_schedds

POOL = {
    "Submit.a.test": "submit.a.test",
    "mpi@submit.a.test": "submit.a.test",
    "one@gate.a.test": "gate.a.test",
    "two@gate.a.test": "gate.a.test",
    "ha@": "spare.a.test",
}


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("submit", ["Submit.a.test"]),
        ("DedicatedScheduler@SUBMIT.a.test", ["Submit.a.test"]),
        ("MPI@submit", ["mpi@submit.a.test"]),
        ("gate", ["one@gate.a.test", "two@gate.a.test"]),
        ("spare", ["ha@"]),
        ("three@gate", []),
        ("sub", []),
    ],
)
def test_what_a_typed_name_means(asked, meant):
    assert matching_schedds(asked, POOL) == meant
