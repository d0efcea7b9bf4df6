"""Why a job that gets its slots does not come to run, or no longer does. HTCondor may show it as running."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import IDLE, RUNNING
from condor_dedicated.condor.names import host_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.claiming import SILENCES, can_do_without, without_hosts
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.outages import Why, outages
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.model.timers import SLACK
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, Severity, error
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Failure, Origin
from condor_dedicated.util.text import count, duration, host_ranges, listing, shortened

_OFTEN = 3
_RECENT = 600  # a job that has been idle for longer is no longer being tried
_SLOW_START = 120
_USUAL_LEASE = 2400
_PREEMPTED = re.compile("due to MAX_JOBS_RUNNING")
_SHADOW_DIED = re.compile(r"ERROR: Shadow|Shadow pid \d+ died")
_NOT_FOUND = re.compile(r"couldn't find machine (\S+) to reconnect")
_HOST = re.compile(r"slot[\d_]+@([\w.-]*\w)|alias=([\w.-]+)")
_OWN_FILES = re.compile(r"(?i)transfer.* files|failed to send file")
_SCRATCH_DISK = re.compile(r"execution point \S+ while receiving|STARTER at \S+ - .*writing to file")
_ADDRESS = re.compile(r"<([^:>?]+)[^>]*>")


@rule("max-jobs-running", Stage.STARTED, Needs(schedd="MAX_JOBS_RUNNING"))
def max_jobs_running(capacity: Capacity, job: Job) -> Results:
    """The dedicated scheduler starts a job regardless, and the schedd evicts one at its next pass."""
    pool, limit = capacity.pool, capacity.schedd_ad.integer("MaxJobsRunning")
    now = pool.snapshot.taken
    if _may_end_in_time(capacity, job):
        raise CannotTell(
            f"MAX_JOBS_RUNNING is {limit}, so it is evicted unless it ends before the schedd's next pass, "
            f"which comes every {duration(capacity.timers.next_pass.period)}"
        )
    evicted = job.failed_starts(now) and pool.log.lines(_PREEMPTED, now - _RECENT)
    if limit is not None and (limit <= 0 or evicted):
        yield _at_its_limit(capacity, limit)


@rule("max-jobs-running", Stage.ADVICE)
def no_jobs_may_run(pool: Pool, jobs: Sequence[Job]) -> Results:
    for schedd in dict.fromkeys(job.schedd for job in jobs if job.schedd):
        capacity = Capacity(pool, schedd)
        if any(job.schedd == schedd and _may_end_in_time(capacity, job) for job in jobs):
            yield replace(_at_its_limit(capacity, 0), severity=Severity.WARNING)


def _may_end_in_time(capacity: Capacity, job: Job) -> bool:
    """Whether no job may run, but this one was never evicted, and could be over before the next pass."""
    closed = capacity.schedd_ad.integer("MaxJobsRunning") == 0
    first_start = (job.ad.integer("NumShadowStarts") or 0) <= (job.status == RUNNING)
    return closed and first_start and capacity.timers.next_pass.period > _SLOW_START


def _at_its_limit(capacity: Capacity, limit: int) -> Finding:
    setting = capacity.config.settings.get("MAX_JOBS_RUNNING")
    evidence = [f"MAX_JOBS_RUNNING = {limit}" + (f", in {setting.place}" if setting else "")]
    advice = (
        "If the limit is no longer wanted, go back to the default. The schedd's other jobs then start too."
    )
    fix = Fix(advice, fixes.reset(capacity.pool, capacity.config, "MAX_JOBS_RUNNING"))
    return error("the schedd is at its limit of running jobs, and evicts what it starts", evidence, fix)


@rule("job-keeps-restarting", Stage.STARTED, Needs(jobs="VacateReason"))
def starts_fail(capacity: Capacity, job: Job) -> Results:
    """HTCondor queues a parallel job again, without end, where it would hold a serial one."""
    pool, now = capacity.pool, capacity.pool.snapshot.taken
    failures = job.failed_starts(now)
    if not failures or "ExitCode" in job.ad or (job.status == IDLE and now - (job.entered or 0) > _RECENT):
        return
    said, hosts = _errors(pool, job)
    fit = Fit(job, capacity, AutoClusters(pool)) if hosts and failures > 1 else None
    is_denied = bool(said) and "LIMIT_DIRECTORY_ACCESS" in said[0]  # on whichever hosts it is tried next
    is_hopeless = (is_denied and not job.has_executed) or (fit and not can_do_without(fit, hosts))
    if failures < _OFTEN and not is_hopeless:
        if failures > 1 or not job.has_executed:
            words = f": {shortened(said[0])}" if said else "; its log and ShadowLog may say why"
            raise CannotTell(f"it is being tried again, after {count(failures, 'start')} that failed{words}")
        return
    seconds = duration(job.ad.number("RemoteWallClockTime") or 0)
    evidence = [
        f"It has been started {count(failures, 'time')}, for {seconds} in all.",
        *(shortened(it, 300) for it in said[:3]),
    ]
    if fit:
        advice = f"Mend that on {host_ranges(hosts)}, where StartLog and the slot's StarterLog have more."
        fix = without_hosts(fit, hosts, advice)
    elif is_denied:
        fix = Fix("Keep the job's files in a folder that the submit host's LIMIT_DIRECTORY_ACCESS lists.")
    else:
        fix = Fix(
            "Mend that. The job's log and ShadowLog have more, and so has StarterLog on the job's hosts."
        )
    yield error("each start fails within seconds, and it is queued again", evidence, fix, hosts)


def _errors(pool: Pool, job: Job) -> tuple[list[str], list[str]]:
    """The daemons' words on a job's last failures, and the hosts that they name."""
    said = [job.ad.string("VacateReason") or "", *reversed(pool.errors_of(job))]
    if not any(said):
        said = [
            f"SchedLog: {line}" for line in pool.log.lines(_SHADOW_DIED, job.ad.integer("QDate") or 0)[-1:]
        ]
    at = {
        found[1]: host.name
        for host in pool.hosts.values()
        if host.master and (found := _ADDRESS.match(host.master.string("MyAddress") or ""))
    }
    of_hosts = [text for text in said if _SCRATCH_DISK.search(text) or not _OWN_FILES.search(text)]
    named = {name or alias for text in of_hosts for name, alias in _HOST.findall(text)}
    named |= {at[address] for text in of_hosts for address in _ADDRESS.findall(text) if address in at}
    plain = [_ADDRESS.sub(lambda found: at.get(found[1], found[1]), text) for text in said if text]
    plain.sort(key=lambda text: not any(word in text for word in (*named, "LIMIT_DIRECTORY_ACCESS")))
    return list(dict.fromkeys(plain)), sorted(name for name in named if pool.host(name).slots)


@rule("node-lost", Stage.STARTED)
def node_lost(capacity: Capacity, job: Job) -> Results:
    pool, born = capacity.pool, job.ad.integer("ShadowBday") or 0
    if job.status != RUNNING or not born:
        return
    hosts = {host_of(name).lower() for name in job.slot_names}
    whole = pool.is_whole("slots") and not pool.is_refilling
    known = {slot.host.lower(): slot.ad for slot in map(pool.by_startd.get, hosts) if slot}
    absent = sorted(hosts - pool.by_startd.keys()) if whole else []
    restarted = capacity.schedd_started
    newer = (host for host, slot in known.items() if (slot.integer("DaemonStartTime") or 0) > born + SLACK)
    lost = dict.fromkeys(newer, "has restarted since the job began")
    silent = {
        host: how for host, how in pool.silent_startds.items() if host in known and how is not Failure.DROPPED
    }
    if pool.submit_host(job.schedd).config(Origin.DISK):
        lost |= {host: SILENCES[how] for host, how in silent.items() if how is Failure.NO_CONNECTION}
    for outage in capacity.once(outages, lambda: outages(pool)) if absent or silent else ():
        if outage.host.lower() in hosts and (outage.why is Why.SILENT or outage.last_ad):
            lost.setdefault(outage.host.lower(), outage.why.value)
    shadowless = restarted > born
    if shadowless and pool.snapshot.taken > restarted + SLACK:
        sought = (found[1] for found in pool.log.matches(_NOT_FOUND, restarted))
        advertised = {claim.name for claim in capacity.claims if claim.ad.string("State") != "Unclaimed"}
        gone = {*sought, *(set(job.slot_names) - advertised if whole else ())} & set(job.slot_names)
        lost |= dict.fromkeys((host_of(name).lower() for name in gone), "no longer has its slot")
    if lost:
        evidence = [f"The startd on {host} {what}." for host, what in sorted(lost.items())][:6]
        fix = Fix(
            "Unless that host is coming back with its node still running, start the job afresh. "
            "Its work so far is lost.",
            fixes.on_job(pool, job, "condor_vacate_job", "-fast"),
        )
        if shadowless:
            evidence.append("The schedd has restarted, and tries for ever to reconnect to that slot.")
            fix = Fix("Remove the job, and submit it again.")
        yield error("it is shown as running, but one of its nodes is gone", evidence, fix, sorted(lost))
    elif shadowless:
        raise CannotTell("it is shown as running, but has had no shadow since the schedd restarted")
    elif absent or silent:
        what = "the collector has no slot of" if absent else "there is no answer from the startd on"
        raise CannotTell(f"it is shown as running, but {what} {host_ranges(absent or silent)}")


@rule("node-lost", Stage.STARTED)
def not_reconnected(capacity: Capacity, job: Job) -> Results:
    """A restarted schedd starts a new shadow, which has the key to node 0's starter alone.

    The other nodes run on until the job's lease ends. Then they are killed, and the shadow gives up.
    """
    pool, now = capacity.pool, capacity.pool.snapshot.taken
    began, born = (job.ad.integer(name) or 0 for name in ("JobCurrentStartDate", "ShadowBday"))
    restarted = capacity.schedd_started
    anew = began < restarted <= born or (job.ad.integer("TotalJobReconnectAttempts") and born > began + SLACK)
    if job.status != RUNNING or not began or not anew:
        return
    lease = job.ad.integer("JobLeaseDuration") or _USUAL_LEASE
    if job.nodes < 2 or now > born + lease + SLACK:  # a shadow that had failed would be gone by now
        return
    ended = [
        name
        for name in job.slot_names
        if host_of(name).lower() in pool.by_startd and _has_stopped(pool.slot_ads.get(name), born)
    ]
    if ended and "slots" not in pool.snapshot.partial:
        evidence = [
            f"The schedd has restarted, and no node runs any more on {listing(ended, 3)}.",
            "Its new shadow gives up on the job once it finds that.",
        ]
        hosts = sorted({host_of(name).lower() for name in ended})
        fix = Fix("Remove the job, and submit it again.")
        yield error("it is shown as running, but one of its nodes is gone", evidence, fix, hosts)
        return
    failed = next((text for text in reversed(pool.errors_of(job)) if "reconnect" in text), None)
    raise CannotTell(
        "it is shown as running, but the schedd has restarted, and may have reconnected to node 0 only. "
        f"The other nodes are then killed within {duration(max(born + lease - now, 1))} (JobLeaseDuration). "
        + (f'ShadowLog last said "{shortened(failed)}"' if failed else "Next, look at ShadowLog")
    )


def _has_stopped(slot: Ad | None, since: int) -> bool:
    """A dynamic slot goes with its claim."""
    return slot is None or (
        slot.string("Activity") == "Idle" and (slot.integer("EnteredCurrentActivity") or 0) > since
    )
