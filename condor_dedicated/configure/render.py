"""Turns settings into a fragment's bytes, and reads them back from its header."""

from __future__ import annotations

import json
import re

from condor_dedicated.condor.config.fragment import (
    DRAIN_REASON,
    FILE_NAME,
    NO_TURN,
    Policy,
    Provenance,
    provenance,
    with_checksum,
)
from condor_dedicated.condor.config.locations import USUAL_FOLDER
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.configure.settings import FIRST_WITH_TRANSFORMS, Role, Settings, SlotLayout, Timers
from condor_dedicated.configure.site import TIMERS_WITH_DEFAULTS, Site
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import shipped
from condor_dedicated.util.platform import Platform

_USUAL_LOCAL_FILE = {
    Platform.UNIX: "/etc/condor/condor_config.local",
    Platform.WINDOWS: r"C:\condor\condor_config.local",
}
_FIRST_WITH_DEFAULTS = (8, 2)  # $(NAME:default)
_UNKNOWN = Site()
_ALL_KEPT = "\n# The START of earlier files binds every job."
_SOME_KEPT = "\n# The first clauses bind every job. They are the site's: run init again if those change."
_SITE = dict(unused_claim_timeout="$(UNUSED_CLAIM_TIMEOUT:600)", fifo="$(DEDICATED_SCHEDULER_USE_FIFO:True)")


def render(settings: Settings, site: Site = _UNKNOWN) -> bytes:
    """The fragment. It is ASCII, unless a clause or a path from `site` is not."""
    separator, newline = ("\\", "\r\n") if settings.platform is Platform.WINDOWS else ("/", "\n")
    parts = [name for role in settings.roles for name in _templates(settings, role)]
    text = _filled(
        ["header", *parts],
        settings,
        site,
        settings=json.dumps(settings.recorded()),
        usual_path=USUAL_FOLDER[settings.platform] + separator + FILE_NAME,
        usual_local_file=_USUAL_LOCAL_FILE[settings.platform],
    )
    return with_checksum(text).replace("\n", newline).encode()


def assignments(settings: Settings, role: Role) -> dict[str, str]:
    """What the fragment sets for one role's daemon: the last unexpanded value of each name."""
    text = _filled(_templates(settings, role), settings, _UNKNOWN)
    return dict(re.findall(r"^(?:STARTD\.)?(\w+) = (.*)$", text, re.MULTILINE))


def settings_in(content: bytes, even_if_edited: bool = False) -> Settings | None:
    """The settings of an intact fragment. None for any other file, or for settings of a later release."""
    found = re.search(rb"^# settings: (.*)$", content, re.MULTILINE)
    if found is None or not (even_if_edited or provenance(content) is Provenance.INTACT):
        return None
    try:
        return Settings(**json.loads(found[1]))
    except (Problem, TypeError, ValueError):
        return None


def _templates(settings: Settings, role: Role) -> list[str]:
    timers = {f"timers-{role.value}": settings.timers is Timers.QUICK and settings.is_at_least((8, 4))}
    if role is not Role.EXECUTE:
        transforms = settings.is_at_least(FIRST_WITH_TRANSFORMS)
        submit = {"submit": True, "universe": transforms, **timers, "turns": settings.turns}
        parts = submit if role is Role.SUBMIT else {**timers, "reserve": settings.reserve_after > 0}
        return [name for name, wanted in parts.items() if wanted]
    names = ["execute", f"policy-{settings.policy.value}"]
    if settings.policy is not Policy.OPPORTUNISTIC:
        names.append("uninterrupted")
    if settings.is_at_least(_FIRST_WITH_DEFAULTS):
        names.append("claims")
    if settings.slots is not SlotLayout.KEEP:
        names += [f"slots-{settings.slots.value}", "no-other-slots"]
    if settings.group is not None:
        names.append("group")
    return names


def _filled(templates: list[str], chosen: Settings, site: Site, **more: str) -> str:
    folder = shipped("config_templates")
    text = "\n".join((folder / f"{name}.config").read_text("ascii") for name in templates)
    for name, own in _SITE.items():
        text = text.replace(f"{{{name}}}", own if (value := getattr(chosen, name)) is None else str(value))
    kept = [clause.text for clause in site.clauses(chosen.keep_start) if not clause.about]
    if site.keeps_all(chosen.keep_start):
        kept, text = (
            [],
            text.replace("{kept}", "($(START:True)) && {kept}").replace("{kept_comment}", _ALL_KEPT),
        )
    if not chosen.is_at_least(_FIRST_WITH_DEFAULTS):
        text = _for_old_release(text)
    return text.format(
        scheduler=scheduler_of(chosen.scheduler or ""),
        policy=chosen.policy.value,
        group=chosen.group,
        kept="".join(f"({clause}) && " for clause in kept),
        kept_comment=_SOME_KEPT if kept else "",
        reserve_after=chosen.reserve_after,
        program=site.program,
        drain_reason=DRAIN_REASON,
        no_turn=NO_TURN,
        **{name: int(name not in site.own_timers) for name in TIMERS_WITH_DEFAULTS.values()},
        **more,
    )


def _for_old_release(text: str) -> str:
    """Without $(NAME:default), only what those releases require to be set can be wrapped."""
    text = re.sub(r"(?m)^IS_OWNER = .*\$\(IS_OWNER.*\n", "", text)
    text = re.sub(r"(?m)^\n# A parallel job outranks.*\n.*\nDEDICATED_RANK = .*\n", "", text)
    text = text.replace("JobUniverse == 11", "JobUniverse == 11 || TARGET.JobUniverse == 8")
    text = re.sub(r"(?m)^RANK = .*", "RANK = $(DEDICATED_JOB) * 1000000", text)
    text = re.sub(r"\$\((START|WANT_SUSPEND|SUSPEND|PREEMPT):\w+\)", r"$(\1)", text)
    text = re.sub(r"\$\(\w+:(\w+)\)", r"\1", text)
    return text.replace("STARTD_ATTRS", "STARTD_EXPRS")
