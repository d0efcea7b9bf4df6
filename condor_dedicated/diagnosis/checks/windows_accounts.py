"""The account that a job gets on Windows nodes."""

from __future__ import annotations

import re

from condor_dedicated.classads.engine import is_true
from condor_dedicated.condor.codes import RUNNING
from condor_dedicated.diagnosis.checks.platforms import from_windows
from condor_dedicated.diagnosis.matching.platforms import PlatformSlots
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot, hosts_of
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, warning
from condor_dedicated.programs import notes
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.text import host_ranges

_ALLOW = "STARTER_ALLOW_RUNAS_OWNER"
_SLOT_USERS = "SLOT1_USER SLOT2_USER SLOT1_1_USER SLOT1_2_USER"
_OWN_ACCOUNT = "an account that exists on that host alone"


def _runs_as_owner(pool: Pool, job: Job, host: str) -> bool | None:
    """Windows wants both the job and the host to say so. None where the host's answer is not known."""
    if not job.ad.boolean("RunAsOwner"):
        return False
    if (allowed := pool.host(host).loaded_value(_ALLOW, "false")) is None:
        return None
    if allowed.lower() in ("true", "false"):
        return allowed.lower() == "true"
    return is_true(pool.value(allowed.lower(), target=job.ad))


@rule("run-as-owner-no-credd", Stage.JOB_ADVICE, Needs(slots="LocalCredd", windows="CREDD_HOST"))
def run_as_owner_no_credd(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if not job.ad.boolean("RunAsOwner") or job.status == RUNNING:
        return
    # On Windows, condor_submit adds a clause about the credd. On Unix it does not.
    slots = platforms.slots(job, job.ad, True) or platforms.slots(job, job.ad, True, despite=["localcredd"])
    hosts = hosts_of(slot for slot in slots if not slot.ad.string("LocalCredd"))
    if not hosts:
        return
    evidence = []
    for host in map(pool.host, hosts):
        credd = host.loaded.value("CREDD_HOST") if host.loaded else None
        if credd:
            evidence.append(f"The startd cannot reach, or may not use, the credd at {credd}")
        else:
            evidence.append("CREDD_HOST is not set" if host.loaded else "The slots advertise no LocalCredd")
    advice = (
        f"Drop run_as_owner, or {'' if from_windows(pool, job) else 'submit from Windows and '}"
        "run a condor_credd on one Windows host. On the submit host and these nodes, set CREDD_HOST to "
        f"it and {_ALLOW} = True, and store the pool password with condor_store_cred add -c. "
        "Then the job's owner runs condor_store_cred add."
    )
    for line in dict.fromkeys(evidence):
        yield warning(
            "the job is to run as its owner, but Windows nodes have no credd to get the password from",
            (line,),
            Fix(advice),
            tuple(host for host, said in zip(hosts, evidence) if said == line),
        )


@rule("run-as-owner-no-domain", Stage.JOB_ADVICE, Needs(jobs="CondorPlatform", windows=_ALLOW))
def run_as_owner_no_domain(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if not job.ad.boolean("RunAsOwner") or from_windows(pool, job):
        return
    # The starter goes by OsUser where the job has one, and then never looks at NTDomain.
    account = job.ad.string("OsUser")
    if re.search(r"[@\\]", account) if account else job.ad.string("NTDomain"):
        return
    hosts = hosts_of(platforms.slots(job, job.ad, windows=True))
    if hosts := tuple(host for host in hosts if _runs_as_owner(pool, job, host) is not False):
        yield warning(
            "the job is to run as its owner on Windows, but has no Windows domain",
            [f"It is not from Windows, so nodes want the password of {job.owner}@."],
            Fix("Submit it from a Windows host, or drop run_as_owner."),
            hosts,
        )


def _accounts(pool: Pool, job: Job, slot: Slot) -> set[str] | None:
    """Those that nodes get in this slot, as far as its settings were collected. None for an unseen host."""
    as_owner, config = _runs_as_owner(pool, job, slot.host), pool.host(slot.host).loaded
    if as_owner is None or config is None:
        return None
    if as_owner:
        return {(job.owner or "the owner").lower()}
    # The starter goes by the name of the slot that it runs in, so by a dynamic slot's own.
    name = slot.name.partition("@")[0].upper() if "@" in slot.name else "SLOT1"
    parts = ["_1", "_2"][: int(slot.total.get("cpus", 1))] if slot.partitionable else [""]
    knobs = [knob for part in parts if (knob := f"{name}{part}_USER") in _SLOT_USERS.split()]
    values = [config.settings[knob].value if knob in config.settings else "" for knob in knobs]
    # Local accounts with one name and password do as well as a domain's, so the domain is left out.
    return {re.sub(r".*\\|@.*", "", value).lower() or _OWN_ACCOUNT for value in values if value is not None}


@rule("msmpi-no-shared-account", Stage.JOB_ADVICE, Needs(windows=f"{_ALLOW} {_SLOT_USERS}"))
def msmpi_no_shared_account(pool: Pool, job: Job, platforms: PlatformSlots) -> Results:
    if job.nodes < 2 or job.status == RUNNING or job.ad.string(notes.MPI) != "msmpi":
        return
    slots = platforms.slots(job, job.ad, windows=True)
    if len(hosts_of(slots)) < 2:
        return
    used: dict[str, list[Slot]] = {}
    unseen = []
    for slot in slots:
        accounts = _accounts(pool, job, slot)
        unseen += [slot] if accounts is None else []
        for account in accounts or ():
            used.setdefault(account, []).append(slot)
    if len(used) > 1 or _OWN_ACCOUNT in used:
        evidence = [f"On {host_ranges(hosts_of(on))} it runs as {account}" for account, on in used.items()]
        advice = (
            "Give every slot one account: SLOT1_USER, SLOT2_USER and so on, or SLOT1_1_USER and so on "
            "for dynamic slots. Jobs can then read each other's files."
        )
        if not from_windows(pool, job):
            advice += " run_as_owner is no way out, unless you submit from Windows."
        elif job.ad.boolean("RunAsOwner"):
            advice = f"Set {_ALLOW} = True on every node: without it, run_as_owner is ignored."
        else:
            advice = f"Add run_as_owner = true to the submit file, which needs a credd. Or: {advice}"
        yield warning(
            "MS-MPI needs one Windows account on all of a job's hosts, and the nodes get different ones",
            evidence,
            Fix(advice),
            hosts_of(slot for on in used.values() for slot in on),
        )
    elif unseen:
        yield Gap("msmpi-no-shared-account", f"the accounts on {host_ranges(hosts_of(unseen))} are not known")
