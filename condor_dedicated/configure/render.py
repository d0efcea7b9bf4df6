"""Turns settings into a fragment's bytes, and reads them back from its header."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from condor_dedicated.condor.config.fragment import (
    FILE_NAME,
    GATE,
    MAX_CORES,
    NO_TURN,
    RESERVE_AFTER,
    START_PLACES,
    UNLESS_MASTER,
    Policy,
    Provenance,
    provenance,
    with_checksum,
)
from condor_dedicated.condor.config.locations import USUAL_FOLDER
from condor_dedicated.condor.names import LIMIT_ATTRIBUTES, scheduler_of
from condor_dedicated.condor.releases import HAS_JOB_TRANSFORMS, HAS_MACRO_DEFAULTS
from condor_dedicated.configure import policy
from condor_dedicated.configure.settings import MOST_SECONDS, Role, Settings, SlotLayout
from condor_dedicated.configure.site import Site
from condor_dedicated.configure.timers import quick_timers
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import shipped
from condor_dedicated.util.platform import Platform

_UNKNOWN = Site()
_LIMITS_ASKED = (f"ifThenElse(({it} >= 1) =?= True, int({it}), {MOST_SECONDS})" for it in LIMIT_ATTRIBUTES)
_ASKED_TIME = f"min({{{', '.join(_LIMITS_ASKED)}}})"
_WHO_STARTS = {
    Policy.OPPORTUNISTIC: "Other jobs start as before, and parallel jobs beside them.",
    Policy.PREFER: "Any job starts.",
    Policy.DEDICATED: "Only parallel jobs start.",
}


def render(settings: Settings, site: Site = _UNKNOWN) -> bytes:
    """The fragment. It is ASCII, unless a clause or a path from `site` is not."""
    separator, newline = ("\\", "\r\n") if settings.platform is Platform.WINDOWS else ("/", "\n")
    path = USUAL_FOLDER[settings.platform] + separator + FILE_NAME
    header = _template("header", settings=json.dumps(settings.recorded()), usual_path=path)
    parts = [header, *(part for role in settings.roles for part in _parts(settings, site, role))]
    return with_checksum("\n".join(parts)).replace("\n", newline).encode()


def assignments(settings: Settings, site: Site, role: Role) -> dict[str, str]:
    """What the fragment sets for one role's daemon, unexpanded. Timers, which yield, are left out."""
    text = "\n".join(_parts(settings, site, role))
    found = dict(re.findall(r"^ *(?:STARTD\.)?(\w+) = (.*)$", text, re.MULTILINE))
    return {name: raw for name, raw in found.items() if f"DEDICATED_SETS_{name}" not in found}


def settings_in(content: bytes, even_if_edited: bool = False) -> Settings | None:
    """The settings of an intact fragment. None for any other file, or for settings of a later release."""
    found = re.search(rb"^# settings: (.*)$", content, re.MULTILINE)
    if found is None or not (even_if_edited or provenance(content) is Provenance.INTACT):
        return None
    try:
        return Settings(**json.loads(found[1]))
    except (Problem, TypeError, ValueError):
        return None


def _template(file: str, **values: object) -> str:
    return (shipped("config_templates") / f"{file}.config").read_text("ascii").format(**values)


def _parts(settings: Settings, site: Site, role: Role) -> Iterator[str]:
    if role is Role.EXECUTE:
        old = not settings.is_for(HAS_MACRO_DEFAULTS)
        yield from (_for_old_release(part) if old else part for part in _execute(settings, site))
        return
    for timer in quick_timers(settings, role, site.gathers_slowly, site.has_fragile_schedd(settings)):
        if timer.name not in site.own_timers:
            yield _template("timer", **timer._asdict())
    if role is Role.SUBMIT:
        yield from _submit(settings)
    else:
        yield from _central_manager(settings)
    # One process serves both roles, and comes with the last.
    if settings.runs_program and role is settings.roles[-1]:
        yield _template("planner", program=site.program)


def _central_manager(settings: Settings) -> Iterator[str]:
    if settings.is_for(HAS_MACRO_DEFAULTS):
        yield _template("absent")
    if settings.reserve_after:
        why = "# Make room for the first parallel job that has waited this many seconds."
        yield f"{why}\n{RESERVE_AFTER} = {settings.reserve_after}\n"


