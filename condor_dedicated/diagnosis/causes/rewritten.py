"""What made a job or its slots other than they look."""

from __future__ import annotations

import re
from collections.abc import Iterator

from condor_dedicated.classads.engine import is_true
from condor_dedicated.classads.syntax import conjuncts, reach
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.pool import CannotTell
from condor_dedicated.diagnosis.model.site_policy import is_inits
from condor_dedicated.diagnosis.model.slots import hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, info
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import listing, shortened

_VERBS = r"SET|EVALSET|DEFAULT|COPY|RENAME|DELETE|EVALMACRO|NAME|TRANSFORM|UNIVERSE|REQUIREMENTS"
_CHANGED = re.compile(
    r"\b(?:(?:EVAL)?SET|DEFAULT|DELETE|(?:COPY|RENAME)\s+\w+)\s+(\w+)|\b(?:eval_)?set_(\w+)\s*=", re.I
)
_CONDITION = re.compile(rf"(?:^|\s)REQUIREMENTS\s+(.*?)(?=\s(?:{_VERBS})\s|$)")
_NOT_BY_FIT = {"scheduler", "jobuniverse", "wantparallelscheduling"}
_APPENDED = "APPEND_REQUIREMENTS"


def changed_by(transform: str) -> list[str]:
    """The attributes that it may set or delete."""
    return [a or b for a, b in _CHANGED.findall(transform)]


def _transforms(fit: Fit, queued: bool) -> Iterator[tuple[Setting, list[str]]]:
    """The site's transforms that may bear on the job's fit, each with the attributes by which it does."""
    for name in split_list(fit.capacity.setting("JOB_TRANSFORM_NAMES")):
        setting = fit.capacity.config.settings.get(f"JOB_TRANSFORM_{name}")
        if not (setting and setting.file and setting.value) or is_inits(setting):
            continue
        read = {name for shape in fit.needs for name in shape.reads} - _NOT_BY_FIT | {"maxhosts"}
        changed = [name for name in changed_by(setting.value) if name.lower() in read]
        if changed and (queued or _may_apply(fit, setting.value)):
            yield setting, changed


def _may_apply(fit: Fit, transform: str) -> bool:
    """False only where the transform has REQUIREMENTS that the job fails."""
    condition = _CONDITION.search(transform)
    if condition is None or not fit.pool.parses([condition[1]])[0]:
        return True
    return is_true(fit.pool.value(condition[1], fit.job.ad))


def require_untransformed(fit: Fit) -> None:
    """condor_submit's dry run knows nothing of the schedd's transforms."""
    for setting, changed in _transforms(fit, False) if fit.job.cluster is None else ():
        raise CannotTell(
            f"the schedd's transform {setting.name} may change its {listing(dict.fromkeys(changed))}: "
            "submit it, and ask again"
        )


@rule("job-rewritten", Stage.REMARKS, Needs(schedd=f"JOB_TRANSFORM_NAMES {_APPENDED}"))
def job_rewritten(fit: Fit, cause: Finding) -> Results:
    if cause.detail is not Detail.MISFIT:
        return
    job = fit.job
    logged = fit.pool.log.lines(re.compile(rf"job_transforms for {job.cluster}\."), 0)
    evidence = [
        f"The transform {setting.name}, in {setting.place}, {'sets' if logged else 'may set'} its "
        f"{listing(dict.fromkeys(changed))}."
        for setting, changed in _transforms(fit, True)
        if not logged or setting.name.lower().removeprefix("job_transform_") in logged[-1].lower()
    ]
    appended = fit.capacity.config.settings.get(_APPENDED)
    refusing = (_bare(c) for shape in fit.needs for match in set(shape.matches) for c in match.job_refuses)
    if appended and appended.value and set(refusing) & set(map(_bare, conjuncts(appended.value))):
        evidence.append(
            f"{_APPENDED}, in {appended.place}, adds {shortened(appended.value)} to its Requirements."
        )
    for name in sorted(reach("Requirements", job.ad)):
        raw, used = job.ad.integer(f"{name}_RAW"), job.ad.integer(name)
        if name.startswith("request") and raw is not None and raw != used:
            evidence.append(f"SCHEDD_ROUND_ATTR_{name.upper()} rounds its {raw} up to {used}.")
    if evidence:
        fix = Fix("The submit host's administrator can change that, for jobs that are submitted afterwards.")
        yield info("the submit host has made the job other than its submit file says", evidence, fix)


def _bare(clause: str) -> str:
    return re.sub(r"\s|\b(?:target|my)\.", "", clause.lower())


@rule("consumption-policy", Stage.REMARKS)
def consumption_policy(fit: Fit, cause: Finding) -> Results:
    if cause.detail is Detail.MISFIT and (slots := fit.capacity.consuming):
        policies = (
            f"CONSUMPTION_{n.upper()} = {shortened(slots[0].ad[f'Consumption{n}'])}"
            for n in slots[0].consumption
        )
        fix = Fix("The hosts' administrator can change it, which takes a restart of their startds.")
        yield info("the slots' consumption policy decides what a node takes", policies, fix, hosts_of(slots))


@rule("devices-offline", Stage.REMARKS, Needs(slots="OfflineGPUs"))
def devices_offline(fit: Fit, cause: Finding) -> Results:
    if cause.detail in (Detail.MISFIT, Detail.SLOTS_TAKEN) and any("RequestGPUs" in p for p in fit.job.procs):
        offline = {slot.host: ids for slot in fit.capacity.slots if (ids := slot.ad.string("OfflineGPUs"))}
        if offline:
            evidence = [f"{host}: OFFLINE_MACHINE_RESOURCE_GPUs has {ids}." for host, ids in offline.items()]
            fix = Fix(
                "Once they are mended, the host's administrator drops that setting, and restarts the startd."
            )
            yield info("GPUs that it could use are offline", evidence[:6], fix, sorted(offline))
