from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import IDLE, RUNNING
from condor_dedicated.condor.config.fragment import NO_TURN
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.scheduling.order import places, rounds


def job(cluster, user, turn=-NO_TURN, status=IDLE):
    return Job(
        cluster, "s", (Ad({"Owner": f'"{user}"', "JobStatus": str(status), "PreJobPrio1": str(-turn)}),)
    )


def test_a_newcomer_goes_before_a_user_who_has_just_had_a_turn():
    queue = [job(1, "a", 5, RUNNING), job(2, "a", 6), job(3, "a", 7), job(4, "b"), job(5, "b"), job(6, "a")]
    assert rounds(queue) == {4: 5, 5: 6, 6: 8}


def test_one_job_after_another_does_not_keep_a_waiting_user_out():
    assert rounds([job(1, "a", 6), job(2, "b", 5, RUNNING), job(3, "b")]) == {3: 6}
    assert rounds([job(1, "a", 6), job(4, "b", 6), job(5, "b")]) == {5: 7}


@given(st.lists(st.sampled_from("abc")))
def test_users_who_submit_together_get_one_job_a_round(users):
    given_rounds = rounds([job(cluster, user) for cluster, user in enumerate(users)])
    assert [given_rounds[n] for n in range(len(users))] == [
        users[: n + 1].count(u) for n, u in enumerate(users)
    ]


def test_users_who_have_used_the_same_share_a_place():
    assert places("abcd", {"a": 2.5, "c": 0.1, "z": 1}) == {"b": 0, "d": 0, "c": 1, "a": 2}