def _submit(settings: Settings) -> Iterator[str]:
    if settings.unused_claim_timeout is not None:
        yield (
            "# Seconds for which the schedd keeps a slot that no parallel job is using. 0 is for ever.\n"
            f"UNUSED_CLAIM_TIMEOUT = {settings.unused_claim_timeout}\n"
        )
    if settings.fifo is not None:
        yield (
            "# True: a job that waits for static slots holds up the rest. False: one that fits may pass.\n"
            f"DEDICATED_SCHEDULER_USE_FIFO = {settings.fifo}\n"
        )
    if settings.is_for(HAS_JOB_TRANSFORMS):
        wanted = {"TimeLimit": settings.enforces_limits, "Gate": settings.planner, "Turns": settings.turns}
        names = ["Universe", "Reuse", *filter(wanted.get, wanted)]
        yield _template("transforms", names=" ".join(f"Dedicated{name}" for name in names))
        yield _template("universe")
        yield _template("reuse")
    if settings.enforces_limits:
        default = settings.default_time or settings.max_time
        yield _template("time-limit", asked=_ASKED_TIME, none=MOST_SECONDS, default=default)
    if settings.max_time:
        yield _template("max-time", asked=_ASKED_TIME, none=MOST_SECONDS, most=settings.max_time)
    if settings.planner:
        yield _template("gate", gate=GATE, no_turn=NO_TURN)
    if settings.max_cores:
        why = "# The most cores that the parallel jobs of a user or an accounting group may have at once."
        yield f"{why}\n{MAX_CORES} = {' '.join(settings.max_cores)}\n"
    if settings.turns:
        yield _template("turns", no_turn=NO_TURN)


def _execute(settings: Settings, site: Site) -> Iterator[str]:
    current = settings.is_for(HAS_MACRO_DEFAULTS)
    opportunistic = settings.policy is Policy.OPPORTUNISTIC
    advertised = {
        "DedicatedScheduler": scheduler_of(settings.scheduler or ""),
        "DedicatedPolicy": settings.policy.value,
        **({"ParallelSchedulingGroup": settings.group} if settings.group else {}),
    }
    lines = "\n".join(f'{name} = "{value}"' for name, value in advertised.items())
    yield _template("execute", advertised=lines, names=" ".join(advertised))
    yield from _rules(settings, site)
    yield _template("no-suspension-opportunistic" if opportunistic else "no-suspension")
    if current:
        yield _template("rank-opportunistic" if opportunistic else "rank-preferring")
        yield _template("drainable") + _template(f"drainable-{settings.platform.value}")
        yield _template("worklife", limits=" ".join(LIMIT_ATTRIBUTES))
    elif not opportunistic:
        yield _template("rank-old")
    if settings.slots is not SlotLayout.KEEP:
        yield _template(f"slots-{settings.slots.value}")
        yield _template("no-other-slots")


def _rules(settings: Settings, site: Site) -> Iterator[str]:
    current, lines = settings.is_for(HAS_MACRO_DEFAULTS), []
    for name, division in site.rules(settings.keep_start).divisions.items():
        if name == "START":
            value = policy.start(division, settings)
            comment = _WHO_STARTS[settings.policy] + _extent(name, division.kept)
            if current:
                lines.append("# A reservation sets DedicatedAdmits, and the planner DedicatedLetsGo.")
        else:
            value, comment = policy.limit(name, division, settings), _extent(name, division.kept).strip()
        if policy.follows_changes(name, division, settings):
            comment = f"The site's {name} binds, but with what it reads of the owner made undefined."
        elif current and division.found is not None:
            yield _template("waiver", name=name, found=division.found, kept=division.kept)
        if value and (current or name != "IS_OWNER"):
            lines += [f"# {comment}", f"{name} = {value}"]
    if lines and current:
        told = "# The master skips this block, so that doctor can ask it where the site's own lines are."
        lines = [told, UNLESS_MASTER, *(f"  {line}" for line in lines), "endif"]
    if site.start_places:
        lines += ["# Where the site's START reads which attributes.", f"{START_PLACES} = {site.start_places}"]
    if lines:
        yield "".join(f"{line}\n" for line in lines)


def _extent(name: str, kept: str | None) -> str:
    if kept is None:
        return f" All of the site's {name} binds."
    return f" The site's {name} is waived" + ("." if kept in ("True", "False") else " in part.")


def _for_old_release(text: str) -> str:
    """`text` for a release before 8.2, which has no $(NAME:default) and always sets the policy."""
    text = text.replace("JobUniverse == 11", "JobUniverse == 11 || TARGET.JobUniverse == 8")
    text = re.sub(r"\$\((START|WANT_SUSPEND|SUSPEND|PREEMPT|WANT_HOLD):\w+\)", r"$(\1)", text)
    return text.replace("STARTD_ATTRS", "STARTD_EXPRS")
