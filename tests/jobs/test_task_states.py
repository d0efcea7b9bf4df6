"""What the events of a log make of a job's tasks."""

from collections import Counter
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.event_log import EventType, JobEvent
from condor_dedicated.jobs.model.recovery import runs_again
from condor_dedicated.jobs.model.spec import Limits
from condor_dedicated.jobs.model.status import JobResult, JobState, exited, overall, removed
from condor_dedicated.jobs.model.task_states import TasksAre, TaskStates
from tests.support.event_log import termination

DAG = 7
LOST = "no answer from its first host"


def event(kind, cluster, line="", proc=0, node=0):
    return JobEvent(kind, cluster, proc, node, "", f"Title <192.0.2.1:9618?alias=host{node}>\n\t{line}")


def dag(*events, retries=3, in_sweep=True, runs_once=False):
    limits = Limits(retries=retries, runs_once=runs_once)
    states = TaskStates(DAG, [0, 1], TasksAre.NODES, partial(runs_again, limits=limits, in_sweep=in_sweep))
    for one in events:
        states.take(one)
    return states


def run_of(cluster, task, kind, line):
    submit = event(EventType.SUBMIT, cluster, f"DAG Node: task{task}")
    return [submit, event(EventType.EXECUTE, cluster), event(kind, cluster, line)]


@pytest.mark.parametrize("in_sweep", [True, False])
@pytest.mark.parametrize("reason", [LOST, "The job attribute PeriodicRemove 'ifThenElse(ShadowBday =?= 5'"])
def test_a_task_that_lost_a_node_has_not_ended_until_dagman_has(reason, in_sweep):
    lost = run_of(8, 0, EventType.ABORTED, reason)
    assert dag(*lost, in_sweep=in_sweep).statuses[0].state is JobState.IDLE
    again = run_of(9, 0, EventType.TERMINATED, termination(0))
    assert dag(*lost, *again, in_sweep=in_sweep).statuses[0].result is JobResult.COMPLETED
    ended = dag(*lost, event(EventType.TERMINATED, DAG, termination(1)), in_sweep=in_sweep)
    assert [(it.result, it.exit_code) for it in ended.statuses.values()] == [
        (JobResult.NODE_LOST, 122),
        (JobResult.NOT_RUN, None),
    ]


@pytest.mark.parametrize(
    ("reason", "options", "is_final"),
    [
        (LOST, {"retries": 0, "in_sweep": False}, True),
        ("cancelled (by user alice)", {}, True),
        ("given up after 20 starts", {}, True),
        ("via condor_rm (by user alice)", {"in_sweep": False}, True),
        ("via condor_rm (by user alice)", {}, False),
        ("dropped by HTCondor: it lost its slots", {"retries": 0, "in_sweep": False}, False),
        ("dropped by HTCondor: it lost its slots", {"retries": 0, "runs_once": True}, True),
        ("dropped by HTCondor before it started", {"retries": 0, "runs_once": True}, False),
    ],
)
def test_which_removals_are_final(reason, options, is_final):
    assert bool(dag(*run_of(8, 0, EventType.ABORTED, reason), **options).statuses[0].result) == is_final


def test_the_events_of_an_earlier_job_in_the_same_log_are_not_this_ones():
    states = TaskStates(9, range(2), TasksAre.PROCS)
    for kind in (EventType.TERMINATED, EventType.CLUSTER_REMOVED):
        assert states.take(event(kind, 8, termination(0))) == []
    assert (states.unfinished, states.is_over) == (2, False)


def test_a_job_has_its_worst_tasks_result_and_the_highest_code():
    assert overall([exited(0), exited(124), exited(3)])[1:3] == (JobResult.FAILED, 124)
    assert overall([exited(0), exited(-1073741568), exited(3)]).exit_code == -1073741568
    assert overall([exited(0), removed("cancelled", has_started=False)])[1:3] == (JobResult.CANCELLED, None)


LINES = st.sampled_from(
    [termination(0), termination(122), LOST, "cancelled", "", "DAG Node: task0", "DAG Node: task1"]
)
EVENTS = st.builds(
    event, st.sampled_from(EventType), st.integers(6, 10), LINES, st.integers(-1, 2), st.integers(0, 1)
)


@given(st.lists(EVENTS, max_size=40), st.sampled_from(TasksAre))
def test_counts_hold_and_only_a_logged_exit_0_is_a_success(events, tasks_are):
    tasks = [0, 1] if tasks_are in (TasksAre.PROCS, TasksAre.NODES) else [None]
    states = TaskStates(DAG, tasks, tasks_are, partial(runs_again, limits=Limits(retries=1), in_sweep=True))
    for one in events:
        for change in states.take(one):
            if change.status.result is JobResult.COMPLETED:
                assert (one.type, one.exit_code) == (EventType.TERMINATED, 0)
        assert +states.counts == Counter(status.word for status in states.statuses.values())
    states.close()
    assert (list(states.statuses), states.unfinished) == (tasks, 0)
