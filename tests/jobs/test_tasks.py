"""attach, cancel and history on a batch job that DAGMan runs, with a fake schedd and clock."""

import json

import pytest

from tests.jobs.test_attach import BATCH, batch_script
from tests.jobs.test_cancel import obeys


@pytest.fixture(params=["job.log", "batch.dag.nodes.log"], ids=["", "released"])
def array(schedd, request):
    """Queues DAGMan, which submits a task for each script, `gap` seconds apart."""

    def array(*scripts, gap=3, never=0):
        def dagman(dag):
            nodes, log = [], str(dag.folder / request.param)
            for number, script in enumerate(scripts):
                while dag.ad["JobStatus"] != 2:
                    yield 1
                name = f"task{number}"
                ad = {"DAGManJobId": 7, "DAGNodeName": name, "UserLog": log, "CondorDedicatedRun": "job7"}
                nodes.append(schedd.add(script, dag.folder / name, **ad, **BATCH))
                yield gap
            while any(node.queued for node in nodes):
                yield 1
            dag.end(int(bool(never) or any(node.ad.get("ExitCode", 1) for node in nodes)))

        size = len(scripts) + never
        dag = schedd.add(dagman, JobUniverse=7, JobStatus=2, DAG_NodesTotal=size, **BATCH)
        for number in range(size):
            (dag.folder / f"task{number}").mkdir()
        return dag

    return array


def states(command, *words):
    rows = json.loads(command("history", "--format=json", *words)[1])["jobs"]
    return [(row["id"], row["state"]) for row in rows]


def test_every_task_is_shown_once_in_whole_lines_and_the_highest_code_counts(array, command):
    array(batch_script(2, 20), batch_script(5, 0), batch_script(0, 9))
    for when in ("while it runs", "once it has ended"):
        status, out, err = command("attach", "7")
        assert (status, sorted(out.splitlines())) == (5, ["job 10 ends", "job 8 ends", "job 9 ends"])
        assert "2 of 3 tasks failed: 7_0 (2) and 7_1 (5)" in err
        assert ("job 7_0 is running on a" in err) == (when == "while it runs")
    assert command("attach", "7_0")[:2] == (2, "job 8 ends\n")
    assert (
        states(command)
        == states(command, "7")
        == [("7_0", "failed"), ("7_1", "failed"), ("7_2", "completed")]
    )


def test_one_task_is_waited_for_and_the_others_are_not(array, schedd, command):
    array(batch_script(1, 900), batch_script(0), gap=50)
    status, out, _ = command("attach", "7_1")
    assert (status, out, len(schedd.queue())) == (0, "job 9 ends\n", 2)


@pytest.mark.parametrize("ran", [0, 1])
def test_a_task_that_never_ran_is_no_success(array, command, ran):
    array(*[batch_script(0)] * ran, never=1)
    status, _, err = command("attach", "7")
    assert (status, f"job 7_{ran} never ran" in err) == (125, True)
    assert ("7", "not-run") in states(command)


def test_tasks_that_the_history_has_dropped_keep_their_outcomes(array, schedd, command):
    dag = array(batch_script(3), batch_script(0))
    assert command("attach", "7")[0] == 3
    schedd.rotate_history(dag)
    status, _, err = command("attach", "7")
    assert (status, "the history no longer names its file" in err) == (3, True)
    assert states(command, "7") == [("7_0", "failed"), ("7_1", "completed")]


def test_a_task_is_found_by_its_own_cluster(array, command):
    array(batch_script(2), batch_script(0))
    assert (command("attach", "7")[0], command("attach", "9")[:2]) == (2, (0, "job 9 ends\n"))


def test_a_held_task_ends_the_wait_once_the_others_are_done(array, command):
    def held(job):
        yield 2
        job.hold("no such file")

    array(held, batch_script(0, 100))
    status, out, err = command("attach", "7")
    assert (status, out, "7_0 is held: no such file" in err) == (125, "job 9 ends\n", True)


def test_cancel_lets_running_tasks_end_and_no_other_start(array, schedd, command):
    array(obeys, None, obeys, gap=3)
    for _ in range(5):
        schedd.sleep(1)
    assert states(command) == [("7", "idle"), ("7_0", "running"), ("7_1", "idle")]
    status, _, err = command("cancel", "7")
    assert (status, "with 1 running task" in err, schedd.queue(), schedd.removals) == (0, True, [], [9, 7])
    assert states(command) == [("7", "cancelled"), ("7_0", "cancelled"), ("7_1", "cancelled")]


def test_cancel_of_one_task(array, schedd, command):
    array(None, None, None, gap=3)
    for _ in range(5):
        schedd.sleep(1)
    assert (command("cancel", "7_2")[0], command("cancel", "7_1")[0], schedd.removals) == (0, 0, [9])
    assert "noop_job = true" in (schedd.jobs[0].folder / "task2/job.sub").read_text()
    assert states(command, "7") == [("7", "cancelled"), ("7_0", "idle"), ("7_1", "cancelled")]
