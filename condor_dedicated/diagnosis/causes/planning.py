"""Why the schedd does not plan for a job, or the collector does not hear of its request."""

from __future__ import annotations

import re
from dataclasses import replace

from condor_dedicated.condor.codes import HELD, SPOOLING
from condor_dedicated.condor.releases import FORGETS_IDLE_JOBS
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.hosts import setting_of
from condor_dedicated.diagnosis.model.jobs import is_forgotten
from condor_dedicated.diagnosis.model.timers import DEFAULTS, seconds
from condor_dedicated.diagnosis.progress import Progress
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, error, info, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import duration, shortened

_WAIT_FOR_SPOOLER = "DEDICATED_SCHEDULER_WAIT_FOR_SPOOLER"
_LONG_UPLOAD = 600
_LONG_WAIT = 120
_QUERY_FAILED = re.compile(r"Unable to run query DedicatedScheduler")
_COLLECTOR_TROUBLE = re.compile(r'Received "DENIED"|non-blocking update|(?i:collector)')


@rule("waits-for-spooler", Stage.PLANNED, Needs(schedd=_WAIT_FOR_SPOOLER))
def waits_for_spooler(fit: Fit, progress: Progress) -> Results:
    pool, capacity = fit.pool, fit.capacity
    if not capacity.flag(_WAIT_FOR_SPOOLER, False):
        return
    for other in pool.jobs:
        spooling = other.status == HELD and other.ad.integer("HoldReasonCode") == SPOOLING
        earlier = other.cluster is not None and other.cluster < (fit.job.cluster or other.cluster + 1)
        if spooling and earlier and other.schedd == capacity.schedd:
            held = pool.snapshot.taken - (other.entered or pool.snapshot.taken)
            evidence = [f"It has been spooling for {duration(held)}, and {_WAIT_FOR_SPOOLER} is true."]
            advice = (
                f"Wait, or if that upload broke off, have {other.ad.string('Owner')} run condor_rm "
                f"{other.cluster}. Or drop the setting, after which jobs pass any that is still spooling:"
            )
            fix = Fix(advice, fixes.reset(pool, capacity.config, _WAIT_FOR_SPOOLER))
            summary = f"the scheduler waits for {other.title} to spool its input"
            yield (warning if held > _LONG_UPLOAD else info)(summary, evidence, fix)
            return


@rule("job-forgotten", Stage.PLANNED)
def job_forgotten(fit: Fit, progress: Progress) -> Results:
    if is_forgotten(fit.job, fit.capacity.schedd_ad):
        ago = duration(fit.pool.snapshot.taken - fit.capacity.schedd_started)
        evidence = [
            f"The schedd restarted {ago} ago, after the job was queued.",
            f"From {FORGETS_IDLE_JOBS.first} on, HTCondor never plans for such a job.",
        ]
        fix = Fix("Submit it again, and remove this one. A job that was submitted after the restart runs.")
        yield error("the schedd restarted, and no longer takes it for a parallel job", evidence, fix)


@rule("schedd-cannot-query", Stage.PLANNED)
def schedd_cannot_query(fit: Fit, progress: Progress) -> Results:
    log, timers = fit.pool.log, fit.capacity.timers
    failures = log.lines(_QUERY_FAILED, max(timers.last_pass + 1, timers.last_restart))
    if failures and (progress.overdue or len(failures) > 2):
        advice = (
            "Let the schedd read from the collector: check COLLECTOR_HOST on the submit host, "
            "and ALLOW_READ and "
            "DENY_READ on the central manager, whose CollectorLog says whom it refuses."
        )
        evidence = [f"SchedLog: {shortened(failures[-1])}"]
        yield error("the schedd cannot ask the collector for its slots", evidence, Fix(advice))


@rule("timer-too-long", Stage.PLANNED)
def timer_too_long(fit: Fit, progress: Progress) -> Results:
    timer, now = progress.timer, fit.pool.snapshot.taken
    daemon = "NEGOTIATOR" if timer.setting.startswith("NEGOTIATOR") else "SCHEDD"
    setting, usual = setting_of(timer.config, daemon, timer.setting), DEFAULTS[timer.setting]
    is_raised = seconds(timer.config, timer.setting) > max(usual, _LONG_WAIT)
    if setting and is_raised and fit.now and timer.due - now > _LONG_WAIT:
        evidence = [
            f"{setting.name} = {setting.value}, in {setting.place}; HTCondor's default is {usual}.",
            f"It is due within {duration(timer.due - now)}.",
        ]
        advice = "Wait, or go back to the default, which holds for all jobs and adds to the daemon's load."
        commands = fixes.reset(fit.pool, timer.config, timer.setting)
        if commands and daemon == "NEGOTIATOR":  # a timer that is set outlasts a reconfiguration
            commands += (replace(commands[-1], run="condor_restart -fast -negotiator"),)
        if timer.setting == "JOB_START_DELAY":
            advice += " The delay that has begun still runs out."
        fix = Fix(advice, commands)
        yield warning(f"{timer.event} is a long way off", evidence, fix)


@rule("schedd-not-advertised", Stage.ADVERTISED)
def schedd_not_advertised(fit: Fit, progress: Progress) -> Results:
    snapshot, capacity = fit.pool.snapshot, fit.capacity
    seen = snapshot.submitters is not None and not snapshot.partial & {"submitters", "schedds"}
    if progress.stage is Stage.ADVERTISED and progress.overdue and seen:
        lacking = "the schedd's ad and " if not capacity.schedd_ad and snapshot.schedds is not None else ""
        said = dict.fromkeys(fit.pool.log.lines(_COLLECTOR_TROUBLE, progress.since))
        evidence = [
            f"The schedd has planned for the job, but the collector lacks {lacking}a current submitter ad of "
            f"{capacity.scheduler}.",
            *(f"SchedLog: {shortened(line)}" for line in list(said)[:2]),
        ]
        advice = (
            "Let the collector take the schedd's updates: check ALLOW_ADVERTISE_SCHEDD, "
            "DENY_ADVERTISE_SCHEDD and "
            "COLLECTOR_REQUIREMENTS there, and the schedd's token. CollectorLog says whom it refuses."
        )
        yield error("the negotiator cannot learn of its scheduler's request", evidence, Fix(advice))
