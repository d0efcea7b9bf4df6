from condor_dedicated.snapshot.model import LogLine, Origin
from tests.diagnosis.grid import Case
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


def after_a_job(seconds=20, number="23.9.6", reconfigured=NOW - 900):
    said = (
        (0, "In DedicatedScheduler::reaper pid 1353 has status 25600"),
        (seconds, "DedicatedScheduler::deallocMatchRec(13.0)"),
        (seconds, "DC_AUTHENTICATE: Failed to send nonce to peer at <192.0.2.13:34869>."),
    )
    host = partitionable(
        DedicatedPolicy='"opportunistic"',
        CondorVersion=f'"$CondorVersion: {number} $"',
        DaemonLastReconfigTime=reconfigured,
    )
    return lambda: snapshot([host], log=tuple(LogLine("", text, NOW - 60 + at) for at, text in said))


CASES = [
    Case("release-stalls-schedd", after_a_job(), after_a_job(seconds=0)),
    Case("release-stalls-schedd", after_a_job(), after_a_job(number="24.7.3")),
    Case("release-stalls-schedd", after_a_job(), after_a_job(reconfigured=NOW)),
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
