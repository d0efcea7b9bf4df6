"""The line of one scheduler's idle jobs: what those in front leave for those behind."""

from __future__ import annotations

from collections import Counter

from condor_dedicated.condor.config.fragment import DRAIN
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import (
    AutoCluster,
    SlotFilter,
    ignoring_start,
    matches_now,
)
from condor_dedicated.diagnosis.matching.fit import Fit
from condor_dedicated.diagnosis.matching.packing import Amounts
from condor_dedicated.diagnosis.model.capacity import Capacity, Offer
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.slots import amounts
from condor_dedicated.diagnosis.registry import Results, RuleRunner, Stage, rule
from condor_dedicated.diagnosis.results import Finding, Fix, Severity, info
from condor_dedicated.snapshot.attributes import Needs
from condor_dedicated.util.text import count


class FifoQueue:
    """One scheduler's idle jobs, which join in its order."""

    def __init__(self, capacity: Capacity, rules: RuleRunner) -> None:
        self.capacity, self._rules = capacity, rules
        self.causes: dict[Job, Finding] = {}
        self._head: Job | None = None  # the first job that holds up all behind it
        self._served: list[Job] = []  # those for which the scheduler has picked slots
        self._left: dict[int, Amounts | None] = {}  # of the offers that those take
        self._passed = Counter[tuple[AutoCluster, SlotFilter]]()
        self._counts: dict[AutoCluster, tuple[int, int]] = {}
        self._exhausted: dict[AutoCluster, int] = {}  # the fewest nodes that failed to fit in what is left

    def join(self, fit: Fit, cause: Finding | None) -> Finding | None:
        """The job's cause, given that `cause` is what it would be with the queue to itself."""
        first = self._head or next(iter(self._served), None)
        # Claims that are gathered for a job in front are no leftovers.
        gathered = (
            cause is not None and cause.id == "idle-claims" and first is not None and first in self.causes
        )
        if first and (gathered or (cause is None and self._head)):
            return self._rules.cause(Stage.FIFO, fit, first, self.causes.get(first))
        if cause is None and not self._take(fit) and first:
            cause = self._rules.cause(Stage.FIFO, fit, first, self.causes.get(first))
        elif cause is None or self._is_served(fit):
            self._served.append(fit.job)
        if cause and self._head is None and self._holds_the_line(fit):
            self._head = fit.job
        if cause:
            self.causes[fit.job] = cause
        return cause

    def _is_served(self, fit: Fit) -> bool:
        """The scheduler, which knows less than we do, may pick slots for a job that cannot start on them.

        It then goes on to the next job, which may use the other slots.
        """
        if not self._seems_to_fit(fit, now=True) or self._head:
            return False
        for shape, nodes in fit.needs.items():
            self._place(shape, nodes, None, self._left, ignoring_start)
        return True

    def _take(self, fit: Fit) -> bool:
        """Set aside room for the job, if those in front of it leave enough."""
        if any(nodes >= self._exhausted.get(shape, nodes + 1) for shape, nodes in fit.needs.items()):
            return False
        for group in fit.groups(self.capacity.now, matches_now) if fit.job.needs_group else [None]:
            left = dict(self._left)
            if all(self._place(shape, nodes, group, left) for shape, nodes in fit.needs.items()):
                self._left = left
                return True
        if not self._served:  # it fits, though not in the order tried here, so it takes most of the room
            self._left = dict.fromkeys(range(len(self.capacity.now.items)))
            return True
        if len(fit.needs) == 1 and not fit.job.needs_group:
            self._exhausted.update(fit.needs)
        return False

    def _place(
        self,
        shape: AutoCluster,
        missing: int,
        group: str | None,
        left: dict[int, Amounts | None],
        accepts: SlotFilter = matches_now,
    ) -> bool:
        offers = self.capacity.now.items
        for number in range(self._first_with_room(shape, accepts), len(offers)):
            offer = offers[number]
            has = left.get(number, offer.amounts)
            if has is None or (group is not None and offer.slot.group != group):
                continue
            if nodes := min(missing, shape.room_in(offer._replace(amounts=has), accepts)):
                rest = shape.matches[offer.slot.index].request.leaves(has, offer.divisible, nodes)
                left[number] = rest if rest and rest.get("cpus") else None
                missing -= nodes
                if not missing:
                    return True
        return False

    def _first_with_room(self, shape: AutoCluster, accepts: SlotFilter) -> int:
        """What is left only shrinks, so no offer is passed over twice."""
        offers = self.capacity.now.items
        while (number := self._passed[shape, accepts]) < len(offers):
            has = self._left.get(number, offers[number].amounts)
            if has is not None and shape.room_in(offers[number]._replace(amounts=has), accepts):
                break
            self._passed[shape, accepts] += 1
        return number

    def _holds_the_line(self, fit: Fit) -> bool:
        """Under FIFO the scheduler stops at a job for which it finds no slots now, but could at some time."""
        if not self.capacity.fifo or fit.job.needs_group or fit.job in self._served[-1:]:
            return False
        return self._seems_to_fit(fit, now=False)

    def _seems_to_fit(self, fit: Fit, now: bool) -> bool:
        if fit.job.needs_group and not fit.fits(self.capacity.empty, ignoring_start):
            return False
        counts = []
        for shape, nodes in fit.needs.items():
            has_now, has_ever = self._as_the_scheduler_counts(shape)
            counts.append((has_now if now else has_ever, nodes))
        return all(has >= nodes for has, nodes in counts) and max(has for has, _ in counts) >= fit.job.nodes

    def _as_the_scheduler_counts(self, shape: AutoCluster) -> tuple[int, int]:
        """The nodes that it believes it can have now, and at some time.

        It goes by Requirements alone. For now, it counts a partitionable slot once for each free core, and a
        static one even under a serial job. For some time, it counts each ad once.
        """
        if shape not in self._counts:
            parallel = {claim.name for claim in self.capacity.claims if claim.parallel and not claim.idle}
            idle = {claim.name for claim in self.capacity.idle}
            now = ever = 0
            skips_drained = any(DRAIN in clause for clause in shape.requirements.clauses)
            for slot in self.capacity.slots:
                if skips_drained and slot.kind.drained:
                    continue
                if shape.room_in(Offer(slot, slot.free, False), ignoring_start):
                    ever += 1
                    now += int(slot.free["cpus"]) if slot.partitionable else slot.name not in parallel
                for part in slot.parts:
                    if shape.room_in(Offer(slot, amounts(part), False, part), ignoring_start):
                        ever += 1
                        now += 1 if part.string("Name") in idle else 0
            self._counts[shape] = now, ever
        return self._counts[shape]


