"""Faults that stop a job although it fits, or hide why it does not."""

from functools import partial

from tests.diagnosis.staged import GOOD, Staged
from tests.lab.image import SUITES
from tests.lab.pool import DEDICATED, SCHEDULER, SITE_CONFIG, parallel, serial

Stall = partial(Staged, suite="forky")
PREFER = GOOD + "RANK = Scheduler =?= $(DedicatedScheduler)\n"
GPUS = DEDICATED + "MACHINE_RESOURCE_GPUs = CUDA0 CUDA1\n"
SIX = parallel(nodes=6)
FULL = ((serial(8), True),)
BUSY = (
    "cm",
    "until [ $(condor_status -const 'Activity == \"Busy\"' -af Name | wc -l) -ge 6 ]; do sleep 1; done",
)
CYCLED = (
    "cm",
    "until condor_status -negotiator -af LastNegotiationCyclePeriod1 | grep -q '^[1-9]'; do sleep 1; done",
)
EMPTY = ("submit", "while condor_q -allusers -af ClusterId | grep -q .; do sleep 1; done")
IDLE = ("cm", "while condor_status -af Activity | grep -qv Idle; do sleep 1; done")
# A job's end is not on disk until the next submission, so a crash would bring it back.
FLUSH = ("alice@submit", r"printf 'executable = /bin/true\nhold = true\nqueue\n' | condor_submit")
RESUBMIT = {"resubmitted": parallel()}


def signal(name, daemon):
    return f"kill -{name} $(condor_who -quick | sed -n 's/^{daemon}_PID = //p')"


def undo(host, setting, *then):
    return ((host, f"sed -i /^{setting}/d {SITE_CONFIG}; condor_reconfig"), *then)


def ceiling(submitter, cores):
    return "cm", f"until condor_userprio -setceiling {submitter} {cores}; do sleep 1; done"


def on(**lines):
    return {
        "exec": GOOD,
        **{host: f"{GOOD * host.startswith('exec')}{line}\n" for host, line in lines.items()},
    }


CRASH = ("submit", f"{signal('KILL', 'SCHEDD')}; until condor_q -allusers; do sleep 1; done")

