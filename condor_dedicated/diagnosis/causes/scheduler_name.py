"""What keeps a host's slots from naming the scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from condor_dedicated.classads.ad import unquote
from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.names import PREFIX, schedd_of, scheduler_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.name_mistakes import Mistake, wrong_name, wrong_quoting
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, warning
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.util.text import listing, shortened

KNOB = "DedicatedScheduler"


class _Naming(NamedTuple):
    """A host whose slots do not name the scheduler, with the name that they say and that its files say."""

    host: Host
    said: str | None
    setting: Setting | None
    written: str | None
    right: frozenset[str]

    @property
    def not_applied(self) -> bool:
        return (self.written or "").lower() in self.right and self.host.runs("STARTD") is not False

    @property
    def not_a_string(self) -> str | None:
        return self.setting.value if self.setting and self.written is None else None


def _namings(pool: Pool, schedd: str | None) -> Iterator[_Naming]:
    """With no `schedd` in view, the name of any schedd is right."""
    right = frozenset(scheduler_of(name).lower() for name in ([schedd] if schedd else pool.schedds))
    for host in pool.hosts_without(right):
        if host.slots or (pool.snapshot.slots is None and pool.log.found == 0 and host.should_run("STARTD")):
            said = next((slot.scheduler for slot in host.slots if slot.scheduler), None)
            setting = host.setting(KNOB)
            written = as_string(pool, setting.value) if setting and setting.value else None
            yield _Naming(host, said, setting, written, right)


@rule("config-not-applied", Stage.HOSTS)
def config_not_applied(pool: Pool, schedd: str | None) -> Results:
    for it in _namings(pool, schedd):
        if it.setting and it.not_applied:
            yield _not_applied(it.host, it.setting, it.said)


@rule("scheduler-not-a-string", Stage.HOSTS)
def scheduler_not_a_string(pool: Pool, schedd: str | None) -> Results:
    for it in _namings(pool, schedd):
        unexplained = pool.engine and it.host.slots and it.said is None and not (it.right and it.written)
        if value := it.not_a_string or (it.host.slots[0].ad.get(KNOB) if unexplained else None):
            right = f'It must be  "{scheduler_of(schedd or "<schedd>")}"'
            evidence = [f"It is       {shortened(value)}", right, *where(it.host)]
            summary = f"DedicatedScheduler is not a string: {wrong_quoting(value)}"
            yield warning(summary, evidence, repair(it.host, schedd), [it.host.name])


@rule("scheduler-name-mismatch", Stage.HOSTS)
def scheduler_name_mismatch(pool: Pool, schedd: str | None) -> Results:
    for it in _namings(pool, schedd):
        name = it.said or it.written
        if name and it.right and name.lower() not in it.right and not (it.not_applied or it.not_a_string):
            yield _mismatch(pool, it.host, name, schedd)


def as_string(pool: Pool, value: str) -> str | None:
    """What a configuration value comes to in the slot's ad, if that is a string."""
    if (literal := unquote(value)) is not None or "(" not in value or pool.engine is None:
        return literal
    if isinstance(result := pool.value(value), str):
        return result
    # A call that needs the slot's attributes may well give a string there; which one cannot be told.
    return "" if references(value) and pool.parses([value])[0] else None


def _not_applied(host: Host, setting: Setting, said: str | None) -> Finding:
    loaded = host.config(Origin.STARTD)
    if loaded and loaded.value(KNOB) == setting.value:
        summary = "the startd has the right DedicatedScheduler, but the collector does not show it"
        advice = "Run init: it lists the name in STARTD_ATTRS, as old releases need, and waits for it."
        fix = Fix(advice, (fixes.init(host, schedd_of(unquote(setting.value or "") or "") or None),))
    else:
        summary = "the configuration is right on disk, but the running startd has not read it"
        fix = Fix("Make the startd read its configuration again.", fixes.on_each([host], "condor_reconfig"))
    evidence = (
        f"On disk     {KNOB} = {setting.value}",
        f"Set in      {setting.place}",
        f'Slots say   "{said}"' if said else "Slots say   nothing",
    )
    return warning(summary, evidence, fix, [host.name])


def _mismatch(pool: Pool, host: Host, said: str, schedd: str | None) -> Finding:
    meant = schedd or next(iter(get_close_matches(schedd_of(said), pool.schedds, 1, 0.8)), None)
    mistake = wrong_name(pool, host, said, meant)
    right = listing(f'"{scheduler_of(name)}"' for name in ([meant] if meant else pool.schedds))
    evidence = [
        f'They say    "{PREFIX + "<own host name>" if mistake is Mistake.OWN_NAME else shortened(said)}"',
        f"It must be  {right}" if meant else f"It must be  one of {right}",
    ]
    summary = f"slots name the wrong scheduler: {mistake.value}"
    if mistake is not Mistake.OTHER_SCHEDD:
        return warning(summary, [*evidence, *where(host)], repair(host, meant), [host.name])
    other = next(name for name in pool.schedds if name.lower() == schedd_of(said).lower())
    fix = Fix(
        f"Submit the job on {pool.submit_host(other).name}, whose schedd these slots serve. "
        "A host serves one "
        f"schedd only: init --scheduler {meant or 'NAME'} on it would take it from {other}."
    )
    return warning(summary, [*evidence, *where(host)], fix, [host.name], detail=Detail.OTHER_SCHEDD)


def where(host: Host) -> Iterator[str]:
    """The line that counts, and the lines on the host that do not."""
    setting = host.setting(KNOB)
    if setting and setting.file:
        remark = ""
        if "." in setting.name:
            prefix = setting.name.partition(".")[0]
            remark = f", as {prefix}.{KNOB}, which overrides the plain name in every file"
        elif fixes.outranks_fragment(host, setting):
            remark = f", which overrides {fixes.config_folder(host).name}"
        yield f"{'Set in     ' if setting.raw else 'Emptied in '} {setting.place}{remark}"
    for file in host.files:
        for line in file.scheduler_lines:
            if not file.read:
                yield f"Not read    {line.place}: HTCondor skips a file with such a name"
            elif setting and (line.file, line.line) != (setting.file, setting.line):
                yield f"Overridden  {line.place}, which says {shortened(line.raw)}"


def repair(host: Host, schedd: str | None) -> Fix:
    setting = host.setting(KNOB)
    if setting and fixes.outranks_fragment(host, setting):
        return Fix(
            f"Remove the {KNOB} line from {setting.file}, then let init write the right one.",
            (fixes.remove_line(host, setting), fixes.init(host, schedd)),
        )
    return Fix("Let init write the right line.", (fixes.init(host, schedd),))
