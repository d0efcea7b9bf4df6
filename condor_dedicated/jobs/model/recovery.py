"""The one policy for when a job is started again, and when it is given up.

Most of it is rules in the job's ad, which hold with nobody attached. What HTCondor cannot do is to submit a
job anew: DAGMan does that for a task, and a command that follows it for any other job.
"""

from __future__ import annotations

from collections.abc import Iterator

from condor_dedicated.classads.ad import quote
from condor_dedicated.condor.codes import HELD, IDLE, RUNNING
from condor_dedicated.condor.releases import HAS_PERIODIC_VACATE
from condor_dedicated.jobs.model.spec import JobSpec, Limits
from condor_dedicated.jobs.model.status import NEVER_STARTED, JobResult, JobStatus, Removal
from condor_dedicated.launcher.shared.interface import HEARTBEAT, NODE_LOST, REQUEUED_RUN, REQUEUES

MOST_RESUBMISSIONS = 5
RETRIES, RETRIES_IN_SWEEP = 3, 10  # by default, for a job that has them
_FREE_STARTS, _SECONDS_FOR_A_START, _MOST_STARTS = 10, 600, 1000
_NO_RESTART = "CondorDedicatedNoRestart"  # a job attribute: why not, or undefined

# By itself a shadow notices a silent host only by TCP's keepalive, after 7 to 17 minutes, and then waits
# for the job's lease. So node 0 calls it every 20 s, and sets the attribute for as long as it does.
_LEASE = "$(job_lease_duration:150)"
_SILENT = (
    f"{HEARTBEAT} == ShadowBday && (LastSuspensionTime ?: 0) == 0 && TransferringOutput =!= true "
    f"&& time() - LastJobLeaseRenewal > {_LEASE}"
)
# The collector lists a host for 15 minutes after it has gone, and the negotiator would match the job with
# it again and again. So a slot must have reported within UPDATE_INTERVAL's 300 s, and not be the host that
# was silent when the job left it. Only the negotiator sets SubmitterUserPrio: the schedd's copy of a slot's
# ad gets old on a live host too.
_LEFT_SILENT = (
    "splitSlotName(LastRemoteHost)[1] == TARGET.Machine && TARGET.LastHeardFrom < LastVacateTime - 100"
)
_HOST_IS_THERE = (
    "(SubmitterUserPrio =!= undefined && TARGET.Offline =!= true "
    f"&& (time() - TARGET.LastHeardFrom > 360 || ({_LEFT_SILENT}))) =!= true"
)
# The dedicated scheduler keeps a claim that it cannot release, and starts the job on it again and again. So
# after a failed start, a slot on one of that try's hosts must have reported since.
_HOST_HAS_REPORTED = (
    f"(JobStatus == {IDLE} && NumShadowStarts > NumJobStarts && TARGET.LastHeardFrom < JobCurrentStartDate "
    '&& member(TARGET.Machine, split(RemoteHosts, "@,"))) =!= true'
)
_NO_ROOM = 'regexp("(StreamHandler|output files).*(No space left|quota exceeded)", VacateReason)'


def runs_again(end: JobStatus, limits: Limits, in_sweep: bool) -> bool:
    """Whether a job that has left the queue like this is worth a new submission."""
    if end.reason.startswith(Removal.LOST_HOST):
        return limits.retries > 0
    if limits.runs_once:
        return end.reason.startswith(NEVER_STARTED)
    is_set_aside = end.result is JobResult.REMOVED or end.reason.startswith(Removal.HELD)
    return end.reason.startswith(Removal.DROPPED) or (in_sweep and is_set_aside)


def requirements(spec: JobSpec) -> list[str]:
    """The schedd looks at periodic_remove once a minute, and would start the job again meanwhile."""
    clauses = [f"{_NO_RESTART} =?= undefined"]
    if spec.resources.serial or spec.limits.retries:
        clauses.append(_HOST_IS_THERE)
    return clauses if spec.resources.serial else [*clauses, _HOST_HAS_REPORTED]


