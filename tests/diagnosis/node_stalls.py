"""Faults of one node, one host or one transfer."""

from tests.diagnosis.staged import Staged
from tests.diagnosis.stalls import BUSY, SIX, Stall, on, signal, undo
from tests.lab.pool import parallel, serial

ALICE = "alice@submit"
FOR_ALL = parallel('+ParallelShutdownPolicy = "WAIT_FOR_ALL"', 6)
KEY = (
    "printf {} | condor_store_cred add -c -i -; umask 077; "
    "condor_token_create -identity condor@cm.lab.test > /etc/condor/tokens.d/pool; umask 022"
)
RESTART = f"{signal('QUIT', 'MASTER')}; while pgrep -x condor_master; do sleep 1; done; condor_master"
SLOW_LINK = ("cm", "tc qdisc add dev exec2 root tbf rate 800kbit burst 16k latency 100ms")
QUICK_LINK = ("cm", "tc qdisc del dev exec2 root")
SCRATCH = (
    "mkdir /scratch; mount -t tmpfs -o size=20m,mode=755 tmpfs /scratch; install -d -o condor /scratch/condor"
)
PROLOG = "STARTER_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_PREPARE_JOB = /usr/local/bin/prolog"
MESH = parallel("transfer_input_files = mesh.dat")


def script(name, line):
    path = f"/usr/local/bin/{name}"
    return "exec2", f"printf '#!/bin/sh\\n%s\\n' '{line}' > {path}; chmod 755 {path}"


def hanging_prolog(**more):
    return Staged(
        "node-not-started",
        "SITE_HOOK_PREPARE_JOB = /usr/local/bin/prolog",
        on(exec2=PROLOG),
        stage="started",
        before_start=(script("prolog", "until [ -e /mounted ]; do sleep 1; done"),),
        by_hand=(("exec2", "touch /mounted"),),
        **more,
    )


NODE_STALLS = {
    "prolog-hangs": hanging_prolog(job=SIX, suite="forky"),
    "prolog-hangs-with-no-log": hanging_prolog(job=SIX.replace("log = job.log\n", ""), suite="trixie"),
    "old-pool-key": Stall(
        "not-enough-resources",
        "exec2.lab.test is refused by the collector",
        job=SIX,
        startds=1,
        asker="root",
        before_start=(("exec2", KEY.format("last-year")),),
        by_hand=(("exec2", f"{KEY.format('lab-only')}; {RESTART}"),),
    ),
    "host-shut-down": Staged(
        "not-enough-resources",
        "exec2.lab.test has left the pool",
        job=SIX,
        asker="root",
        before_job=(("exec2", "condor_off -master; while pgrep -x condor_master; do sleep 1; done"),),
        by_hand=(("exec2", "condor_master"),),
    ),
    "scratch-full": Stall(
        "not-enough-resources",
        "scratch disk has no space",
        on(exec2="EXECUTE = /scratch/condor"),
        parallel("request_disk = 2M", 6),
        before_start=(("exec2", f"{SCRATCH}; head -c 30M /dev/zero > /scratch/core || true"),),
        by_hand=(("exec2", f"rm /scratch/core; {RESTART}"),),
    ),
    "starter-is-missing": Stall(
        "job-requirements",
        "could not run condor_starter",
        on(exec2="STARTER = /missing"),
        SIX,
        by_hand=(("exec2", f"sed -i /^STARTER/d /etc/condor/config.d/50-site.config; {RESTART}"),),
    ),
    "transfer-queue-stuck": Stall(
        "transfer-queue",
        "Job 1 of alice has a place, for exec2",
        on(submit="MAX_CONCURRENT_UPLOADS = 1\nBYTES_REQUIRED_TO_QUEUE_FOR_TRANSFER = 0"),
        parallel('requirements = Machine == "exec1.lab.test"'),
        "waiting",
        stage="started",
        before_start=((ALICE, "truncate -s 90M reads.dat"), SLOW_LINK),
        earlier_jobs=(
            (serial(1, 'transfer_input_files = reads.dat\nrequirements = Machine == "exec2.lab.test"'), True),
        ),
        before_job=((ALICE, "until condor_q 1 -af TransferringInput | grep -q true; do sleep 1; done"),),
        by_hand=((ALICE, "condor_rm 1"), QUICK_LINK),
    ),
    "slow-link": Staged(
        "slow-transfer",
        "on exec2.lab.test",
        job=parallel("transfer_input_files = reads.dat", 6),
        verdict="waiting",
        stage="started",
        before_start=((ALICE, "truncate -s 30M reads.dat"), SLOW_LINK),
        by_hand=(QUICK_LINK,),
    ),
    "input-too-large": Stall(
        "job-held",
        "MAX_TRANSFER_INPUT_MB",
        on(submit="MAX_TRANSFER_INPUT_MB = 2"),
        MESH,
        "held",
        before_start=((ALICE, "head -c 5M /dev/zero > mesh.dat"),),
        resubmitted=parallel(),
    ),
    "directory-access-limited": Stall(
        "job-keeps-restarting",
        "due to LIMIT_DIRECTORY_ACCESS",
        on(submit="LIMIT_DIRECTORY_ACCESS = /data, /usr/bin, /bin"),
        MESH,
        stage="started",
        before_start=((ALICE, "echo mesh > mesh.dat"),),
        by_hand=undo("submit", "LIMIT"),
    ),
    "wrapper-fails": Stall(
        "node-ended",
        "on exec2.lab.test exited with 3",
        on(exec2="USER_JOB_WRAPPER = /usr/local/bin/wrapper"),
        FOR_ALL,
        stage="started",
        before_start=(script("wrapper", "exit 3"),),
        by_hand=undo("exec2", "USER_JOB", (ALICE, "condor_rm 1")),
        resubmitted=SIX,
    ),
    "condor-drain": Stall(
        "node-ended",
        "on exec2.lab.test",
        job=FOR_ALL,
        stage="started",
        after_job=(
            BUSY,
            (ALICE, "until grep -q MPI_job job.log; do sleep 1; done"),
            ("cm", "condor_drain exec2.lab.test"),
        ),
        by_hand=(("cm", "condor_drain -cancel exec2.lab.test"),),
        resubmitted=FOR_ALL,
    ),
}
