"""Says what init did, as text or as JSON."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from condor_dedicated.condor.config.fragment import FILE_NAME, FORMAT
from condor_dedicated.condor.names import scheduler_of
from condor_dedicated.configure.daemons import Reload
from condor_dedicated.configure.exposure import exposure
from condor_dedicated.configure.plan import InitRequest, InitResult
from condor_dedicated.util.platform import Platform
from condor_dedicated.util.text import listing, plural, shortened

_NEW_IN_FORMAT = {
    4: "Of the site's rules, parallel jobs pass only those shown as waived. The opportunistic policy evicts "
    "no job. Claims are ended by the schedd, so run init on the submit host too.",
    5: "Hosts can be drained, and the collector remembers those that have gone.",
}
_COMMAND = {Reload.RECONFIG: "condor_reconfig", Reload.RESTART: "condor_restart -peaceful -daemon startd"}


def results(result: InitResult, request: InitRequest) -> Iterator[str]:
    """What became of the file, and the settings in it."""
    if not result.changed:
        yield f"No change: {result.path} " + ("is up to date." if result.new else "does not exist.")
    elif result.new is None:
        yield f"{'Would remove' if request.check else 'Removed'} {result.path}"
    else:
        yield f"{'Would write' if request.check else 'Wrote'} {result.path}"
    changes = result.changes
    for name, value in (result.settings.recorded() if result.settings else {}).items():
        line = f"  {name.replace('_', '-'):<22}{_word(name, value)}"
        if name in changes:
            yield f"{line}   CHANGED from {_word(name, changes[name][0])}"
        elif name != "platform" and (value is not None or name != "group"):
            yield line
    for clause in result.clauses:
        verdict = f"waived for parallel jobs, as {clause.why_waived}" if clause.why_waived else "kept"
        yield f"{clause.setting} clause {verdict}: {shortened(clause.text)}"
    if result.upgraded_from:
        verb = "Would upgrade" if request.check else "Upgraded"
        news = " ".join(text for number, text in _NEW_IN_FORMAT.items() if number > result.upgraded_from)
        yield f"{verb} it from format {result.upgraded_from} to {FORMAT}. {news}"
    if result.backup:
        yield f"The earlier file is kept as {result.backup}"
    if result.applied is not Reload.NOTHING:
        yield f"Applied with a {result.applied.word}."
    if result.advertised:
        yield f"The collector shows this host as a resource of {result.advertised}."
    if result.needs is Reload.NOTHING or request.reconfig:
        return
    if not request.elsewhere:
        yield f"HTCondor needs a {result.needs.word}: add --reconfig, or run {_COMMAND[result.needs]}"
    elif result.new:
        yield f"On that host, put it in LOCAL_CONFIG_DIR as {FILE_NAME}, and run {_COMMAND[result.needs]}"


def remarks(result: InitResult) -> Iterator[str]:
    yield from (f"warning: {override}" for override in result.overrides)
    yield from (f"warning: {closure}" for closure in result.closures)
    if result.exposed:
        yield f"warning: {exposure(result.exposed)}"
    for for_good, effect in (
        (True, "could then never start"),
        (False, "would lose room on this host, and be left to the others"),
    ):
        if jobs := [f"{job.cluster} ({job.owner})" for job in result.blocked if job.for_good is for_good]:
            yield f"warning: queued {plural('job', len(jobs))} {listing(jobs, 20)} {effect}"
    yield from (f"not verified: {what}: {why}" for what, why in result.not_verified.items())
    yield from (f"note: {note}" for note in result.notes)


def diff(result: InitResult) -> str:
    old, new = ((one or b"").decode(errors="replace").splitlines() for one in (result.old, result.new))
    was, now = ("/dev/null" if one is None else str(result.path) for one in (result.old, result.new))
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, was, now, lineterm=""))


def document(result: InitResult) -> dict[str, object]:
    return {
        "schema": 1,
        "changed": result.changed,
        "path": result.path and str(result.path),
        "needs": result.needs.word,
        "verified": not (result.overrides or result.not_verified),
        "applied": result.applied.word,
        "settings": result.settings and result.settings.recorded(),
        "changes": [{"setting": name, "from": old, "to": new} for name, (old, new) in result.changes.items()],
        "overrides": [{"name": one.name, "value": one.value, "place": one.place} for one in result.overrides],
        "not_verified": [{"what": what, "why": why} for what, why in result.not_verified.items()],
        "notes": result.notes,
        "start": [
            {"clause": one.text, "kept": not one.why_waived}
            for one in result.clauses
            if one.setting == "START"
        ],
        "waivers": [
            {"setting": one.setting, "clause": one.text, "why": one.why_waived}
            for one in result.clauses
            if one.why_waived
        ],
        "closures": result.closures,
        "exposed_jobs": [job._asdict() for job in result.exposed],
        "blocked_jobs": [job._asdict() for job in result.blocked],
        "upgraded_from": result.upgraded_from,
        "backup": result.backup and str(result.backup),
    }


def firewall_commands(platform: Platform, low: int, high: int) -> dict[str, list[str]]:
    """For each usual firewall, the commands that let MPI's nodes connect. init never runs them."""
    if platform is Platform.WINDOWS:
        return {
            "Windows Firewall, in an elevated prompt": [
                'netsh advfirewall firewall add rule name="HTCondor MPI" dir=in action=allow '
                f"protocol=TCP localport={low}-{high} remoteip=localsubnet"
            ]
        }
    return {
        "firewalld": [f"firewall-cmd --permanent --add-port={low}-{high}/tcp", "firewall-cmd --reload"],
        "ufw": [f"ufw allow {low}:{high}/tcp" if low < high else f"ufw allow {low}/tcp"],
    }


def _word(name: str, value: object) -> str:
    if value is None:
        return "none" if name == "group" else "the site's own"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if name in ("max_time", "default_time"):
        return f"{value} s" if value else "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return scheduler_of(str(value)) if name == "scheduler" else str(value)
