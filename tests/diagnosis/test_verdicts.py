"""Verdicts on small made-up pools, for what the recordings do not show."""

from dataclasses import replace

import pytest

from condor_dedicated.diagnosis.diagnose import diagnose
from condor_dedicated.diagnosis.results import Severity
from condor_dedicated.snapshot.model import Origin
from tests.support.snapshots import (
    NOW,
    SCHEDD,
    ad,
    config,
    job,
    judge,
    partitionable,
    recorded,
    slot,
    snapshot,
)

pytestmark = pytest.mark.unix

STARTING = ("starting", None)


def verdicts(slots, *jobs, **fields):
    return [(each.verdict.value, each.cause) for each in judge(snapshot(slots, jobs, **fields)).jobs]


def statics(number, **sources):
    return [slot(number=n, **sources) for n in range(1, number + 1)]


def busy(number, **sources):
    return slot(number=number, State='"Claimed"', Activity='"Busy"', JobUniverse=11, JobId='"9.0"', **sources)


def words(report):
    return "\n".join(
        line for f in report.findings for line in (f.summary, *f.evidence, f.fix.text if f.fix else "")
    )


def test_memory_is_rounded_up_but_for_the_last_node():
    # 1360 MB becomes 1408, and two of those leave 1280.
    assert verdicts([partitionable()], job(nodes=3, RequestMemory=1360)) == [
        ("blocked", "not-enough-resources")
    ]
    assert verdicts([partitionable(Memory=4180)], job(nodes=3, RequestMemory=1360)) == [STARTING]


def test_the_hosts_own_rounding_is_used():
    exact = config(MODIFY_REQUEST_EXPR_REQUESTMEMORY="RequestMemory")
    assert verdicts([partitionable()], job(nodes=3, RequestMemory=1360), configs=[exact]) == [STARTING]


def test_a_request_may_depend_on_the_slot():
    whole = job(nodes=2, RequestCpus="TARGET.TotalSlotCpus")
    hosts = [partitionable(f"exec{n}", TotalSlotCpus=4) for n in (1, 2)]
    assert verdicts(hosts, whole) == [STARTING]
    assert verdicts(hosts[:1], whole) == [("blocked", "not-enough-resources")]


@pytest.mark.parametrize(
    ("clause", "verdict"),
    [('TARGET.SlotType =!= "Static" || TARGET.SlotID == 1', "starting"), ("TARGET.Memory >= 100", "unknown")],
)
def test_only_a_clause_on_amounts_depends_on_what_each_node_leaves(clause, verdict):
    host = partitionable(SlotType='"Partitionable"')
    assert verdicts([host], job(nodes=3, requirements=clause)) == [(verdict, None)]


def test_gpus_in_use_count_for_the_empty_pool_if_they_have_the_properties():
    resources = {"MachineResources": '"Cpus Memory Disk GPUs"'}
    parent = partitionable(Cpus=3, GPUs=1, AvailableGPUs="{GPUs_a}", GPUs_a="[Capability = 6]", **resources)
    part = busy(
        "1_1", DynamicSlot="true", GPUs=1, AvailableGPUs="{GPUs_b}", GPUs_b="[Capability = 8]", **resources
    )

    def wanting(nodes, capability):
        clause = "countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs"
        return job(nodes=nodes, requirements=clause, RequestGPUs=1, RequireGPUs=f"Capability >= {capability}")

    assert verdicts([parent, part], wanting(1, 6)) == [STARTING]
    assert verdicts([parent, part], wanting(1, 8)) == [("waiting", "resources-busy")]
    assert verdicts([parent, part], wanting(2, 6)) == [("waiting", "resources-busy")]
    assert verdicts([parent, part], wanting(2, 8)) == [("blocked", "not-enough-resources")]
    assert "2 GPUs on exec1.lab.test, 1 pass" in words(judge(snapshot([parent, part], [wanting(2, 8)])))
    assert verdicts([parent, part], wanting(1, 9)) == [("blocked", "request-exceeds-slot")]


def test_procs_of_one_cluster_compete_for_the_same_slots():
    slots = [slot(number=1, Memory=4096), slot(number=2), slot(number=3)]
    big = job(nodes=1, RequestMemory=4000, ProcId=1)
    assert verdicts(slots, job(nodes=2), big) == [STARTING]
    assert verdicts(slots, job(nodes=3), big) == [("blocked", "not-enough-resources")]


@pytest.mark.parametrize(
    ("start", "state", "expected"),
    [
        ("KeyboardIdle > 900", "Unclaimed", ("waiting", "slots-unavailable")),
        ("time() < 5", "Unclaimed", ("waiting", "slots-unavailable")),
        ("false", "Owner", ("waiting", "slots-unavailable")),
        ("true", "Owner", STARTING),
        ("false", "Unclaimed", ("blocked", "start-rejects-job")),
        ('KeyboardIdle > 900 && Owner == "bob"', "Owner", ("blocked", "start-rejects-job")),
    ],
)
def test_never_is_kept_apart_from_not_now(start, state, expected):
    assert verdicts(statics(2, Start=start, State=f'"{state}"', KeyboardIdle=3), job()) == [expected]


