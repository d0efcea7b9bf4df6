"""The line of one scheduler's idle jobs: what those in front leave for those behind."""

from __future__ import annotations

from collections import Counter

from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.matching.autocluster import AutoCluster, ignoring_start, matches_now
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
        self._head: tuple[Job, Finding | None] | None = None  # the first job that holds up all behind it
        self._starting: list[Job] = []
        self._left: dict[int, Amounts | None] = {}  # of the offers that starting jobs will take
        self._counts: dict[AutoCluster, tuple[int, int]] = {}
        self._exhausted: dict[AutoCluster, int] = {}  # the fewest nodes that failed to fit in what is left

    def join(self, fit: Fit, cause: Finding | None) -> Finding | None:
        """The job's cause, given that `cause` is what it would be with the queue to itself."""
        # Claims that are gathered for the job in front are no leftovers.
        if self._head and (cause is None or cause.id == "idle-claims"):
            return self._rules.cause(Stage.FIFO, fit, *self._head)
        if cause is None and not self._take(fit):
            cause = self._rules.cause(Stage.FIFO, fit, self._starting[0], None)
        if cause is None:
            self._starting.append(fit.job)
        elif self._head is None and self._holds_the_line(fit):
            self._head = fit.job, cause
        return cause

    def _take(self, fit: Fit) -> bool:
        """Set aside room for the job, if those in front of it leave enough."""
        if any(nodes >= self._exhausted.get(shape, nodes + 1) for shape, nodes in fit.needs.items()):
            return False
        for group in fit.groups(self.capacity.now, matches_now) if fit.job.needs_group else [None]:
            left = dict(self._left)
            if all(self._place(shape, nodes, group, left) for shape, nodes in fit.needs.items()):
                self._left = left
                return True
        if not self._starting:  # it fits, though not in the order tried here, so it takes most of the room
            self._left = dict.fromkeys(range(len(self.capacity.now.items)))
            return True
        if len(fit.needs) == 1 and not fit.job.needs_group:
            self._exhausted.update(fit.needs)
        return False

    def _place(
        self, shape: AutoCluster, missing: int, group: str | None, left: dict[int, Amounts | None]
    ) -> bool:
        for number, offer in enumerate(self.capacity.now.items):
            has = left.get(number, offer.amounts)
            if has is None or (group is not None and offer.slot.group != group):
                continue
            if nodes := min(missing, shape.room_in(offer._replace(amounts=has), matches_now)):
                rest = shape.matches[offer.slot.index].request.leaves(has, offer.divisible, nodes)
                left[number] = rest if rest and rest.get("cpus") else None
                missing -= nodes
                if not missing:
                    return True
        return False

    def _holds_the_line(self, fit: Fit) -> bool:
        """Whether the scheduler, which knows less than we do, keeps slots for a job that cannot start."""
        counts = [(self._as_the_scheduler_counts(shape), nodes) for shape, nodes in fit.needs.items()]
        if fit.job.needs_group and not fit.fits(self.capacity.empty, ignoring_start):
            return False
        if (
            all(now >= nodes for (now, _), nodes in counts)
            and max(now for (now, _), _ in counts) >= fit.job.nodes
        ):
            return True
        possible = all(ever >= nodes for (_, ever), nodes in counts)
        possible = possible and max(ever for (_, ever), _ in counts) >= fit.job.nodes
        return possible and self.capacity.fifo and not fit.job.needs_group

    def _as_the_scheduler_counts(self, shape: AutoCluster) -> tuple[int, int]:
        """The nodes that it believes it can have now, and at some time.

        It goes by Requirements alone. For now, it counts a partitionable slot once for each free core, and a
        static one even under a serial job. For some time, it counts each ad once.
        """
        if shape not in self._counts:
            parallel = {claim.name for claim in self.capacity.claims if claim.parallel and not claim.idle}
            idle = {claim.name for claim in self.capacity.idle}
            tally: Counter[str] = Counter()
            for slot in self.capacity.slots:
                if shape.room_in(Offer(slot, slot.free, False), ignoring_start):
                    tally["ever"] += 1
                    tally["now"] += (
                        int(slot.free["cpus"]) if slot.partitionable else slot.name not in parallel
                    )
                for part in slot.parts:
                    if shape.room_in(Offer(slot, amounts(part), False, part), ignoring_start):
                        tally["ever"] += 1
                        tally["now"] += part.string("Name") in idle
            self._counts[shape] = tally["now"], tally["ever"]
        return self._counts[shape]


@rule("fifo-blocked", Stage.FIFO, Needs(schedd="DEDICATED_SCHEDULER_USE_FIFO"))
def fifo_blocked(fit: Fit, first: Job, its_cause: Finding | None) -> Results:
    job, pool = fit.job, fit.pool
    stuck = its_cause is not None and its_cause.severity is Severity.ERROR
    state = "it is starting"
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
        advice = "Wait, or put it in front. To let every small job pass: init --role submit --no-fifo."
        fix = Fix(advice, fixes.edit_job(pool, job, JobPrio=above))
    yield info(f"{first.title} is first in line", evidence, fix)
