"""Where a job's nodes may land, for the checks that depend on the nodes' platform."""

from __future__ import annotations

from collections.abc import Collection

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import references
from condor_dedicated.diagnosis.matching.autocluster import AutoClusters
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.model.slots import Slot


class PlatformSlots:
    """A pool's slots by platform. Nothing is evaluated for a platform that has none."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._shapes = pool, AutoClusters(pool)
        self._dedicated: dict[tuple[str | None, bool], list[Slot]] = {}

    def dedicated(self, job: Job, windows: bool) -> list[Slot]:
        """The slots of one platform that name the job's scheduler."""
        key = (job.scheduler, windows)
        if key not in self._dedicated:
            hosts = self._pool.hosts_by_platform[windows]
            slots = (slot for host in hosts for slot in host.slots)
            self._dedicated[key] = [s for s in slots if s.serves(job.scheduler or "") and s.kind.opsys]
        return self._dedicated[key]

    def slots(self, job: Job, proc: Ad, windows: bool, despite: Collection[str] = ()) -> list[Slot]:
        """Those that would take a node, but for any clause about the attributes in `despite`."""
        slots = self.dedicated(job, windows)
        if not slots:
            return []
        matches = self._shapes.of(job, proc).matches
        return [
            slot
            for slot in slots
            if not (match := matches[slot.index]).slot_refuses
            and all(references(clause).intersection(despite) for clause in match.job_refuses)
            and not match.request.lacks(slot.total)
        ]