def test_a_drained_slot_has_no_start_in_its_ad():
    drained = statics(2, State='"Drained"', Start=None, Requirements="false")
    assert verdicts(drained, job()) == [("waiting", "slots-unavailable")]


def test_priority_goes_before_cluster_id():
    assert verdicts(statics(2), job(1), job(2)) == [STARTING, ("waiting", "fifo-blocked")]
    assert verdicts(statics(2), job(1), job(2, JobPrio=1)) == [("waiting", "fifo-blocked"), STARTING]
    assert verdicts(statics(2), job(1, PreJobPrio1=1), job(2, JobPrio=5))[0] == STARTING


def test_without_fifo_a_small_job_passes():
    slots, jobs = [busy(1), slot(number=2)], (job(1), job(2, nodes=1))
    assert verdicts(slots, *jobs)[1] == ("waiting", "fifo-blocked")
    no_fifo = config("submit", Origin.SCHEDD, DEDICATED_SCHEDULER_USE_FIFO="False")
    assert verdicts(slots, *jobs, configs=[no_fifo])[1] == STARTING


def test_a_job_that_the_scheduler_knows_to_be_impossible_holds_nobody_up():
    assert verdicts(statics(2), job(1, nodes=3), job(2))[1] == STARTING
    assert verdicts(statics(2), job(1, JobStatus=5), job(2))[1] == STARTING


def test_a_limit_is_inferred_from_the_negotiators_rejection():
    limited = {"ConcurrencyLimits": '"solver"'}
    rejected = job(LastRejMatchReason='"concurrency limit solver reached "', LastRejMatchTime=NOW, **limited)
    own = slot(State='"Claimed"', EnteredCurrentActivity=NOW - 60, **limited)
    assert verdicts([own, slot(number=2)], rejected) == [("blocked", "concurrency-limit")]
    assert verdicts([busy(1, **limited), *statics(3)[1:]], rejected) == [("waiting", "resources-busy")]


def test_a_limit_need_not_hold_on_partitionable_slots():
    hosts, limit = (
        [partitionable(f"exec{n}") for n in (1, 2)],
        config("cm", Origin.NEGOTIATOR, SOLVER_LIMIT="1"),
    )
    assert verdicts(hosts, job(nodes=4, ConcurrencyLimits='"solver"'), configs=[limit]) == [("unknown", None)]
    assert verdicts(hosts, job(nodes=5, ConcurrencyLimits='"solver"'), configs=[limit]) == [
        ("blocked", "concurrency-limit")
    ]


def test_a_job_that_fits_but_has_long_been_idle_is_not_called_starting():
    report = judge(snapshot(statics(2), [job()], taken=NOW + 7200))
    assert (report.jobs[0].verdict.value, report.exit_status) == ("unknown", 3)


@pytest.mark.parametrize("damage", [{"slots": None}, {"partial": frozenset({"slots"})}])
def test_missing_slots_are_never_taken_for_none(damage):
    report = judge(replace(snapshot([slot(DedicatedScheduler=None)], [job()]), **damage))
    assert (report.jobs[0].verdict.value, report.findings, report.exit_status) == ("unknown", (), 3)


def test_without_an_engine_only_what_needs_none_is_judged():
    assert diagnose(recorded("short-host-name")(), None).jobs[0].cause == "scheduler-name-mismatch"
    report = diagnose(recorded("start-refuses")(), None)
    assert (report.jobs[0].verdict.value, report.exit_status) == ("unknown", 3)
    assert "policy-interrupts-dedicated" in [gap.what for gap in report.not_checked]


@pytest.mark.parametrize(
    ("said", "mistake"),
    [
        ("DedicatedScheduler@submit", "a short name"),
        ("DedicatedScheduler@cm.lab.test", "the central manager"),
        ("DedicatedScheduler@full.host.name", "a placeholder"),
        ("DedicatedScheduler@submit.other.org", "the wrong domain"),
        ("DedicatedScheduler@192.0.2.11", "an address"),
        ("DedicatedScheduler@mpi@submit.lab.test", "has no SCHEDD_NAME"),
        ("DedicatedScheduler@submit.lab.test ", "a space"),
        ("submit.lab.test", "lacks DedicatedScheduler@"),
        ("DedicatedScheduler@exec1.lab.test", "own name"),
    ],
)
def test_the_mistake_in_a_name_is_named(said, mistake):
    assert mistake in words(judge(snapshot([slot(DedicatedScheduler=f'"{said}"')], [job()])))


def test_hosts_with_one_fault_are_one_finding():
    slots = [slot(f"exec{n}", DedicatedScheduler=f'"DedicatedScheduler@exec{n}.lab.test"') for n in range(50)]
    (finding,) = judge(snapshot(slots, [job(1), job(2)])).findings
    assert (len(finding.hosts), finding.clusters, len(finding.fix.commands)) == (50, (1, 2), 50)


