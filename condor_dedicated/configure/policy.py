"""Writes the fragment's START and limits: the site's, less what is waived, as ClassAd expressions."""

from __future__ import annotations

from condor_dedicated.classads.logic import joined
from condor_dedicated.condor.config.fragment import ADMITS, LETS_GO, Policy
from condor_dedicated.condor.releases import HAS_MACRO_DEFAULTS, HAS_REPLACE_ALL
from condor_dedicated.configure.rules import Division
from condor_dedicated.configure.settings import Settings

_PARALLEL = "$(DEDICATED_JOB)"
_ADMITTED, _KEPT = f"MY.{ADMITS} =!= False", f"MY.{LETS_GO} =!= True"
# Never False: a startd ends an idle claim whose START is, and that can stall the schedd.
_NOT_DRAINED = "isUndefined(MY.DedicatedDrain) || Undefined"


def start(division: Division, settings: Settings) -> str | None:
    """The fragment's START, or None where the site's can stay as it is."""
    own = [_NOT_DRAINED, _ADMITTED, _KEPT] if settings.is_for(HAS_MACRO_DEFAULTS) else []
    if settings.policy is Policy.DEDICATED:
        own.append(_PARALLEL)
    if division.kept is None and not own:
        return None
    return joined([*own, _less_waivers("START", division, settings)], "&&")


def limit(name: str, division: Division, settings: Settings) -> str | None:
    """The fragment's PREEMPT, WANT_HOLD or IS_OWNER, or None where the site's can stay as it is."""
    if division.kept is None:
        return None
    if not follows_changes(name, division, settings):
        return _less_waivers(name, division, settings)
    # Were the waiver to lapse at a change of the site's, as START's does, the owner would evict the job.
    # Only the startd evaluates these. START cannot be written so, as the negotiator would do it with no job.
    site = f"$({name}:False)"
    names = f'"[[:<:]](MY[.])?({"|".join(division.owner_names)})[[:>:]]"'
    away = (
        f'(eval(replaceAll({names}, [Site = {site}; Text = unparse(Site)].Text, "undefined", "i")) || False)'
    )
    if settings.policy is Policy.OPPORTUNISTIC:
        return f"ifThenElse({_PARALLEL}, {away} =?= True, {site})"
    return f"{away} =?= True"


def follows_changes(name: str, division: Division, settings: Settings) -> bool:
    """Whether the owner stays waived, and all else binds, however the site changes this setting."""
    return name != "START" and bool(division.owner_names) and settings.is_for(HAS_REPLACE_ALL)


def _less_waivers(name: str, division: Division, settings: Settings) -> str:
    """The site's setting less what is waived: under `opportunistic` for parallel jobs, else for all."""
    site = f"$({name}:{name == 'START'})"
    spared = _PARALLEL if settings.policy is Policy.OPPORTUNISTIC else "True"
    if division.kept is None:
        return site
    if division.found is not None and settings.is_for(HAS_MACRO_DEFAULTS):
        same = f"string([Site = {site}]) =?= string([Site = $(DEDICATED_{name}_FOUND)])"
        return f"ifThenElse({joined([spared, same], '&&')}, $(DEDICATED_{name}_KEPT), {site})"
    if spared == "True":
        return division.kept
    if name == "START":
        return joined([division.kept, joined([spared, site], "||")], "&&")
    return joined([division.kept, joined([f"{spared} == False", site], "&&")], "||")
