"""Says what an administrator should know of a planned fragment."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, is_true
from condor_dedicated.classads.syntax import reach
from condor_dedicated.condor.config.fragment import Policy
from condor_dedicated.condor.engines import find_engine
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, PARTITIONABLE_BY_DEFAULT
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.daemons import LocalSlot
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.plan import InitResult
from condor_dedicated.configure.rules import Clause
from condor_dedicated.configure.settings import KeepStart, Role, Settings, SlotLayout, Timers
from condor_dedicated.configure.site import Site
from condor_dedicated.configure.site_config import SiteConfig
from condor_dedicated.configure.subjects import Subjects
from condor_dedicated.configure.timers import CLAIM_TIMEOUT
from condor_dedicated.util.text import shortened

_RESERVING = (
    "Room is made only on hosts where this release's init has run. Run it on the submit host too, "
    "or the schedd may take 5 minutes to notice the room."
)
_ON_PARTITIONABLE = (
    "On partitionable slots, {}, a parallel job evicts no other jobs, but waits until they end. "
    "For it to go first, use --policy prefer with --slots static or --slots whole-machine. "
    "To have room made for it, run init --planner on the submit host."
)
_ON_STATIC = (
    "A parallel job evicts no other jobs, but waits until they end. To have it go first, use --policy prefer."
)
_TEMPLATES_UNSEEN = (
    "Without HTCondor's tools, a template such as use POLICY : Desktop is not seen, and so binds parallel "
    "jobs. Run init again once they are installed."
)
_SUBMIT_HOST_TOO = (
    "If you have not yet, run init on the submit host too. Without it, a parallel job's claims hold their "
    "cores for 10 minutes after its end."
)
_SUBMIT_HOST_AGAIN = (
    "If init ran on the submit host before the pool had these static slots, run it there again. "
    "A job needs a longer UNUSED_CLAIM_TIMEOUT to gather them."
)
_CLAIMS_STAY = (
    f"{CLAIM_TIMEOUT.name} stays as it is, as a job may need that long to gather static slots. "
    f"If all dedicated slots are partitionable, add --unused-claim-timeout {CLAIM_TIMEOUT.quick}."
)
_NEGOTIATOR_TOO = (
    "This release's schedd crashes if the negotiator alone has quick timers. If it has them, run "
    "init --amend --timers keep --reconfig on the central manager first."
)


def advise(result: InitResult, host: LocalHost, tools: Tools, slots: Sequence[LocalSlot]) -> None:
    """Add notes to `result`. `slots` are the running ones, if they are to stay."""
    settings = result.settings
    slows_down = _is_quick_schedd(result.installed) and not _is_quick_schedd(settings)
    if slows_down and host.release in CRASHES_WITH_SEVERAL_IDLE:
        result.notes.append(_NEGOTIATOR_TOO)
    if settings is None:
        return
    result.notes += [
        f"DAEMON_LIST has no {role.daemon}, so the {role.value} settings do nothing on this host yet."
        for role in settings.roles
        if host.roles is not None and role not in host.roles
    ]
    if Role.CENTRAL_MANAGER in settings.roles and settings.reserve_after and result.changed:
        result.notes.append(_RESERVING)
    if Role.EXECUTE in settings.roles:
        known = any(slot.kind == "Partitionable" for slot in slots) if slots else result.site.partitionable
        which = "which this host has" if host.reader.exact else "the default since 23.0"
        partitionable = _has_partitionable_slots(settings, known)
        result.notes += _on_waiting(settings, partitionable, which)
        if not host.reader.exact and settings.keep_start is KeepStart.RULES:
            result.notes.append(_TEMPLATES_UNSEEN)
        if settings.policy is Policy.PREFER and not partitionable:
            result.notes += _on_retirement(host)
        if result.changed and Role.SUBMIT not in settings.roles:
            if partitionable:
                result.notes.append(_SUBMIT_HOST_TOO)
            elif settings.policy is not Policy.DEDICATED:
                result.notes.append(_SUBMIT_HOST_AGAIN)
    _advise_anywhere(result, settings, tools)


def advise_for_elsewhere(result: InitResult, tools: Tools) -> None:
    """Add notes to `result`, for a host that is not at hand."""
    settings = result.settings
    assert settings
    if Role.EXECUTE in settings.roles:
        if result.site.config is None and settings.keep_start is KeepStart.RULES:
            result.notes.append(
                "That host's policy is not known here, so all of its START and PREEMPT bind parallel jobs, "
                "also what is about a desktop's owner. They are never suspended. "
                "To waive the owner, run init on the host, or add --start-from FILE."
            )
        elif result.site.config is None and settings.keep_start is KeepStart.HEALTH:
            result.notes.append(
                "That host's START is not known here, so parallel jobs will pass all of it, health checks "
                "too. Run init on the host, or add --start-from FILE or --keep-start all."
            )
        partitionable = _has_partitionable_slots(settings, result.site.partitionable)
        result.notes += _on_waiting(settings, partitionable, "the default since 23.0")
    if settings.runs_program:
        result.notes.append(
            f"That host must have {Site.program}, or a later file must set DEDICATED_PROGRAM."
        )
    _advise_anywhere(result, settings, tools)


def _advise_anywhere(result: InitResult, settings: Settings, tools: Tools) -> None:
    if Role.EXECUTE in settings.roles and result.site.config:
        result.closures += _closures(result.site.config, result.clauses, settings, tools)
    chosen = settings.unused_claim_timeout is not None or CLAIM_TIMEOUT.name in result.site.own_timers
    if _is_quick_schedd(settings) and result.site.gathers_slowly and not chosen:
        result.notes.append(_CLAIMS_STAY)


def _is_quick_schedd(settings: Settings | None) -> bool:
    return settings is not None and Role.SUBMIT in settings.roles and settings.timers is not Timers.KEEP


def _has_partitionable_slots(settings: Settings, known: bool | None) -> bool:
    by_default = settings.is_for(PARTITIONABLE_BY_DEFAULT)
    return settings.slots is SlotLayout.KEEP and (by_default if known is None else known)


def _on_waiting(settings: Settings, partitionable: bool, which: str) -> Iterator[str]:
    if partitionable and settings.policy is not Policy.DEDICATED:
        yield _ON_PARTITIONABLE.format(which)
    elif settings.policy is Policy.OPPORTUNISTIC:
        yield _ON_STATIC


def _on_retirement(host: LocalHost) -> Iterator[str]:
    name = "MAXJOBRETIREMENTTIME"
    setting = host.reader.values([name], "STARTD", host.sources_with(None)).get(name)
    if setting and setting.value != "0":
        yield (
            f"{setting.place} sets MaxJobRetirementTime, "
            "so a parallel job waits that long for a slot that another job has."
        )


def _closures(
    config: SiteConfig, clauses: Sequence[Clause], settings: Settings, tools: Tools
) -> Iterator[str]:
    """A warning for each kept clause that, by the files alone, refuses or evicts any parallel job."""
    job = Ad({"JobUniverse": "11", "Scheduler": quote(scheduler_of(settings.scheduler or ""))})
    slot = config.slot.updated({"DedicatedScheduler": job["Scheduler"]})
    kept = (one for one in clauses if one.setting in ("START", "PREEMPT") and not one.why_waived)
    texts = {one: config.expanded(one.text) for one in kept}
    settled = [
        one
        for one, text in texts.items()
        if reach(text, slot) <= {*slot, *job} and not re.search(r"time|random|\$", text, re.IGNORECASE)
    ]
    if settled and (engine := find_engine(tools)):
        values = engine.evaluate([Question(texts[one], slot, job) for one in settled], int(time.time()))
        truths = dict(zip(settled, map(is_true, values)))
    else:
        constants = (one for one in settled if texts[one].lower() in ("true", "false"))
        truths = {one: texts[one].lower() == "true" for one in constants}
    for clause, is_met in truths.items():
        if is_met == (clause.setting == "PREEMPT"):
            is_health = not Subjects(config).beyond_health(texts[clause], switch="$" in clause.text)
            flag = "none" if is_health and clause.setting == "START" else "health"
            yield (
                f"no parallel job can run here while {clause.setting} has {shortened(clause.text)}. "
                f"If it is not meant for them, add --keep-start {flag}, which waives other rules too."
            )