STALLS = {
    "spooler": Stall(
        "waits-for-spooler",
        "job 1 to spool",
        on(submit="DEDICATED_SCHEDULER_WAIT_FOR_SPOOLER = True"),
        verdict="waiting",
        stage="planned",
        earlier_jobs=((parallel("hold = true"), False),),
        before_job=(("alice@submit", "condor_qedit 1 HoldReasonCode 16"),),
    ),
    "job-forgotten-in-a-restart": Stall(
        "job-forgotten",
        "restarted",
        job=parallel("hold = true"),
        stage="planned",
        after_job=(CRASH, ("alice@submit", "condor_release 1")),
        **RESUBMIT,
    ),
    "claims-forgotten-in-a-crash": Stall(
        "claims-lost",
        "forgot",
        {"exec": DEDICATED},
        earlier_jobs=((parallel('arguments = 3\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"', 8), True),),
        before_job=(EMPTY, IDLE, FLUSH, CRASH),
    ),
    "schedd-may-not-read": Stall(
        "schedd-cannot-query",
        "Unable to run query",
        on(cm="DENY_READ = condor@*/192.0.2.11"),
        stage="planned",
        by_hand=undo("cm", "DENY"),
    ),
    "long-cycle-delay": Stall(
        "timer-too-long",
        "NEGOTIATOR_CYCLE_DELAY = 3600",
        on(cm="NEGOTIATOR_CYCLE_DELAY = 3600"),
        verdict="waiting",
        stage="matched",
    ),
    "schedd-may-not-advertise": Stall(
        "schedd-not-advertised",
        "DENIED",
        on(cm="DENY_ADVERTISE_SCHEDD = */192.0.2.11"),
        stage="advertised",
        schedds=0,
        by_hand=undo("cm", "DENY", ("submit", "condor_reconfig")),
    ),
    "negotiator-hung": Stall(
        "negotiator-missing",
        "does not answer",
        stage="matched",
        before_job=(CYCLED, ("cm", signal("STOP", "NEGOTIATOR"))),
    ),
    "negotiator-denied": Stall(
        "negotiation-fails",
        "ALLOW_NEGOTIATOR",
        on(submit="ALLOW_NEGOTIATOR = condor@old.lab.test"),
        stage="matched",
    ),
    "slot-constraint": Stall(
        "negotiator-constraint",
        "4 dedicated slots on exec2",
        on(cm='NEGOTIATOR_SLOT_CONSTRAINT = UtsnameSysname == "Linux" && Machine != "exec2.lab.test"'),
        SIX,
        stage="matched",
    ),
    "submitter-constraint": Stall(
        "negotiator-constraint",
        "SUBMITTER_CONSTRAINT",
        on(cm='NEGOTIATOR_SUBMITTER_CONSTRAINT = ScheddName == "other"'),
        stage="matched",
        suite="trixie",
    ),
    **{
        f"ceiling-{suite}": Stall(
            "submitter-ceiling", "is 0", stage="matched", before_job=(ceiling(SCHEDULER, 0),), suite=suite
        )
        for suite in SUITES
    },
    "start-reads-the-priority": Stall(
        "start-rejects-job",
        "Only the negotiator knows",
        on(exec="START = TARGET.SubmitterUserPrio < 1000000"),
    ),
    "start-wants-an-attribute": Stall(
        "start-rejects-job", 'add +WantCluster = "abc"', on(exec='START = WantCluster =?= "abc"')
    ),
    "startd-refuses-the-claim": Stall(
        "claim-refused",
        "NOT accepted",
        on(exec2="START = TARGET.StartdSendsAlives =!= true"),  # the schedd adds that as it claims
        SIX,
        stage="claimed",
        by_hand=undo("exec2", "START"),
    ),
    "firewall": Stall(
        "startd-unreachable",
        "exec2.lab.test does not answer",
        job=SIX,
        stage="claimed",
        before_start=(("exec2", "ip route add blackhole 192.0.2.11"),),
        by_hand=(("exec2", "ip route del blackhole 192.0.2.11"),),
    ),
    "dead-behind-its-ad": Stall(
        "startd-unreachable",
        "can do without exec2",
        {"exec": GOOD, "cm": 'NEGOTIATOR_PRE_JOB_RANK = Machine == "exec2.lab.test"\n'},
        verdict="waiting",
        stage="claimed",
        suite="trixie",
        before_job=(("exec2", "pkill -KILL condor_"),),
    ),
    "unhealthy": Stall(
        "start-rejects-job",
        "The slot's Requirements fails",
        on(exec2="Mounted = False\nSTARTD_ATTRS = Mounted\nSLOT_REQUIREMENTS_CLAUSES = Mounted"),
        SIX,
        by_hand=(("exec2", f"sed -i s/False/True/ {SITE_CONFIG}; condor_reconfig"),),
    ),
    "max-jobs-running": Stall(
        "max-jobs-running", "MAX_JOBS_RUNNING = 0", on(submit="MAX_JOBS_RUNNING = 0"), stage="started"
    ),
    **{
        f"execute-read-only-{suite}": Staged(
            "job-keeps-restarting",
            "exec2.lab.test",
            job=SIX,
            stage="started",
            suite=suite,
            before_job=(("exec2", "mount --bind -o ro /srv/exec2 /srv/exec2"),),
            by_hand=(("exec2", "umount -l /srv/exec2"),),
        )
        for suite in SUITES
    },
    "starter-dies": Stall(
        "job-keeps-restarting",
        "on exec2.lab.test",
        on(exec2="USER_JOB_WRAPPER = /missing"),
        SIX,
        stage="started",
        by_hand=undo("exec2", "USER_JOB"),
    ),
    "input-is-missing": Staged(
        "job-keeps-restarting",
        "/home/alice/missing",
        job=parallel("transfer_input_files = missing\nskip_filechecks = true"),
        stage="started",
        by_hand=(("alice@submit", "touch missing"),),
    ),
    "shadow-dies": Stall(
        "job-keeps-restarting",
        "Shadow exited",
        on(submit="SHADOW = /bin/false"),
        stage="started",
        by_hand=undo("submit", "SHADOW", CRASH),
        suite="trixie",
    ),
    "node-gone-in-a-restart": Stall(
        "node-lost",
        "exec2.lab.test",
        job=SIX,
        stage="started",
        after_job=(
            BUSY,
            ("submit", f"{signal('STOP', 'SCHEDD')}; pkill -KILL condor_shadow"),
            ("exec2", "pkill -KILL condor_starter; condor_off -fast -startd"),
            ("cm", "while condor_status -af Machine | grep -q exec2; do sleep 1; done"),
            CRASH,
        ),
        by_hand=(("alice@submit", "condor_rm 1"), ("exec2", "condor_on -startd")),
        **RESUBMIT,
    ),
    "bad-dollar-dollar": Stall(
        "job-held",
        "Do not release it",
        job=parallel('environment = "HCA=$$(InfinibandDevice)"'),
        verdict="held",
        **RESUBMIT,
    ),
    "transform": Stall(
        "request-exceeds-slot",
        "JOB_TRANSFORM_FLOOR",
        on(submit="JOB_TRANSFORM_NAMES = Floor\nJOB_TRANSFORM_Floor @=end\nSET RequestMemory 8192\n@end"),
        parallel("request_memory = 100"),
    ),
    "consumption-policy": Stall(
        "not-enough-resources",
        "CONSUMPTION_CPUS = 4",
        {"exec": DEDICATED + "CONSUMPTION_POLICY = True\nCONSUMPTION_CPUS = 4\n"},
        parallel(nodes=3),
    ),
    "gpu-offline": Stall(
        "not-enough-resources",
        "CUDA1",
        {"exec1": GPUS, "exec2": GPUS + "OFFLINE_MACHINE_RESOURCE_GPUs = CUDA1\n"},
        parallel("request_gpus = 1", 4),
    ),
    "cores-are-kept": Stall(
        "request-exceeds-slot", "keeps its 6 cores", job=parallel("request_cpus = 3\nrequest_memory = 100")
    ),
    "group-quota": Stall(
        "resources-busy",
        "quotas leave 0 of 8",
        {
            "exec": PREFER,
            "cm": "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 6\nGROUP_QUOTA_b = 2\nGROUP_ACCEPT_SURPLUS = True\n",
        },
        parallel("accounting_group = b"),
        "waiting",
        earlier_jobs=((serial(20, "accounting_group = a"), True),),
        before_job=(BUSY,),
        fix_of="group-quota",
    ),
    "no-preemption": Stall(
        "resources-busy",
        "NEGOTIATOR_CONSIDER_PREEMPTION",
        {"exec": PREFER, "cm": "NEGOTIATOR_CONSIDER_PREEMPTION = False\n"},
        SIX,
        "waiting",
        earlier_jobs=FULL,
        before_job=(BUSY,),
        fix_of="preemption-off",
    ),
    "long-retirement": Stall(
        "resources-busy",
        "MAXJOBRETIREMENTTIME",
        {"exec": PREFER + "MAXJOBRETIREMENTTIME = 86400\n"},
        SIX,
        "waiting",
        earlier_jobs=FULL,
        before_job=(BUSY,),
        fix_of="long-retirement",
    ),
    "starved": Stall(
        "resources-busy",
        "serial jobs have started",
        {"exec": DEDICATED},
        parallel("request_cpus = 4"),
        "waiting",
        earlier_jobs=((serial(200, "arguments = $RANDOM_INTEGER(10, 20)"), False),),
        before_job=(BUSY,),
        fix_of="job-starved",
    ),
    "limits-that-do-not-bind": Stall(
        "resources-busy",
        "Parallel job 1",
        on(submit="CURB_MATCHMAKING = True", cm="NEGOTIATOR_JOB_CONSTRAINT = JobUniverse == 5"),
        parallel(nodes=8),
        "waiting",
        earlier_jobs=((SIX, True),),
        before_job=(ceiling("alice@submit.lab.test", 0),),
        by_hand=(("alice@submit", "condor_rm 1"),),
    ),
}
