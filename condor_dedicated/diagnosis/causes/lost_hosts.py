"""Whether a job that does not fit the pool would fit if the hosts that are out of use came back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters, matches_ever
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.outages import Outage, Why, outages
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.diagnosis.results import Finding, Fix, Severity
from condor_dedicated.util.text import host_ranges, listing

_MOST_SHOWN = 6
_ADVICE = {
    Why.GONE: "Switch it on, and start HTCondor there.",
    Why.SILENT: "Check that it is up, and that it can reach the rest of the pool.",
    Why.STARTD_DOWN: "Start the startd. If it stops again, its StartLog says why.",
    Why.REFUSED: "Give it the pool's key or token, or list it in ALLOW_ADVERTISE_STARTD, and restart it.",
    Why.BROKEN: "Mend that, and restart the startd there. Its StartLog has more.",
}


class LostHosts:
    """One pool's outages, beside that pool as it would be without them."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._outages = [it for it in outages(pool) if it.why is not Why.SILENT]  # those still have their ads
        self._capacities: dict[str, Capacity] = {}

    @cached_property
    def _restored(self) -> Pool:
        pool, hosts = self._pool, {it.host.lower() for it in self._outages}
        sound = [slot for slot in pool.slots if slot.host.lower() not in hosts]
        typical = _largest_host(sound)
        ads = [slot.empty for slot in sound]
        ads += [ad for outage in self._outages for ad in _stand_ins(outage, typical)]
        return Pool(replace(pool.snapshot, slots=tuple(ads)), pool.engine)

    @cached_property
    def _shapes(self) -> AutoClusters:
        return AutoClusters(self._restored)

    def blamed(self, job: Job, cause: Finding) -> Finding:
        """`cause`, which says that the job does not fit, in the light of the outages."""
        if not self._outages or job.serial or not job.schedd or "Requirements" not in job.ad:
            return cause
        capacity = self._capacities.setdefault(job.schedd, Capacity(self._restored, job.schedd))
        fit = Fit(job, capacity, self._shapes)
        if not fit.fits(capacity.empty, matches_ever):
            return cause
        useful = {
            offer.slot.host.lower()
            for offer in capacity.empty.items
            if any(shape.room_in(offer, matches_ever) for shape in fit.needs)
        }
        lost = [outage for outage in self._outages if outage.host.lower() in useful]
        if not lost:
            return cause
        fix = remedy(self._pool, lost)
        if not any(outage.dedicated for outage in lost) and cause.fix:
            fix = Fix(f"{fix.text} If it was no dedicated host: {cause.fix.text}", fix.commands)
        # As under Slurm, a job waits for a host that is switched off. And none is refused for an outage.
        waits = job.cluster is None or all(it.why is Why.GONE and it.last_ad for it in lost)
        return replace(
            cause,
            severity=Severity.WARNING if waits else Severity.ERROR,
            summary=f"it needs hosts that are out of use: {what_happened(lost)}",
            evidence=(f"Without them, {cause.summary}.", *evidence_of(lost)),
            hosts=tuple(outage.host for outage in lost),
            fix=fix,
        )


def what_happened(lost: Sequence[Outage]) -> str:
    hosts = {why: [it.host for it in lost if it.why is why] for why in Why}
    return listing(f"{host_ranges(names, 2)} {why.value}" for why, names in hosts.items() if names)


def evidence_of(lost: Sequence[Outage]) -> list[str]:
    return reasons_of({outage.host: outage.evidence for outage in lost})


def reasons_of(reasons: Mapping[str, str]) -> list[str]:
    """A line for each reason, with the hosts that have it."""
    hosts: dict[str, list[str]] = {}
    for host, reason in reasons.items():
        hosts.setdefault(reason, []).append(host)
    return [f"{host_ranges(names)}: {reason}" for reason, names in hosts.items()][:_MOST_SHOWN]


def remedy(pool: Pool, lost: Sequence[Outage]) -> Fix:
    down = [pool.host(it.host) for it in lost if it.why is Why.STARTD_DOWN]
    advice = " ".join(dict.fromkeys(_ADVICE[outage.why] for outage in lost))
    return Fix(advice, fixes.on_each(down, "condor_on", "-startd"))


def _largest_host(slots: Sequence[Slot]) -> list[Ad]:
    hosts: dict[str, list[Slot]] = {}
    for slot in slots:
        if slot.scheduler:
            hosts.setdefault(slot.host, []).append(slot)
    largest = max(hosts.values(), key=lambda its: sum(it.total.get("cpus", 0) for it in its), default=[])
    return [slot.empty for slot in largest]


def _stand_ins(outage: Outage, typical: Sequence[Ad]) -> Iterator[Ad]:
    """The host's slots, each like its first. With no ad left, it is taken to be like the largest."""
    ads = typical
    if last := outage.last_ad:
        cores = last.integer("TotalSlotCpus") or last.integer("Cpus") or 1
        ads = [last] * max((last.integer("TotalCpus") or 1) // cores, 1)
    for number, ad in enumerate(ads, 1):
        yield ad.updated({"Name": quote(f"slot{number}@{outage.host}"), "Machine": quote(outage.host)})
