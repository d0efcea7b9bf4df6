"""Tells what kind of ad something is. A kind is the name of a field of Snapshot."""

from __future__ import annotations

import re
from collections.abc import Iterable

from condor_dedicated.classads.ad import Ad

COLLECTED = ("slots", "schedds", "submitters", "negotiators", "masters")
KINDS = (*COLLECTED, "jobs")
STORED = (*KINDS, "accounting", "history", "collectors", "absent")
OTHER = "other"  # an ad of no use here, such as the collector's own

_TYPES = {
    "machine": "slots",
    "slot": "slots",
    "scheduler": "schedds",
    "submitter": "submitters",
    "negotiator": "negotiators",
    "daemonmaster": "masters",
    "job": "jobs",
}
# In order: a claimed slot repeats some of its job's attributes, and a submitter some of its schedd's.
_TELLING = {
    "slots": ("slotid", "activity", "totalslotcpus", "partitionableslot", "startdipaddr"),
    "jobs": ("clusterid", "jobstatus"),
    "submitters": ("scheddname", "idlejobs"),
    "schedds": ("totalidlejobs", "totaljobads", "scheddipaddr", "maxjobsrunning"),
    "negotiators": ("negotiatoripaddr", "lastnegotiationcycletime0"),
    "masters": ("masteripaddr", "master_starttime"),
}
_WORDS = {
    "negotiators": "negotiator",
    "submitters": "submitter",
    "schedds": "schedd",
    "masters": "master",
    "jobs": r"job|queue|condor.?q",
    "slots": r"slot|startd|machine|condor.?status",
}


def kind_of(ad: Ad) -> str | None:
    """None where the attributes are not recognisably an ad's."""
    if stated := ad.string("MyType"):
        return _TYPES.get(stated.lower(), OTHER)
    for kind, names in _TELLING.items():
        if any(ad.sources(names)):
            return kind
    return "slots" if (ad.string("Name") or "").startswith("slot") else None


def kind_named(text: str) -> str | None:
    """The kind that a file's name or a command line speaks of."""
    return next((kind for kind, word in _WORDS.items() if re.search(word, text, re.IGNORECASE)), None)


def identity(kind: str, ad: Ad) -> tuple[str | None, ...] | None:
    """What two copies of one ad agree on. None for an ad that lacks its name or number."""
    if kind == "jobs":
        schedd = (ad.string("GlobalJobId") or "").partition("#")[0]
        return (schedd, *ad.sources(("clusterid", "procid"))) if "ClusterId" in ad else None
    return ad.sources(("name", "scheddname")) if "Name" in ad else None


def stamp(ad: Ad) -> int:
    """When the ad was last known to be true, or 0."""
    return max(ad.integer(name) or 0 for name in ("ServerTime", "MyCurrentTime", "LastHeardFrom"))


def latest(ads: Iterable[Ad]) -> int:
    """The time of a query, by the schedd's or the collector's clock in preference to any other host's."""
    heard = ((ad.integer("ServerTime") or ad.integer("LastHeardFrom") or stamp(ad)) for ad in ads)
    return max(heard, default=0)
