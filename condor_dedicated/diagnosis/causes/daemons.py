"""Daemons that a parallel job needs and that are not there."""

from __future__ import annotations

from condor_dedicated.classads.ad import Ad
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.causes.scheduler_name import KNOB
from condor_dedicated.diagnosis.model.hosts import Host
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Command, Fix, error, warning
from condor_dedicated.util.text import host_ranges

_TIME_TO_ADVERTISE = 25


def has_no_slots(pool: Pool) -> bool:
    snapshot = pool.snapshot
    if snapshot.slots is not None:
        return not snapshot.slots and pool.has_all_slots
    masters = bool(snapshot.masters) and "masters" not in snapshot.partial
    return masters and pool.log.found == 0 and not any(host.runs("STARTD") for host in pool.hosts.values())


@rule("no-execute-nodes", Stage.RESOURCES)
def no_execute_nodes(pool: Pool, schedd: str | None) -> Results:
    if not has_no_slots(pool):
        return
    hosts = pool.hosts.values()
    down = [host for host in hosts if host.runs("STARTD") is False]
    unlisted = [
        host for host in hosts if host.master and not host.should_run("STARTD") and _has_no_role(host)
    ]
    unseen = [host for host in hosts if host.should_run("STARTD") and host not in down]
    evidence, advice = ["The collector answers, and it lists no slot."], []
    commands: list[Command] = []
    if down:
        evidence.append(f"The startd is down on {_names(down)}, though the master is meant to run it.")
        advice.append("Start the startd; if it stops again, its StartLog says why.")
        commands += fixes.on_each(down, "condor_on", "-startd")
    if unlisted:
        evidence.append(f"DAEMON_LIST has no STARTD on {_names(unlisted)}.")
        advice.append("Add STARTD to DAEMON_LIST on the hosts that should run jobs.")
        for host in unlisted:
            commands += [fixes.add_daemon(host, "STARTD"), fixes.command(host, "condor_reconfig")]
    if unseen:
        evidence.append(f"{_names(unseen)} should run a startd, but none has reached the collector.")
    if unseen or not advice:
        advice.append(
            "Start HTCondor on the execute nodes. If it runs there, check their CONDOR_HOST, "
            "and look for refused updates in StartLog and CollectorLog."
        )
    names = sorted(host.name for host in (*down, *unlisted, *unseen))
    yield error("the pool has no slot at all", evidence, Fix(" ".join(advice), tuple(commands)), names)


def _has_no_role(host: Host) -> bool:
    return not any(map(host.should_run, ("COLLECTOR", "NEGOTIATOR", "SCHEDD", "CREDD")))


def _names(hosts: list[Host]) -> str:
    return host_ranges(host.name for host in hosts)


@rule("startd-down", Stage.HOSTS)
def startd_down(pool: Pool, schedd: str | None) -> Results:
    """Hosts that are set up as dedicated resources, and whose startd is down."""
    for host in pool.configured_hosts:
        if host.runs("STARTD") is False and not host.slots and host.value(KNOB):
            advice = "Unless it is off on purpose, start it. If it stops again, its StartLog says why."
            fix = Fix(advice, fixes.on_each([host], "condor_on", "-startd"))
            evidence = ["Its master runs, and reports no startd."]
            yield warning("a dedicated host's startd is not running", evidence, fix, [host.name])


def negotiator_present(pool: Pool) -> bool | None:
    """The masters are asked too: a dead negotiator's ad lingers, and a new one's takes time to appear."""
    ads = pool.snapshot.negotiators
    if ads:
        return any(pool.host(ad.string("Machine") or "").runs("NEGOTIATOR") is not False for ad in ads)
    asked = pool.is_whole("negotiators") and not pool.is_refilling
    reported = [host.master for host in pool.hosts.values() if host.master and host.runs("NEGOTIATOR")]
    if reported:
        return False if asked and all(_has_withdrawn(pool, master) for master in reported) else None
    return False if asked or pool.log.no_negotiator else None


def _has_withdrawn(pool: Pool, master: Ad) -> bool:
    """For a negotiator with no ad, whose master's last word, perhaps minutes old, was that it runs.

    It advertises as it starts, so the ad was there unless it is very young or the collector is younger.
    """
    started = master.integer("NEGOTIATOR_StartTime") or 0
    collector = master.integer("COLLECTOR_StartTime")
    return collector is not None and collector <= started < pool.snapshot.taken - _TIME_TO_ADVERTISE


@rule("negotiator-missing", Stage.NEGOTIATOR)
def negotiator_missing(pool: Pool) -> Results:
    if negotiator_present(pool) is not False:
        return
    stopped = [host for host in pool.hosts.values() if host.runs("NEGOTIATOR") is not None]
    manager = pool.central_manager
    evidence = ["SchedLog: Can't find address for negotiator"] if pool.log.no_negotiator else []
    if stopped:
        evidence.append("The master is meant to run a negotiator, but it is off or has exited.")
        advice = "Start the negotiator. If it stops again, its NegotiatorLog says why."
        fix = Fix(advice, fixes.on_each(stopped, "condor_on", "-negotiator"))
    elif manager and manager.master:
        evidence.append("DAEMON_LIST on the central manager has no NEGOTIATOR.")
        commands = (fixes.add_daemon(manager, "NEGOTIATOR"), fixes.command(manager, "condor_reconfig"))
        fix = Fix("Add NEGOTIATOR to DAEMON_LIST on the central manager.", commands)
    else:
        evidence.append("The collector knows of no negotiator.")
        fix = Fix("On the central manager, check that DAEMON_LIST has NEGOTIATOR, and read NegotiatorLog.")
    hosts = tuple(host.name for host in stopped or filter(None, [manager]))
    summary = "no negotiator is there to match the scheduler's requests"
    yield error(summary, evidence, fix, hosts)
