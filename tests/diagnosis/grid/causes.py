from condor_dedicated.snapshot.model import Origin
from tests.diagnosis.grid import Case
from tests.support.snapshots import SCHEDULER, ad, config, job, recorded, slot, snapshot


def limited(size):
    limit = config("cm", Origin.NEGOTIATOR, SOLVER_LIMIT=str(size))
    return lambda: snapshot(jobs=[job(ConcurrencyLimits='"solver"')], configs=[limit])


def second_slot(**sources):
    return lambda: snapshot([slot("exec1"), slot("exec2", **sources)], [job()])


def stopped_startd(**values):
    master = ad(Machine='"exec3.lab.test"', STARTD_StartTime=0)
    return lambda: snapshot(masters=(master,), configs=[config("exec3", Origin.MASTER, **values)])


CASES = [
    Case("no-execute-nodes", recorded("no-startd"), recorded("no-startd", slots=None, log=None), True),
    Case("config-error", recorded("manual-rank-kills-startd"), recorded("manual-rank-precedence")),
    Case("no-dedicated-resources", recorded("start-true-only"), recorded("ok-minimal")),
    Case("scheduler-not-a-string", recorded("unquoted"), recorded("short-host-name")),
    Case("scheduler-name-mismatch", recorded("schedd-name-ignored"), recorded("ok-letter-case")),
    Case("config-not-applied", recorded("not-reconfigured"), recorded("set-on-submit-host")),
    Case("negotiator-missing", recorded("no-negotiator"), recorded("ok-minimal", negotiators=())),
    Case("invalid-job", recorded("quoted-machine-count"), recorded("too-many-nodes")),
    Case("request-exceeds-slot", recorded("node-too-wide"), recorded("leftover-claims")),
    Case("job-requirements", recorded("wrong-opsys"), recorded("start-refuses")),
    Case("start-rejects-job", recorded("start-letter-case"), recorded("ok-only-dedicated")),
    Case("not-enough-resources", recorded("memory-does-not-pack"), recorded("busy-with-parallel")),
    Case("scheduling-group", recorded("groups-too-small"), recorded("too-many-nodes")),
    Case("concurrency-limit", limited(1), limited(2)),
    Case("claims-lost", recorded("claims-lost"), recorded("claims-lost", log=None), True),
    Case("resources-busy", recorded("busy-with-serial"), recorded("too-many-nodes")),
    Case("fifo-blocked", recorded("behind-a-bigger-job"), recorded("busy-with-parallel")),
    Case("idle-claims", recorded("leftover-claims"), recorded("memory-does-not-pack")),
    Case("slots-unavailable", second_slot(State='"Drained"', Start="false"), second_slot(Start="false")),
    Case("job-held", recorded("held"), recorded("ok-minimal")),
    Case("startd-down", stopped_startd(DedicatedScheduler=SCHEDULER), stopped_startd()),
]
