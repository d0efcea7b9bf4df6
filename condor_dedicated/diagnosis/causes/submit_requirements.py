"""The schedd's SUBMIT_REQUIREMENTs, which `condor_submit -dry-run` does not test."""

from __future__ import annotations

import re
from collections.abc import Iterator

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.classads.syntax import mentions, reach
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.submit_file import BEING_SUBMITTED
from condor_dedicated.diagnosis.causes.rewritten import changed_by
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.model.hosts import setting_of, value_of
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import NO_AD, CannotTell, Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, error, warning
from condor_dedicated.snapshot.model import Gap, HostConfig
from condor_dedicated.util.text import listing, shortened

_NAMES = "SUBMIT_REQUIREMENT_NAMES"
_SCOPE = re.compile(r'"(?:[^"\\]|\\.)*"|\b(job|schedd)\s*\.', re.IGNORECASE)
_SCOPES = {"job": "TARGET.", "schedd": "MY."}
# What the schedd adds to a job as it takes it, and what a bare name finds first in the schedd's own ad.
_THE_SCHEDDS = re.compile(
    r"clusterid|globaljobid|osuser|totalsubmitprocs|x509.*|auth.*|name|machine|mytype|scheduler|condorversion"
    r"|(total|recent|max|num|daemon|jobs|monitorself|transferqueue|filetransfer|detected).*(?<!hosts)"
)
# To a submit requirement, init's transforms leave what these mean as it is.
_SET_BY_INIT = {"jobuniverse", "wantparallelscheduling", "maxhosts", "condordedicatedtimelimit"}
_ONLY_THERE = re.compile(r"\b(usermap|userhome|eval|random)\s*\(", re.IGNORECASE)


@rule("submit-refused", Stage.JOB)
def requirement_refuses(pool: Pool, job: Job) -> Results:
    for unmet in _unmet(pool, job, warnings=False):
        if isinstance(unmet, Gap):
            yield unmet
        else:
            fix = Fix("Change the submit file so that it meets that, or ask the submit host's administrator.")
            yield error("it does not meet one of the schedd's submit requirements", unmet, fix)
            return


@rule("submit-warning", Stage.JOB_ADVICE)
def requirement_warns(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    for unmet in _unmet(pool, job, warnings=True):
        if not isinstance(unmet, Gap):
            fix = Fix("Change the submit file so that it meets that.")
            yield warning("the schedd will take the job with a warning", unmet, fix)


def _unmet(pool: Pool, job: Job, warnings: bool) -> Iterator[list[str] | Gap]:
    """The evidence for each requirement of that kind which a submit file fails, in the schedd's order."""
    config = pool.schedd_config(job.schedd)
    if job.cluster is not None or BEING_SUBMITTED in job.ad:
        return
    for name in split_list(value_of(config, "SCHEDD", _NAMES)):
        knob = f"SUBMIT_REQUIREMENT_{name}"
        setting = setting_of(config, "SCHEDD", knob)
        if setting is None or not setting.value:
            yield Gap(knob, "it is listed, but its value was not seen")
            continue
        expression = _scoped(setting.value)
        if not pool.parses([expression])[0]:  # the schedd ignores it
            continue
        values = pool.evaluate([Question(expression, NO_AD, proc) for proc in job.procs])
        failing = [(proc, value) for proc, value in zip(job.procs, values) if not is_true(value)]
        mild = value_of(config, "SCHEDD", f"{knob}_IS_WARNING").lower() in ("true", "t", "1", "yes")
        unseen = _unseen(config, expression, job.ad)
        # The schedd only warns of false. What is undefined is refused all the same.
        only_warns = mild and (bool(unseen) or all(isinstance(it, (int, float)) for _, it in failing))
        if only_warns != warnings:
            continue
        if unseen and failing and not mild:
            raise CannotTell(f"the schedd may refuse it: {knob} reads {unseen}, which only the schedd knows")
        if unseen:
            yield Gap(knob, f"it reads {unseen}, which only the schedd knows")
        elif failing:
            yield _evidence(pool, config, setting, failing[0][0])


def _scoped(expression: str) -> str:
    return _SCOPE.sub(lambda found: _SCOPES[found[1].lower()] if found[1] else found[0], expression)


def _unseen(config: HostConfig, expression: str, proc: Ad) -> str:
    """What the expression reads that a dry run does not give."""
    transforms = (
        value_of(config, "SCHEDD", f"JOB_TRANSFORM_{it}")
        for it in split_list(value_of(config, "SCHEDD", "JOB_TRANSFORM_NAMES"))
    )
    changed = {name.lower() for transform in transforms for name in changed_by(transform)} - _SET_BY_INIT
    names = [
        name for scope, name in mentions(expression) if scope == "my" or _THE_SCHEDDS.fullmatch(name.lower())
    ]
    names += sorted(changed & reach(expression, proc))
    return listing(dict.fromkeys([*names, *(f"{call}()" for call in _ONLY_THERE.findall(expression))]))


def _evidence(pool: Pool, config: HostConfig, setting: Setting, proc: Ad) -> list[str]:
    lines = [f"{setting.name} = {shortened(setting.value or '')}, in {setting.place}"]
    if reason := value_of(config, "SCHEDD", f"{setting.name}_REASON"):
        said = pool.value(_scoped(reason), target=proc)
        lines += [f"It says: {shortened(said)}"] if isinstance(said, str) else []
    return lines
