"""Ends the claims that parallel jobs leave behind, which would hold their cores for UNUSED_CLAIM_TIMEOUT.

That timeout cannot be short: a job with several nodes on a host gathers them over several negotiation cycles.
"""

from __future__ import annotations

import time

from condor_dedicated.condor.config.fragment import LETS_GO
from condor_dedicated.condor.names import startd_of
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.model.capacity import Capacity, Claim
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.planning.forecast import Forecast, usable_by
from condor_dedicated.scheduling.reservation import Hosts

_MADE_BY = "DedicatedClaimsMadeBy"  # by the host's own clock
# START and IS_OWNER read this, and the startd ends the claim at its next look, within POLLING_INTERVAL.
_LETS_GO = f'MY.CurrentRank >= 9.0e9 && MY.Activity == "Idle" && MY.EnteredCurrentState <= MY.{_MADE_BY}'


def _made(claim: Claim) -> int:
    return claim.ad.integer("EnteredCurrentState") or 0


def _shown_as_ending(claim: Claim) -> bool:
    return _made(claim) <= (claim.slot.ad.integer(_MADE_BY) or -1)


class IdleClaims:
    """It remembers what it has asked of each startd, which the collector shows only later."""

    def __init__(self) -> None:
        self._asked: dict[str, int] = {}
        self.last_asked = 0.0  # when it first asked for the end of the latest one

    def end(self, capacity: Capacity, hosts: Hosts) -> None:
        """No job may be on its way to the scheduler meanwhile."""
        latest: dict[str, int] = {}
        for claim in capacity.left_over:
            if capacity.can_end(claim) and not _shown_as_ending(claim):
                name = startd_of(claim.slot.name)
                latest[name] = max(_made(claim), latest.get(name, 0))
        if not latest.items() <= self._asked.items():
            self._asked, self.last_asked = self._asked | latest, time.time()
        hosts.on_each(
            (host for name, host in hosts.all.items() if name in latest),
            lambda host: host.update(hosts.tools, {_MADE_BY: str(latest[host.name]), LETS_GO: _LETS_GO}),
        )

    def are_enough_for(self, fit: Fit) -> bool:
        """Whether the job can start on them alone, and would hold no more than it needs."""
        claims, job = usable_by(fit), fit.job
        sizes = (claim.cores for claim in claims if claim.slot.partitionable)
        are_its_size = all(cores * job.nodes == job.cores for cores in sizes)
        return len(claims) >= job.nodes and are_its_size and not any(map(self._is_ending, claims))

    def are_in_the_way(self, forecast: Forecast, job: Job) -> bool:
        """Whether some should end before the job is let through.

        It may need their cores, or the scheduler may give it some that it then loses, or that are too large.
        """
        if job not in forecast.of:
            return False
        slots = {forecast.slots[index] for index in forecast.of[job].placement}
        usable = {claim.name for claim in usable_by(forecast.fit(job))}
        claims = filter(forecast.capacity.can_end, forecast.capacity.left_over)
        return any(it.slot in slots or it.name in usable or self._is_ending(it) for it in claims)

    def _is_ending(self, claim: Claim) -> bool:
        return _shown_as_ending(claim) or _made(claim) <= self._asked.get(startd_of(claim.slot.name), -1)
