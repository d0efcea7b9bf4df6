from condor_dedicated.snapshot.model import LogLine, Origin
from tests.diagnosis.grid import Case
from tests.diagnosis.grid.drift import FORMAT_3, FRAGMENT
from tests.support.snapshots import (
    NOW,
    SCHEDD,
    SCHEDULER,
    ad,
    config,
    job,
    partitionable,
    recorded,
    slot,
    snapshot,
)

PREFER = f"Scheduler =?= {SCHEDULER}"
PER_NODE = '"out.#pArAlLeLnOdE#"'


def with_job(**sources):
    return lambda: snapshot(jobs=[job(**sources)])


def with_policy(**values):
    return lambda: snapshot([slot()], configs=[config(**values)])


def release(number, configs=()):
    schedd = ad(Name=f'"{SCHEDD}"', CondorVersion=f'"$CondorVersion: {number} 2025-01-01 $"')
    return lambda: snapshot(schedds=(schedd,), configs=configs)


def timers(number="23.9.6", delay="4", interval="5"):
    negotiator = config("cm", Origin.NEGOTIATOR, NEGOTIATOR_CYCLE_DELAY=delay)
    return release(number, [negotiator, config("submit", Origin.SCHEDD, SCHEDD_MIN_INTERVAL=interval)])


def after_a_job(seconds=20, rank=FORMAT_3):
    said = (
        (0, "In DedicatedScheduler::reaper pid 1353 has status 25600"),
        (seconds, "DedicatedScheduler::deallocMatchRec(13.0)"),
        (seconds, "DC_AUTHENTICATE: Failed to send nonce to peer at <192.0.2.13:34869>."),
    )
    host = partitionable(DedicatedPolicy='"opportunistic"', Rank=rank)
    return lambda: snapshot([host], log=tuple(LogLine("", text, NOW - 60 + at) for at, text in said))


def periodic(rule):
    return lambda: snapshot(configs=[config("submit", Origin.SCHEDD, SYSTEM_PERIODIC_HOLD=rule)])


def short_claims(slots, by_itself="0"):
    values = dict(UNUSED_CLAIM_TIMEOUT="30", DEDICATED_SETS_UNUSED_CLAIM_TIMEOUT=by_itself)
    return lambda: snapshot(slots, configs=[config("submit", Origin.SCHEDD, FRAGMENT, **values)])


LONG = "time() - ShadowBday > 86400"
CASES = [
    Case("claims-time-out", short_claims([slot(), partitionable("exec2")]), short_claims([partitionable()])),
    Case("claims-time-out", short_claims([slot()]), short_claims([slot()], by_itself="")),
    Case("claims-time-out", short_claims([slot()]), short_claims([slot(DedicatedPolicy='"dedicated"')])),
    Case("periodic-rule-misses", periodic(f"JobStatus == 2 && {LONG}"), periodic(LONG)),
    Case(
        "periodic-rule-misses",
        periodic("NumShadowStarts > 9 || ((JobStatus =?= 2 && MemoryUsage > RequestMemory) =?= True)"),
        periodic(f"(JobStatus == 2 || (JobUniverse == 11 && CurrentHosts > 0)) && {LONG}"),
    ),
    Case(
        "periodic-rule-misses",
        periodic(f"JobStatus != 1 && {LONG}"),
        periodic(f"(JobUniverse == 5 && JobStatus == 2 && {LONG}) || JobStatus == 5"),
    ),
    Case("release-stalls-schedd", after_a_job(), after_a_job(seconds=0)),
    Case("release-stalls-schedd", after_a_job(40), after_a_job(rank="0")),
    Case("policy-interrupts-dedicated", recorded("desktop-policy"), with_policy(SUSPEND="KeyboardIdle < 60")),
    Case(
        "policy-interrupts-dedicated",
        with_policy(PREEMPT="TotalJobRunTime > 86400"),
        with_policy(PREEMPT=f"Scheduler =!= {SCHEDULER} && TotalJobRunTime > 86400"),
    ),
    Case(
        "policy-interrupts-dedicated",
        with_policy(PREEMPT="LoadAvg - CondorLoadAvg > 0.5"),
        with_policy(PREEMPT="MemoryUsage > Memory"),
    ),
    Case("rank-ineffective", recorded("rank-on-partitionable"), recorded("ok-only-dedicated")),
    Case("rank-ineffective", recorded("manual-rank-precedence"), lambda: snapshot([slot(Rank=PREFER)])),
    Case(
        "rank-ineffective",
        lambda: snapshot([partitionable(Rank=PREFER, DedicatedPolicy='"prefer"')]),
        lambda: snapshot([partitionable(Rank=PREFER, DedicatedPolicy='"opportunistic"')]),
    ),
    Case("mpirun-as-executable", recorded("bare-mpirun"), with_job(Cmd='"/home/alice/condor_mpirun"')),
    Case("mpirun-as-executable", with_job(Cmd='"mpiexec.hydra"'), with_job(Cmd='"mpiexec"', nodes=1)),
    Case("output-collision", with_job(Out='"out"'), with_job(Out=PER_NODE)),
    Case(
        "output-may-truncate",
        with_job(Out=PER_NODE),
        with_job(Out=PER_NODE, ParallelShutdownPolicy='"WAIT_FOR_ALL"'),
    ),
    Case("output-may-truncate", with_job(ParallelShutdownPolicy='"wait_for_all"'), with_job()),
    Case(
        "job-keeps-restarting",
        with_job(NumShadowStarts=4, RemoteWallClockTime=9),
        with_job(NumShadowStarts=4, RemoteWallClockTime=9000),
    ),
    Case("container-ignored", with_job(ContainerImage='"mpi.sif"'), with_job()),
    Case("schedd-may-crash", release("24.0.7"), release("24.0.8")),
    Case("timers-crash-schedd", timers(), timers(number="24.8.1")),
    Case("timers-crash-schedd", timers(number="23.0.24"), timers(interval="1")),
    Case("timers-crash-schedd", timers(interval="30"), timers(delay="20")),
]
