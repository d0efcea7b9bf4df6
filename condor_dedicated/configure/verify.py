"""Tries a fragment with the host's own files, and finds what overrides it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.classads.engine import Engine
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.config.readers import ConfigReader, Sources
from condor_dedicated.configure.host import LocalHost, same_file
from condor_dedicated.configure.render import assignments
from condor_dedicated.configure.settings import Role, Settings, SlotLayout
from condor_dedicated.configure.site import Site
from condor_dedicated.configure.subjects import Subjects
from condor_dedicated.util.text import shortened

# The startd stops if one of these does not parse.
EXPRESSIONS = (
    *("START", "IS_OWNER", "RANK", "WANT_SUSPEND", "SUSPEND"),
    *("CONTINUE", "PREEMPT", "WANT_HOLD", "WANT_VACATE", "KILL", "MAXJOBRETIREMENTTIME", "CLAIM_WORKLIFE"),
)
ADVERTISED = ("DedicatedScheduler", "DedicatedPolicy", "ParallelSchedulingGroup")
_LISTS = ("STARTD_ATTRS", "STARTD_EXPRS")
_VITAL = re.compile(r"(STARTD\.)?(DEDICATEDSCHEDULER|NUM_SLOTS_TYPE_\d+|SLOT_TYPE_1(_PARTITIONABLE)?)")


@dataclass(frozen=True)
class Override:
    """A setting elsewhere that wins over the fragment. `value` is empty where it unsets the name."""

    name: str
    value: str
    place: str

    @property
    def vital(self) -> bool:
        """Whether it takes the host from this scheduler, or might stop its startd."""
        return bool(_VITAL.fullmatch(self.name.upper()))

    def __str__(self) -> str:
        return f"{self.place} overrides the fragment with {shortened(f'{self.name} = {self.value}'.strip())}"


def overrides(
    reader: ConfigReader, settings: Settings, site: Site, fragment: Path, sources: Sources = None
) -> list[Override]:
    """What wins over `fragment`, the file that holds `settings`, in `sources` or the host's own files."""
    return [it for role in settings.roles for it in _of_role(reader, settings, site, role, fragment, sources)]


def _of_role(
    reader: ConfigReader, settings: Settings, site: Site, role: Role, fragment: Path, sources: Sources
) -> Iterator[Override]:
    ours = assignments(settings, site, role)
    ours.pop("DEDICATED_PROGRAM", None)  # there to be overridden
    if role is not Role.EXECUTE:  # with no flag, the fragment leaves the choice to other files
        ours = {name: raw for name, raw in ours.items() if "$(" not in raw or raw.startswith(f"$({name}) ")}
        if not ours:
            return
    per_slot = _per_slot_names(settings, ours) if role is Role.EXECUTE else []
    places = reader.places(rf"({role.daemon}\.)?({'|'.join([*ours, *per_slot])})", sources)
    others = sorted({name.rpartition(".")[2] for name in places} - set(map(str.upper, ours)))
    effective = reader.values([*ours, *others], role.daemon, sources)
    for name, raw in ours.items():
        setting = effective.get(name.upper())
        if setting is None:
            place = places.get(f"{role.daemon}.{name.upper()}") or places.get(name.upper())
            if not (place and same_file(place.rpartition(", line")[0], fragment)):
                yield Override(name, "", place or "Another file")
        elif not (setting.file and same_file(setting.file, fragment)) and _differs(setting, name, raw, ours):
            yield Override(setting.name, setting.raw, setting.place)
    if role is Role.EXECUTE and site.config:
        for name in ("START", "PREEMPT"):
            # Out of the fragment's reach, so a desktop's owner is not waived in it.
            later = site.config.set_later(name)
            if later and name not in ours and Subjects(site.config).owner_names(later.value or ""):
                yield Override(later.name, later.raw, later.place)
    for name in others:
        if name in effective and not (name.startswith("NUM_") and effective[name].value == "0"):
            yield Override(effective[name].name, effective[name].raw, effective[name].place)


def _per_slot_names(settings: Settings, ours: Mapping[str, str]) -> list[str]:
    """Patterns for names that the fragment does not set, and that beat its own for some slots."""
    advertised = "|".join(name for name in ours if name in ADVERTISED)
    policy = "|".join(name for name in ours if name in EXPRESSIONS)
    per_slot = [rf"SLOT\d+_({advertised})", rf"SLOT_TYPE_\d+_({advertised}|{policy})"]
    return per_slot if settings.slots is SlotLayout.KEEP else [*per_slot, r"NUM_SLOTS_TYPE_\d\d+"]


def _differs(setting: Setting, name: str, raw: str, ours: Mapping[str, str]) -> bool:
    value = (setting.value or "").lower()
    if name in _LISTS:
        return any(wanted.upper() not in split_list(value) for wanted in ADVERTISED if wanted in ours)
    if raw.startswith(f"$({name}) "):  # another list, which the fragment adds to
        return not set(split_list(raw)[1:]) <= set(split_list(value))
    return raw.lower() not in (value, setting.raw.lower())


def broken_expressions(host: LocalHost, engine: Engine, candidate: Path | None) -> list[str]:
    """A complaint for each policy expression that would not parse with `candidate` as the fragment."""
    before, _ = host.around_fragment()
    effective = host.reader.values(EXPRESSIONS, "STARTD", host.sources_with(candidate))
    broken = _unparsable(effective, engine)
    if not broken:
        return []
    # A later file may only have wrapped what was wrong already, so blame the earliest.
    earlier = host.reader.values(broken, "STARTD", before)
    with_fragment = host.reader.values(broken, "STARTD", [*before, str(candidate)]) if candidate else {}
    wrapped = _unparsable(with_fragment, engine) if with_fragment else []
    places = host.reader.places("|".join(broken), before)
    complaints = []
    for name in broken:
        if name in wrapped and name not in earlier:
            complaints.append(
                f"{places.get(name, 'An earlier file')} sets {name} to a macro that is empty, "
                "which cannot be wrapped"
            )
        else:
            culprit = earlier[name] if name in wrapped else effective[name]
            complaints.append(
                f"{culprit.place} has an expression that would stop the startd: "
                + shortened(f"{culprit.name} = {culprit.value}")
            )
    return complaints


def _unparsable(settings: Mapping[str, Setting], engine: Engine) -> list[str]:
    names = [name for name in EXPRESSIONS if name in settings]
    answers = engine.parses([settings[name].value or "" for name in names])
    return [name for name, parses in zip(names, answers) if not parses]
