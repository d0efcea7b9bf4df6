"""The state machine that follows jobs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.jobs.control.monitor import ActionType, JobEnd, JobMonitor
from tests.support.event_log import termination

CLUSTERS = (1, 2, 3)
RUNNING = Ad({"JobStatus": "2"})


def event(type, cluster=1, node=0, code=0):
    lines = (termination(code), f"SlotName: slot1@host{node}", f"Code {code} Subcode 0")
    return JobEvent(type, cluster, node, "title", lines)


def monitoring(*clusters, **limits):
    monitor = JobMonitor(**limits)
    for cluster in clusters:
        monitor.add(cluster, 0)
    return monitor


def types(actions):
    return [action.type for action in actions]


def with_a_lost_node():
    monitor = monitoring(1)
    for node in (0, 1, 2):
        monitor.on_event(event(EventType.NODE_EXECUTE, node=node), 0)
    monitor.on_event(event(EventType.NODE_TERMINATED, code=122), 1)
    return monitor


def test_diagnoses_become_rarer_and_one_serves_all_clusters():
    monitor, times = monitoring(*range(1, 51)), []
    for now in range(520):
        if diagnoses := types(monitor.on_clock(now)).count(ActionType.DIAGNOSE):
            times += [now] * diagnoses
            monitor.on_diagnosis({}, now)
    assert times == [6, 17, 38, 79, 160, 281, 402]


def test_the_other_nodes_get_ten_seconds_to_end_after_a_lost_one():
    monitor = with_a_lost_node()
    monitor.on_event(event(EventType.NODE_TERMINATED, node=1, code=122), 9)
    assert (monitor.on_clock(11), types(monitor.on_clock(12))) == ([], [ActionType.QUERY_QUEUE])
    assert types(monitor.on_queue({1: RUNNING}, 12)) == [ActionType.FORCE_REMOVE]
    monitor.on_force_removed(1)
    outcome = monitor.outcomes[1]
    assert (outcome.end, outcome.exit_code, outcome.silent_hosts) == (JobEnd.NODE_LOST, 122, ("host2",))


def test_a_job_is_not_removed_while_its_output_comes_back():
    monitor = with_a_lost_node()
    assert monitor.on_queue({1: RUNNING.updated({"TransferringOutput": "true"})}, 12) == []
    assert (monitor.on_clock(22), types(monitor.on_clock(23))) == ([], [ActionType.QUERY_QUEUE])


def test_a_job_whose_nodes_all_ended_is_left_to_htcondor():
    monitor = with_a_lost_node()
    for node in (1, 2):
        monitor.on_event(event(EventType.NODE_TERMINATED, node=node), 2)
    assert monitor.on_queue({1: RUNNING}, 12) == []
    monitor.on_event(event(EventType.EVICTED), 13)
    assert monitor.on_queue({1: Ad({"JobStatus": "1"})}, 14)[-1].message.endswith("a node was lost")


def test_each_wait_and_each_try_has_the_whole_limit():
    monitor = monitoring(1, max_wait=10, max_run=100)
    for now, type in [(10, EventType.NODE_EXECUTE), (110, EventType.EVICTED), (120, EventType.NODE_EXECUTE)]:
        monitor.on_clock(now)
        monitor.on_event(event(type), now)
    monitor.on_event(event(EventType.NODE_EXECUTE), 200)  # a new try, of which the log said nothing
    monitor.on_clock(300)
    assert monitor.outcomes == {}
    monitor.on_clock(301)
    assert (monitor.outcomes[1].end, monitor.outcomes[1].tries) == (JobEnd.OUT_OF_TIME, 3)


@pytest.mark.parametrize(
    ("type", "code", "end"),
    [
        (EventType.HELD, 0, JobEnd.HELD),
        (EventType.ABORTED, 0, JobEnd.REMOVED),
        (EventType.REMOTE_ERROR, 12, JobEnd.REMOTE_ERROR),
        (EventType.REMOTE_ERROR, 0, None),
        (EventType.RECONNECT_FAILED, 0, None),
    ],
)
def test_which_events_end_a_job(type, code, end):
    monitor = monitoring(1)
    monitor.on_event(event(type, code=code), 1)
    assert [outcome.end for outcome in monitor.outcomes.values()] == ([end] if end else [])


def test_a_job_that_left_the_queue_unlogged_has_no_exit_code():
    monitor = monitoring(1, 2)
    monitor.on_queue({2: RUNNING}, 16)
    assert (list(monitor.active), monitor.outcomes[1].exit_code) == ([2], None)


TYPES = st.sampled_from([*EventType, *[EventType.NODE_EXECUTE, EventType.NODE_TERMINATED] * 8])
EVENTS = st.builds(event, TYPES, st.integers(1, 4), st.integers(0, 2), st.sampled_from([0, 1, 122]))
HISTORIES = st.lists(st.tuples(st.integers(0, 12), EVENTS), min_size=5, max_size=40)


def replay(history, clusters, **limits):
    """Drive a monitor whose jobs all stay in the queue. Returns it, and its actions."""
    monitor, actions, now = monitoring(*clusters, **limits), [], 0
    for seconds, one in history:
        now += seconds
        pending = monitor.on_event(one, now) + monitor.on_clock(now)
        for action in pending:
            if action.type is ActionType.DIAGNOSE:
                pending += monitor.on_diagnosis({}, now)
            elif action.type is ActionType.QUERY_QUEUE:
                pending += monitor.on_queue(dict.fromkeys(clusters, RUNNING), now)
            elif action.type is ActionType.FORCE_REMOVE:
                pending += monitor.on_force_removed(action.cluster)
        assert monitor.on_clock(now) == [], "all that was due has been answered"
        actions += pending
    return monitor, actions


@given(HISTORIES)
def test_a_cluster_fares_the_same_alone_as_among_others(history):
    together, actions = replay(history, CLUSTERS, max_wait=60, max_run=90)
    for cluster in CLUSTERS:
        alone, own = replay(history, [cluster], max_wait=60, max_run=90)
        assert alone.outcomes.get(cluster) == together.outcomes.get(cluster)
        assert [a for a in own if a.cluster] == [a for a in actions if a.cluster == cluster]


@given(HISTORIES)
def test_every_outcome_has_its_evidence_and_the_output_is_finished_last(history):
    monitor, actions = replay(history, CLUSTERS)
    assert sorted([*monitor.active, *monitor.outcomes]) == list(CLUSTERS)
    for cluster, outcome in monitor.outcomes.items():
        logged = [(one.type, one.exit_code) for _, one in history if one.cluster == cluster]
        assert types(a for a in actions if a.cluster == cluster)[-1] is ActionType.FINISH_OUTPUT
        assert outcome.end is not JobEnd.OUT_OF_TIME
        if outcome.end is JobEnd.NODE_LOST:
            assert (EventType.NODE_TERMINATED, 122) in logged
            assert set() < set(outcome.silent_hosts) <= set(outcome.hosts.values())
        elif outcome.exit_code is not None:
            assert (EventType.TERMINATED, outcome.exit_code) in logged


@given(HISTORIES)
def test_with_limits_every_cluster_ends(history):
    monitor, _ = replay([*history, (91, event(EventType.EXECUTE, 4))], CLUSTERS, max_wait=60, max_run=90)
    assert sorted(monitor.outcomes) == list(CLUSTERS)
