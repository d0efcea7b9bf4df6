"""Configuration that HTCondor cannot parse, or that stops a startd."""

from __future__ import annotations

import re

from condor_dedicated.condor.config import Setting
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.name_mistakes import wrong_quoting
from condor_dedicated.diagnosis.causes.scheduler_name import KNOB, as_string
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import CannotTell, Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Detail, Finding, Fix, warning
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import shortened

_EXPRESSIONS = "START RANK IS_OWNER WANT_SUSPEND SUSPEND CONTINUE PREEMPT WANT_VACATE KILL"
_ENCODINGS = {"bom": "starts with a byte-order mark", "utf-16": "is saved as UTF-16"}


@rule("config-error", Stage.HOSTS, Needs(startd=_EXPRESSIONS))
def config_error(pool: Pool, schedd: str | None) -> Results:
    """One warning for each error on each host."""
    for host in pool.configured_hosts:
        if complaint := next((config.error for config in host.configs.values() if config.error), None):
            yield _unreadable(host, complaint)
    startds = [host for host in pool.configured_hosts if host.written and host.should_run("STARTD")]
    if startds and pool.engine is None:
        raise CannotTell(
            "parsing the startds' policy needs the htcondor Python package, or condor_status on PATH"
        )
    settings = [
        (host, setting)
        for host in startds
        for setting in map(host.setting, _EXPRESSIONS.split())
        if setting and setting.value and setting.file
    ]
    for (host, setting), sound in zip(settings, pool.parses([s.value or "" for _, s in settings])):
        if not sound:
            yield _unparsable(pool, host, setting)


def _unreadable(host: Host, complaint: str) -> Finding:
    encoded = [
        f"{f.path} {_ENCODINGS[fault]}" for f in host.files for fault in f.faults if fault in _ENCODINGS
    ]
    advice = (
        "Save the file as plain ASCII, with no byte-order mark"
        if encoded
        else "Correct the line that is named"
    )
    fix = Fix(
        f"{advice}. Check that condor_config_val reads it, then restart HTCondor if it is down.",
        fixes.on_each([host], "condor_config_val", "DAEMON_LIST"),
    )
    summary = "HTCondor cannot read its configuration"
    return warning(summary, [complaint, *encoded], fix, [host.name])


def _unparsable(pool: Pool, host: Host, setting: Setting) -> Finding:
    value = setting.value or ""
    evidence = [f"It comes to  {setting.name} = {shortened(value)}", f"Set in       {setting.place}"]
    culprit, name = setting, host.setting(KNOB)
    if name and name.value and name.value in value and as_string(pool, name.value) is None:
        culprit = name
        evidence.append(
            f"It uses {KNOB} from {name.place}, which is not a string: {wrong_quoting(name.value)}"
        )
    elif re.search(r"([-+*/]|&&|\|\|)\s*(\(\s*\)\s*)?\)*$", value):
        evidence.append(
            "An operator has nothing after it: a macro that is not set, such as $(RANK), leaves a blank."
        )
    if host.slots:
        effect, restart = "which the startd cannot use", ["condor_reconfig"]
    else:
        effect, restart = "which stops the startd", ["condor_restart"]
    fix = Fix(
        f"Correct or remove {culprit.name} in {culprit.file}; init can write a sound policy. Then:",
        fixes.on_each([host], *restart),
    )
    summary = f"{setting.name} is not a valid expression, {effect}"
    detail = Detail.START if setting is host.setting("START") else None
    return warning(summary, evidence, fix, [host.name], detail=detail)
