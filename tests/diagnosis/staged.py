"""Faults to stage on a real pool of two execute hosts, each of 4 cores and 4096 MB."""

from __future__ import annotations

from dataclasses import dataclass, field

from tests.lab.image import SUITE
from tests.lab.pool import CALM, DEDICATED, SCHEDULER, SITE_CONFIG, STATIC, parallel, serial

GOOD = DEDICATED + STATIC
LOCAL = "/etc/condor/condor_config.local"
GROUPS = 'ParallelSchedulingGroup = "$(HOSTNAME)"\nSTARTD_ATTRS = $(STARTD_ATTRS) ParallelSchedulingGroup\n'
PARTITIONABLE = {"exec": DEDICATED, "cm": CALM}


@dataclass(frozen=True)
class Staged:
    """`says` must be in a finding. `by_hand` is the part of the fix that is words, not commands."""

    cause: str
    says: str
    config: dict = field(default_factory=lambda: {"exec": GOOD})
    job: str = parallel()
    verdict: str = "blocked"
    startds: int = 2
    before_start: tuple = ()
    earlier_jobs: tuple = ()  # submit files, each with whether to wait for it to run
    before_job: tuple = ()
    claims: int = 0  # that the scheduler gathers for the job before it gets stuck
    asked_on: str = "submit"
    asker: str = "alice"
    by_hand: tuple = ()
    resubmitted: str = ""
    suite: str = SUITE
    stage: str | None = None
    schedds: int = 1
    after_job: tuple = ()
    fix_of: str = ""  # the finding whose fix is typed, if not the cause


def named(value, **more):
    return {"exec": f"{STATIC}DedicatedScheduler = {value}\n", **more}


