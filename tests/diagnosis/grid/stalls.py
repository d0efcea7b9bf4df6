from condor_dedicated.snapshot.model import Failure, Origin, Silence
from tests.diagnosis.grid import Case
from tests.support.snapshots import NOW, SCHEDD, SCHEDULER, ad, config, job, partitionable, slot
from tests.support.traces import LONG_AGO, line, schedd_ad, traced

PREFER = f"Scheduler =?= {SCHEDULER}"
SERIAL = dict(State='"Claimed"', Activity='"Busy"', JobUniverse=5, JobId='"7.0"', CurrentRank=0)
OLD = job(EnteredCurrentStatus=LONG_AGO)
RUNNING = dict(
    JobStatus=2,
    RemoteHosts='"slot1@exec1.lab.test,slot1@exec2.lab.test"',
    ShadowBday=LONG_AGO,
    JobCurrentStartExecutingDate=LONG_AGO,
)
DENIED = "PERMISSION DENIED to condor@cm from host {} for command 416 (NEGOTIATE), access level NEGOTIATOR"
OUT_OF_REACH = '"Access DENIED to file /x due to LIMIT_DIRECTORY_ACCESS"'
REFUSED = "Request was NOT accepted for claim slot1@exec1.lab.test <192.0.2.12:9618> for {} -1.-1"
FLOOR = dict(JOB_TRANSFORM_NAMES="Floor")


def pool(*jobs, **fields):
    return lambda: traced(jobs or [job()], **fields)


def with_schedd(*jobs, **values):
    return pool(*jobs, configs=[config("submit", Origin.SCHEDD, **values)])


def with_negotiator(slots=None, **values):
    return pool(slots=slots, configs=[config("cm", Origin.NEGOTIATOR, **values)])


def account(name, slots=None, **sources):
    return pool(slots=slots, accounting=(ad(Name=name, **sources),))


def serial(**sources):
    return [slot(host, Rank=PREFER, **{**SERIAL, **sources}) for host in ("exec1", "exec2")]


def restarted(release):
    schedd = schedd_ad(DaemonStartTime=NOW - 60, CondorVersion=f'"$CondorVersion: {release} $"')
    return pool(job(QDate=LONG_AGO, EnteredCurrentStatus=NOW - 5), schedds=(schedd,), submitters=())


def silent(*jobs, how=Failure.NO_CONNECTION, host="exec2", origin=Origin.STARTD, **fields):
    configs = [config("submit", Origin.DISK)]
    return pool(*jobs, silent=(Silence(f"{host}.lab.test", origin, how),), configs=configs, **fields)


def refusing(divided):
    host = partitionable(EnteredCurrentActivity=LONG_AGO, NumDynamicSlotsTime=divided)
    return pool(OLD, slots=[host], log=(line(REFUSED.format("DedicatedScheduler")),))


def hung(since):
    account = ad(Name='"<none>"', LastUpdate=NOW - since)
    return silent(host="cm", origin=Origin.NEGOTIATOR, how=Failure.TIMEOUT, accounting=(account,))


def reconnecting(since=60, **second):
    """The schedd restarted `since` seconds ago, and at once started a new shadow."""
    busy = dict(State='"Claimed"', Activity='"Busy"', JobUniverse=11, EnteredCurrentActivity=NOW - 1)
    shadow = dict(ShadowBday=NOW - since, JobCurrentStartDate=LONG_AGO, JobLeaseDuration=100)
    return pool(
        job(**{**RUNNING, **shadow}),
        slots=[slot(**busy), slot("exec2", **{**busy, **second})],
        schedds=(schedd_ad(DaemonStartTime=NOW - since),),
    )


def passed(number):
    past = [
        ad(ClusterId=7, ProcId=n, JobCurrentStartDate=NOW - 9, LastRemoteHost='"slot1@exec1.lab.test"')
        for n in range(number)
    ]
    return pool(OLD, slots=serial(JobStart=NOW), history=tuple(past))