@rule("fifo-blocked", Stage.FIFO, Needs(schedd="DEDICATED_SCHEDULER_USE_FIFO"))
def fifo_blocked(fit: Fit, first: Job, its_cause: Finding | None) -> Results:
    job, pool = fit.job, fit.pool
    stuck = its_cause is not None and its_cause.severity is Severity.ERROR
    state = "it fits now"
    if its_cause:
        state = f"it {'cannot start' if stuck else 'waits'}: {its_cause.summary}"
    evidence = [f"{first.title.capitalize()} needs {count(first.nodes, 'node')}, and {state}."]
    if first.place_in_line[:-1] != job.place_in_line[:-1]:
        evidence.append("It has the higher priority.")
    fix = None
    if stuck:
        hold = fixes.on_job(pool, first, "condor_hold")
        fix = Fix(f"Mend {first.title}, or take it out of the line.", hold)
    elif its_cause and first.place_in_line[:2] == job.place_in_line[:2]:
        above = (first.ad.integer("JobPrio") or 0) + 1
        advice = f"Wait, or put it in front, which makes {first.title} wait for longer."
        advice += " To let every small job pass: init --role submit --no-fifo." if fit.capacity.fifo else ""
        fix = Fix(advice, fixes.edit_job(pool, job, JobPrio=above))
    yield info(f"{first.title} is first in line", evidence, fix)