STAGED = {
    "no-startd": Staged(
        "no-execute-nodes", "DAEMON_LIST has no STARTD", {"exec": GOOD + "DAEMON_LIST = MASTER\n"}, startds=0
    ),
    "startd-turned-off": Staged(
        "no-execute-nodes", "The startd is down", before_job=(("exec", "condor_off -startd"),)
    ),
    "start-does-not-parse": Staged(
        "config-error",
        f"{SITE_CONFIG}, line 3",
        {"exec": GOOD + "START = (KeyboardIdle > 60) && $(UNSET)\n"},
        startds=0,
        by_hand=(("exec", f"sed -i /^START/d {SITE_CONFIG}"),),
    ),
    "line-on-the-submit-host": Staged(
        "no-dedicated-resources", "which runs no startd", {"exec": STATIC, "submit": DEDICATED}
    ),
    "file-skipped-for-its-suffix": Staged(
        "no-dedicated-resources",
        "60-mpi.config.rpmnew, line 1: HTCondor skips",
        {"exec": STATIC},
        before_start=(("exec", f"echo '{DEDICATED}' > /etc/condor/config.d/60-mpi.config.rpmnew"),),
        asked_on="exec1",
    ),
    "comment-after-the-name": Staged(
        "scheduler-not-a-string", "a comment", named(f'"{SCHEDULER}" # for MPI')
    ),
    "single-quotes": Staged("scheduler-not-a-string", "single quotes", named(f"'{SCHEDULER}'")),
    "schedd-name": Staged(
        "scheduler-name-mismatch", "SCHEDD_NAME", named(f'"{SCHEDULER}"', submit="SCHEDD_NAME = mpi\n")
    ),
    "overridden-later": Staged(
        "scheduler-name-mismatch",
        f"{LOCAL}, line 1, which overrides config.d",
        before_start=(("exec", f"""echo 'dedicatedscheduler="DedicatedScheduler@submit"' > {LOCAL}"""),),
    ),
    "one-host-with-a-prefixed-line": Staged(
        "scheduler-name-mismatch",
        "STARTD.DedicatedScheduler",
        {
            "exec1": GOOD,
            "exec2": GOOD + 'STARTD.DedicatedScheduler = "DedicatedScheduler@$(FULL_HOSTNAME)"\n',
        },
        parallel(nodes=6),
    ),
    "not-reconfigured": Staged(
        "config-not-applied",
        f"{SITE_CONFIG}, line 2",
        {"exec": STATIC},
        before_job=(("exec", f"echo '{DEDICATED}' >> {SITE_CONFIG}"),),
        asked_on="exec1",
    ),
    "no-negotiator": Staged(
        "negotiator-missing", "has no NEGOTIATOR", {"exec": GOOD, "cm": "DAEMON_LIST = MASTER COLLECTOR\n"}
    ),
    "negotiator-turned-off": Staged(
        "negotiator-missing", "it is off", before_job=(("cm", "condor_off -negotiator"),)
    ),
    "quoted-machine-count": Staged(
        "invalid-job", "machine_count = 2", job=parallel('machine_count = "2"'), resubmitted=parallel()
    ),
    "node-too-big": Staged("request-exceeds-slot", "1024 MB", job=parallel("request_memory = 2000")),
    "custom-resource": Staged(
        "not-enough-resources",
        "2 nodes of this shape fit, or 4 with request_fpgas = 1",
        {**PARTITIONABLE, "exec": DEDICATED + "MACHINE_RESOURCE_Fpgas = 2\n"},
        parallel("request_fpgas = 2", nodes=4),
        claims=2,
    ),
    "rounded-memory": Staged(
        "not-enough-resources",
        "request_memory = 1280",
        PARTITIONABLE,
        parallel("request_memory = 1360", nodes=5),
        claims=4,
    ),
    "host-forgotten": Staged(
        "not-enough-resources",
        "Making exec2.lab.test dedicated is enough",
        {"exec1": GOOD, "exec2": STATIC},
        parallel(nodes=6),
    ),
    "too-many-nodes": Staged("not-enough-resources", "machine_count = 8", job=parallel(nodes=9)),
    "misspelt-attribute": Staged(
        "job-requirements",
        "the slots' HasInfiniband is undefined",
        job=parallel("requirements = TARGET.HasInfiniband"),
    ),
    "memory-in-requirements": Staged(
        "job-requirements",
        "the slots' Memory is 128",
        PARTITIONABLE,
        parallel("requirements = TARGET.Memory > 2000\nrequest_memory = 100"),
    ),
    "start-refuses": Staged(
        "start-rejects-job",
        'the job\'s Owner is "alice"',
        {"exec": GOOD + 'START = KeyboardIdle >= 0 && TARGET.Owner == "bob"\n'},
    ),
    "groups-too-small": Staged(
        "scheduling-group",
        "4 in exec1",
        {"exec": GOOD + GROUPS},
        parallel("+WantParallelSchedulingGroups = True", nodes=5),
    ),
    "concurrency-limit": Staged(
        "concurrency-limit",
        "SOLVER_LIMIT = 5",
        {"exec": GOOD, "cm": "SOLVER_LIMIT = 5\n"},
        parallel("concurrency_limits = solver:2", nodes=3),
    ),
    "held": Staged("job-held", "submitted on hold", job=parallel("hold = true"), verdict="held"),
    "drained": Staged(
        "slots-unavailable",
        "drained",
        job=parallel(nodes=6),
        verdict="waiting",
        before_job=(("exec2", "condor_drain exec2.lab.test"),),
    ),
    "owner-at-the-keyboard": Staged(
        "slots-unavailable",
        "KeyboardIdle",
        {"exec": GOOD + "use POLICY : Desktop\nStartIdleTime = 2000000000\n"},
        verdict="waiting",
    ),
    "behind-a-job-that-never-starts": Staged(
        "fifo-blocked",
        "Job 1 needs 8 nodes, and it cannot start",
        {"exec": GOOD + 'START = TARGET.Project =!= "banned"\n'},
        verdict="waiting",
        earlier_jobs=((parallel('+Project = "banned"', nodes=8), False),),
    ),
    "serial-jobs-use-the-limit": Staged(
        "resources-busy",
        "Other jobs use 2 of solver",
        {"exec": GOOD, "cm": "SOLVER_LIMIT = 3\n"},
        parallel("concurrency_limits = solver"),
        verdict="waiting",
        earlier_jobs=((serial(2, "concurrency_limits = solver"), True),),
        by_hand=(("alice@submit", "condor_rm 1"),),
    ),
}
