"""What keeps a host's slots from naming the scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches

from condor_dedicated.classads.ad import unquote
from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.names import PREFIX, schedd_of, scheduler_of
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.name_mistakes import OTHER_SCHEDD, OWN_NAME, wrong_name, wrong_quoting
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import NO_AD, Pool
from condor_dedicated.diagnosis.results import Finding, Fix, Severity
from condor_dedicated.snapshot.model import Origin
from condor_dedicated.util.text import listing, shortened

KNOB = "DedicatedScheduler"


def naming_faults(pool: Pool, schedd: str | None) -> Iterator[Finding]:
    """One warning a host. With no `schedd` in view, the name of any schedd is right."""
    right = {scheduler_of(name).lower() for name in ([schedd] if schedd else pool.schedds)}
    for host in pool.hosts.values():
        unseen = pool.snapshot.slots is None and pool.log.found == 0 and host.should_run("STARTD")
        said = next((slot.scheduler for slot in host.slots if slot.scheduler), None)
        serving = any(slot.scheduler and slot.scheduler.lower() in right for slot in host.slots)
        if (host.slots or unseen) and not serving and (fault := _fault(pool, host, said, schedd, right)):
            yield fault


def names_another_schedd(finding: Finding) -> bool:
    """Such a host is not at fault unless a job needs it."""
    return finding.summary.endswith(OTHER_SCHEDD)


def _fault(pool: Pool, host: Host, said: str | None, schedd: str | None, right: set[str]) -> Finding | None:
    setting = host.setting(KNOB)
    value = setting.value if setting else None
    written = as_string(pool, value) if value else None
    if setting and written and written.lower() in right and host.runs("STARTD") is not False:
        return _not_applied(host, setting, said)
    if value and written is None:
        return _not_a_string(host, value, schedd)
    if right and (name := said or written):
        return _mismatch(pool, host, name, schedd) if name.lower() not in right else None
    if pool.engine and host.slots and KNOB in host.slots[0].ad and said is None:
        return _not_a_string(host, host.slots[0].ad[KNOB], schedd)
    return None


def as_string(pool: Pool, value: str) -> str | None:
    """What a configuration value comes to in the slot's ad, if that is a string."""
    if (literal := unquote(value)) is not None or "(" not in value or pool.engine is None:
        return literal
    (result,) = pool.evaluate([Question(value, NO_AD, NO_AD)])
    if isinstance(result, str):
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
    return Finding("config-not-applied", Severity.WARNING, summary, evidence, (host.name,), fix=fix)


def _not_a_string(host: Host, value: str, schedd: str | None) -> Finding:
    evidence = [f"It is       {shortened(value)}", f'It must be  "{scheduler_of(schedd or "<schedd>")}"']
    summary = f"DedicatedScheduler is not a string: {wrong_quoting(value)}"
    return _finding("scheduler-not-a-string", summary, evidence, host, schedd)


def _mismatch(pool: Pool, host: Host, said: str, schedd: str | None) -> Finding:
    meant = schedd or next(iter(get_close_matches(schedd_of(said), pool.schedds, 1, 0.8)), None)
    mistake = wrong_name(pool, host, said, meant)
    right = listing(f'"{scheduler_of(name)}"' for name in ([meant] if meant else pool.schedds))
    evidence = [
        f'They say    "{PREFIX + "<own host name>" if mistake == OWN_NAME else shortened(said)}"',
        f"It must be  {right}" if meant else f"It must be  one of {right}",
    ]
    return _finding(
        "scheduler-name-mismatch", f"slots name the wrong scheduler: {mistake}", evidence, host, meant
    )


def _finding(id: str, summary: str, evidence: list[str], host: Host, schedd: str | None) -> Finding:
    return Finding(
        id, Severity.WARNING, summary, (*evidence, *where(host)), (host.name,), fix=repair(host, schedd)
    )


def where(host: Host) -> Iterator[str]:
    """The line that counts, and the lines on the host that do not."""
    setting = host.setting(KNOB)
    if setting and setting.file:
        overrides = f", which overrides {fixes.config_folder(host).name}"
        prefixed = (
            f", as {setting.name.partition('.')[0]}.{KNOB}, which overrides the plain name in every file"
        )
        remark = (
            prefixed if "." in setting.name else overrides if fixes.outranks_fragment(host, setting) else ""
        )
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