SPOOLING = job(1, JobStatus=5, HoldReasonCode=16), job(2)
GPUS = dict(GPUs=1, OfflineGPUs='"CUDA1"')
BIG = job(RequestMemory=8192)
CASES = [
    Case(
        "waits-for-spooler",
        with_schedd(*SPOOLING, DEDICATED_SCHEDULER_WAIT_FOR_SPOOLER="True"),
        with_schedd(*SPOOLING),
    ),
    Case("job-forgotten", restarted("25.14.1"), restarted("23.9.6")),
    Case("job-forgotten", restarted("25.13.2"), restarted("25.12.2")),
    Case(
        "schedd-cannot-query",
        pool(OLD, submitters=(), log=(line("Unable to run query DedicatedScheduler == x"),)),
        pool(log=(line("Unable to run query DedicatedScheduler == x", LONG_AGO),)),
    ),
    Case(
        "timer-too-long",
        with_negotiator(NEGOTIATOR_CYCLE_DELAY="3600"),
        with_negotiator(NEGOTIATOR_CYCLE_DELAY="90"),
    ),
    Case("schedd-not-advertised", pool(OLD, schedds=(), submitters=()), pool(schedds=(), submitters=())),
    Case("negotiator-missing", hung(200), hung(100)),
    Case(
        "negotiation-fails",
        pool(log=(line(DENIED.format("192.0.2.10")),)),
        pool(log=(line(DENIED.format("192.0.2.99")),)),
    ),
    Case(
        "negotiator-constraint",
        with_negotiator(NEGOTIATOR_SLOT_CONSTRAINT='Machine != "exec2.lab.test"'),
        with_negotiator(NEGOTIATOR_SLOT_CONSTRAINT='Machine != "exec3.lab.test"'),
    ),
    Case(
        "negotiator-constraint",
        with_negotiator(NEGOTIATOR_SUBMITTER_CONSTRAINT='ScheddName == "other"'),
        with_negotiator(NEGOTIATOR_SUBMITTER_CONSTRAINT=f'ScheddName == "{SCHEDD}"'),
    ),
    Case("submitter-ceiling", account(SCHEDULER, Ceiling=0), account(SCHEDULER, Ceiling=2)),
    Case("submitter-ceiling", account(SCHEDULER, Ceiling=0), account('"alice@lab.test"', Ceiling=0)),
    Case("startd-unreachable", silent(OLD), silent(job(nodes=1))),
    Case("startd-unreachable", silent(OLD, how=Failure.TIMEOUT), silent(how=Failure.DROPPED)),
    Case("claim-refused", refusing(divided=LONG_AGO), refusing(divided=NOW - 20), doubtful=True),
    Case(
        "claim-refused",
        pool(OLD, log=(line(REFUSED.format("DedicatedScheduler")),)),
        pool(log=(line(REFUSED.format("alice")),)),
    ),
    Case(
        "max-jobs-running",
        pool(schedds=(schedd_ad(MaxJobsRunning=0),)),
        pool(schedds=(schedd_ad(MaxJobsRunning=1),)),
    ),
    Case(
        "job-keeps-restarting",
        pool(job(NumShadowStarts=3, RemoteWallClockTime=6)),
        pool(job(NumShadowStarts=4, RemoteWallClockTime=6, **RUNNING)),
    ),
    Case(
        "job-keeps-restarting",
        pool(job(NumShadowStarts=1, VacateReason=OUT_OF_REACH)),
        pool(job(NumShadowStarts=2, VacateReason=OUT_OF_REACH, **RUNNING)),
    ),
    Case("node-lost", silent(job(**RUNNING)), silent(job(**RUNNING), host="exec3")),
    Case(
        "node-lost",
        pool(job(**RUNNING), slots=[slot(), slot("exec2", DaemonStartTime=NOW)]),
        pool(job(**RUNNING)),
    ),
    Case(
        "node-lost",
        pool(job(**RUNNING), schedds=(schedd_ad(DaemonStartTime=NOW - 60),)),
        pool(job(**RUNNING), schedds=(schedd_ad(DaemonStartTime=LONG_AGO),)),
    ),
    Case("node-lost", reconnecting(State='"Unclaimed"', Activity='"Idle"'), reconnecting(since=200)),
    Case("job-starved", passed(1), passed(0)),
    Case(
        "group-quota",
        account('"<none>"', serial(), EffectiveQuota=0, SubtreeQuota=2),
        account('"<none>"', serial(), EffectiveQuota=2, SubtreeQuota=2),
    ),
    Case(
        "preemption-off",
        with_negotiator(serial(), NEGOTIATOR_CONSIDER_PREEMPTION="False"),
        with_negotiator(serial(CurrentRank=1), NEGOTIATOR_CONSIDER_PREEMPTION="False"),
    ),
    Case(
        "long-retirement",
        pool(slots=serial(RetirementTimeRemaining=86400)),
        pool(slots=serial(RetirementTimeRemaining=60)),
    ),
    Case(
        "job-rewritten",
        with_schedd(BIG, **FLOOR, JOB_TRANSFORM_FLOOR="SET RequestMemory 8192"),
        with_schedd(BIG, **FLOOR, JOB_TRANSFORM_FLOOR="SET Project 1"),
    ),
    Case(
        "job-rewritten",
        with_schedd(job(requirements="HasFoo"), APPEND_REQUIREMENTS="HasFoo"),
        with_schedd(job(requirements="HasFoo"), APPEND_REQUIREMENTS="HasBar"),
    ),
    Case("job-rewritten", pool(job(RequestMemory=8192, RequestMemory_RAW=100)), pool(BIG)),
    Case(
        "consumption-policy",
        pool(slots=[partitionable(ConsumptionCpus=4)]),
        pool(slots=[partitionable(ConsumptionCpus=2)]),
    ),
    Case(
        "devices-offline",
        pool(job(RequestGPUs=2), slots=[partitionable(**GPUS)]),
        pool(BIG, slots=[partitionable(**GPUS)]),
    ),
]