def submit_lines(spec: JobSpec) -> Iterator[str]:
    """They follow the user's own lines, and add to those."""
    retries, serial = spec.limits.retries, spec.resources.serial
    yield f"+{HEARTBEAT} = 0"
    yield f"+{_NO_RESTART} = {_first_that_holds(_no_restart(spec), 'undefined')}"
    yield f"+PeriodicRemoveReason = {_first_that_holds(_removals(spec), _NO_RESTART)}"
    yield "periodic_remove = PeriodicRemoveReason =!= undefined || ($(periodic_remove:false))"
    if retries:
        again = f"ExitCode =!= {NODE_LOST} || NumJobStarts > {retries}"
        yield f"on_exit_remove = ($(on_exit_remove:true)) && ({again})"
    if spec.launch.batch:
        yield f"on_exit_remove = ($(on_exit_remove:true)) && ({REQUEUED_RUN} == ShadowBday) =!= true"
    if retries or _is_requeued(spec):  # a startd that is cut off ends its copy of the job with the lease
        yield f"job_lease_duration = {_LEASE}"
    if serial and _is_requeued(spec):
        yield f"periodic_vacate = ({_SILENT}) =?= true || ($(periodic_vacate:false))"
        yield f"if version < {HAS_PERIODIC_VACATE.first}"
        yield f"periodic_hold = ({_SILENT}) =?= true || ($(periodic_hold:false))"
        yield f"periodic_hold_subcode = ifThenElse(({_SILENT}) =?= true, {NODE_LOST}, 0)"
        yield f"periodic_release = HoldReasonSubCode =?= {NODE_LOST} || ($(periodic_release:false))"
        yield "endif"


def _is_requeued(spec: JobSpec) -> bool:
    """Whether HTCondor can queue it again when its host is silent. It vacates no parallel job."""
    return spec.resources.serial and bool(spec.limits.retries or spec.tasks.sweep)


def _no_restart(spec: JobSpec) -> dict[str, str]:
    """A job earns further starts by the time for which it runs, so only quick failures end it early."""
    earned = f"{_FREE_STARTS + spec.limits.retries} + int(RemoteWallClockTime / {_SECONDS_FOR_A_START})"
    if spec.launch.batch:
        earned += f" + ({REQUEUES} ?: 0)"
    too_many = f"ShadowBday =?= undefined && NumShadowStarts >= min({{{_MOST_STARTS}, {earned}}})"
    last = 'ifThenElse(isString(VacateReason), strcat("; last: ", VacateReason), "")'
    reasons = {too_many: f'strcat("{Removal.GIVEN_UP} after ", NumShadowStarts, " starts", {last})'}
    if spec.limits.runs_once:
        evicted = f"JobStatus == {IDLE} && ShadowBday =?= undefined && NumJobStarts > 0"
        reasons[evicted] = f'strcat("{Removal.GIVEN_UP}: it was cut off, and has --no-requeue", {last})'
    if not spec.resources.serial:  # HTCondor holds a serial job for this
        reasons[_NO_ROOM] = quote(f"{Removal.GIVEN_UP}: no space is left for its output on the submit host")
    return reasons


def _removals(spec: JobSpec) -> dict[str, str]:
    reasons, serial, limit = {}, spec.resources.serial, spec.limits.time
    is_node = bool(spec.tasks.numbers or spec.after.waits) and not serial
    # With retries, a parallel job that nobody would submit again waits for its lease, and is queued again.
    if not _is_requeued(spec) and (is_node or not spec.limits.retries):
        reasons[_SILENT] = quote(f"{Removal.LOST_HOST} its first host")
    if spec.tasks.sweep:  # held for a fault, not by a person: the sweep would never end
        broken = f"JobStatus == {HELD} && HoldReasonCode =!= 1 && HoldReasonSubCode =!= {NODE_LOST}"
        reasons[broken] = f'strcat("{Removal.HELD}: ", HoldReason)'
    if serial and spec.is_for_windows and limit:  # task.cmd has no clock
        late = f"JobStatus == {RUNNING} && time() - JobCurrentStartDate > {limit}"
        reasons[late] = quote(f"{Removal.TIME_LIMIT} of {limit} s is reached")
    return reasons


def _first_that_holds(values: dict[str, str], otherwise: str) -> str:
    for condition, value in reversed(values.items()):
        otherwise = f"ifThenElse(({condition}) =?= true, {value}, {otherwise})"
    return otherwise
