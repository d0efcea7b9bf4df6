"""Pools with the traces that daemons leave, at HTCondor's default timers."""

from condor_dedicated.snapshot.model import LogLine
from tests.support.snapshots import NOW, SCHEDD, SCHEDULER, ad, slot, snapshot

LONG_AGO = NOW - 3600


def line(message, time=NOW):
    return LogLine("", message, time)


def found(slots, time=NOW):
    return line(f"Found {slots} potential dedicated resources in 0 seconds", time)


def schedd_ad(**sources):
    return ad(dict(Name=f'"{SCHEDD}"', Machine=f'"{SCHEDD}"', LastHeardFrom=NOW), **sources)


def submitter(requests=2, time=NOW):
    return ad(Name=SCHEDULER, ScheddName=f'"{SCHEDD}"', IdleJobs=requests, LastHeardFrom=time)


def old_slot(host="exec1", number=1, **sources):
    return slot(host, number, **{"EnteredCurrentActivity": LONG_AGO, **sources})


def traced(jobs, slots=None, **fields):
    """The scheduler has just asked for two slots, which have long been free."""
    negotiator = ad(
        Machine='"cm.lab.test"', MyAddress='"<192.0.2.10:9618>"', LastNegotiationCycleEnd0=NOW - 240
    )
    traces = dict(schedds=(schedd_ad(),), submitters=(submitter(),), negotiators=(negotiator,))
    return snapshot(slots or [old_slot("exec1"), old_slot("exec2")], jobs, **{**traces, **fields})