def test_a_fault_that_blocks_no_job_is_a_warning_until_a_job_needs_the_host():
    slots = [slot("exec1"), slot("exec2", DedicatedScheduler='"DedicatedScheduler@submit"')]
    assert [f.severity for f in judge(snapshot(slots, [job(nodes=1)])).findings] == [Severity.WARNING]
    assert verdicts(slots, job(nodes=2)) == [("blocked", "scheduler-name-mismatch")]
    assert verdicts(slots, job(nodes=3)) == [("blocked", "not-enough-resources")]


def test_two_dedicated_schedulers_are_no_fault():
    schedds = (ad(Name=f'"{SCHEDD}"'), ad(Name='"other.lab.test"'))
    theirs = slot("exec2", DedicatedScheduler='"DedicatedScheduler@other.lab.test"')
    assert judge(snapshot([slot(), theirs], schedds=schedds)).exit_status == 0
    assert judge(snapshot([theirs], schedds=schedds)).exit_status == 1
    assert verdicts([theirs], job(nodes=1), schedds=schedds) == [("blocked", "scheduler-name-mismatch")]


def test_a_computed_name_counts():
    computed = statics(2, DedicatedScheduler=f'strcat("DedicatedScheduler@", "{SCHEDD}")')
    assert verdicts(computed, job()) == [STARTING]


def test_an_expression_past_the_limits_spoils_only_its_own_job():
    deep = job(1, requirements="(" * 5000 + "TARGET.Foo" + " + 1)" * 5000)
    assert verdicts(statics(2), deep, job(2, nodes=3)) == [
        ("unknown", None),
        ("blocked", "not-enough-resources"),
    ]


def test_a_job_that_only_the_log_shows_asks_for_the_queue():
    (verdict,) = judge(recorded("too-many-nodes", jobs=None)()).jobs
    assert (verdict.verdict.value, "condor_q" in verdict.reason) == ("unknown", True)
    assert "only SchedLog" in verdict.reason


def test_a_limit_may_be_used_to_the_last_unit():
    limited = {"ConcurrencyLimits": '"solver"'}
    slots = [busy(1, **limited), *statics(3)[1:]]
    for size, expected in (("3", STARTING), ("2", ("waiting", "resources-busy"))):
        limit = config("cm", Origin.NEGOTIATOR, SOLVER_LIMIT=size)
        assert verdicts(slots, job(**limited), configs=[limit]) == [expected]


def test_an_offline_slot_takes_no_job():
    assert verdicts([slot(), slot(number=2, Offline="true")], job()) == [("waiting", "slots-unavailable")]


def test_a_job_that_waits_for_a_group_holds_nobody_up():
    rack = {"ParallelSchedulingGroup": '"rack"'}
    slots, grouped = [busy(1, **rack), slot(number=2, **rack)], job(1, WantParallelSchedulingGroups="true")
    assert verdicts(slots, grouped, job(2, nodes=1)) == [("waiting", "resources-busy"), STARTING]


def test_a_group_that_is_only_preferred_does_not_bind():
    slots = [slot(number=n, ParallelSchedulingGroup=f'"rack{n}"') for n in (1, 2)]
    wanted = {"WantParallelSchedulingGroups": "true"}
    assert verdicts(slots, job(**wanted)) == [("blocked", "scheduling-group")]
    assert verdicts(slots, job(**wanted, PreferParallelSchedulingGroup="true")) == [STARTING]


def test_a_clause_on_the_hosts_name_is_right_on_a_large_pool():
    slots = [slot(f"exec{n}", Memory=2048 if n % 2 else 1024) for n in range(300)]
    clause = 'regexp("^exec1?[0-9]\\\\.", TARGET.Machine)'
    assert verdicts(slots, job(nodes=10, requirements=clause, RequestMemory=2000)) == [STARTING]
    assert verdicts(slots, job(nodes=11, requirements=clause, RequestMemory=2000)) == [
        ("blocked", "job-requirements")
    ]


def test_free_disk_counts_on_each_slot_where_it_is_short():
    hosts = [partitionable("exec1"), partitionable("exec2", Disk=2048), partitionable("exec3", Disk=4096)]
    assert verdicts(hosts, job(nodes=10)) == [STARTING]
    assert verdicts(hosts, job(nodes=11)) == [("blocked", "not-enough-resources")]


@pytest.mark.parametrize(("holder", "verdict"), [(1, ("unknown", None)), (9, ("waiting", "resources-busy"))])
def test_a_job_does_not_wait_for_its_own_last_start(holder, verdict):
    slots = [busy(number, GlobalJobId=f'"{SCHEDD}#{holder}.0#5"') for number in (1, 2)]
    assert verdicts(slots, job(NumShadowStarts=1)) == [verdict]
