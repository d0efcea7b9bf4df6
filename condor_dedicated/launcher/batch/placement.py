"""Which of the job's slots a step's ranks go to, and which cores and GPUs they get there."""

from typing import Callable, List, NamedTuple, Optional, Sequence

from ..net.messages import ALL_GPUS, PlaceStep


class Capacity(NamedTuple):
    """What a slot has, or has free."""

    cores: int
    gpus: int
    memory: int  # MiB


class Share(NamedTuple):
    """What a step has of one slot. Cores and GPUs are counted within the slot."""

    ranks: int
    cores: List[int]
    gpus: List[int]
    memory: int


class Occupancy:
    """What the running steps hold of each slot. `nodes` has the slots of each of Slurm's nodes."""

    def __init__(self, slots: Sequence[Capacity], nodes: Sequence[Sequence[int]]) -> None:
        self._slots, self._nodes = slots, nodes
        self._core_uses = [[0] * slot.cores for slot in slots]
        self._gpu_uses = [[0] * slot.gpus for slot in slots]
        self._memory_used = [0] * len(slots)

    def take(self, step: PlaceStep) -> Optional[List[Share]]:
        """By slot, or None while other steps are in the way. Raises ValueError if it never fits."""
        counts = self._counts(step, self._free)
        if counts is None:
            counts = self._counts(step, self._slots.__getitem__)
            if counts is not None and step.waits:
                return None
        if counts is None and step.overcommits:
            cores = step.cpus * -(-step.ranks // (step.nodes or sum(map(bool, step.most)) or 1))
            counts = self._counts(
                step._replace(spreads=True),
                lambda slot: self._slots[slot]._replace(cores=max(cores, self._slots[slot].cores)),
            )
        if counts is None:
            raise ValueError(f"the job has no room for {_described(step)}")
        shares = [self._share(step, slot, ranks) for slot, ranks in enumerate(counts)]
        if step.gpus:
            _drop_surplus_gpus(shares, step.gpus)
        self._hold(step, shares, 1)
        return shares

    def give_back(self, step: PlaceStep, shares: Sequence[Share]) -> None:
        self._hold(step, shares, -1)

    def _hold(self, step: PlaceStep, shares: Sequence[Share], change: int) -> None:
        for slot, share in enumerate(shares):
            if step.holds_cores:
                for core in share.cores:
                    self._core_uses[slot][core] += change
            if step.holds_gpus:
                for gpu in share.gpus:
                    self._gpu_uses[slot][gpu] += change
            if step.waits:
                self._memory_used[slot] += change * share.memory

    def _free(self, slot: int) -> Capacity:
        memory = self._slots[slot].memory - self._memory_used[slot]
        return Capacity(self._core_uses[slot].count(0), self._gpu_uses[slot].count(0), memory)

    def _counts(self, step: PlaceStep, available: Callable[[int], Capacity]) -> Optional[List[int]]:
        room = [_room(step, available(slot), total) for slot, total in enumerate(self._slots)]
        by_node = _shared_out(step, [sum(room[slot] for slot in slots) for slots in self._nodes])
        if by_node is None:
            return None
        counts = [0] * len(room)
        for slots, left in zip(self._nodes, by_node):
            for slot in slots:
                counts[slot] = min(left, room[slot])
                left -= counts[slot]
        return counts

    def _share(self, step: PlaceStep, slot: int, ranks: int) -> Share:
        if not ranks:
            return Share(0, [], [], 0)
        total = self._slots[slot]
        cores = _least_used(self._core_uses[slot], total.cores if step.whole else ranks * step.cpus)
        gpus = _least_used(self._gpu_uses[slot], max(_gpus_on(step, total), ranks * step.gpus_per_task))
        return Share(ranks, cores, gpus, step.memory + ranks * step.memory_per_task)


def _least_used(uses: Sequence[int], number: int) -> List[int]:
    return sorted(sorted(range(len(uses)), key=uses.__getitem__)[:number])


def _gpus_on(step: PlaceStep, total: Capacity) -> int:
    return total.gpus if step.gpus_per_node == ALL_GPUS else step.gpus_per_node


def _drop_surplus_gpus(shares: Sequence[Share], gpus: int) -> None:
    """Where a step's GPUs do not divide evenly, the last slots get one fewer."""
    surplus = sum(len(share.gpus) for share in shares) - gpus
    for share in reversed(shares):
        if surplus > 0 and len(share.gpus) > 1:
            share.gpus.pop()
            surplus -= 1


def _room(step: PlaceStep, free: Capacity, total: Capacity) -> int:
    """How many of the step's ranks fit."""
    gpus = free.gpus if step.holds_gpus else total.gpus
    if gpus < _gpus_on(step, total) or free.memory < step.memory or (step.whole and free.cores < total.cores):
        return 0
    needs = ((free.cores, step.cpus), (gpus, step.gpus_per_task), (free.memory, step.memory_per_task))
    return min(amount // each for amount, each in needs if each)


def _shared_out(step: PlaceStep, room: Sequence[int]) -> Optional[List[int]]:
    """The ranks for each of Slurm's nodes."""
    room = list(map(min, step.most, room))
    chosen = [node for node, ranks in enumerate(room) if ranks]
    if step.nodes:
        wanted = -(-step.ranks // step.nodes)
        roomiest = sorted(chosen, key=lambda node: (node not in step.needs, -min(room[node], wanted)))
        if sum(room[node] for node in roomiest[: step.nodes]) < step.ranks:
            roomiest.sort(key=lambda node: (node not in step.needs, -room[node]))
        chosen = sorted(roomiest[: step.nodes])
    if len(chosen) < step.nodes or not set(step.needs) <= set(chosen):
        return None
    if not step.nodes <= step.ranks <= sum(room[node] for node in chosen):
        return None
    counts, left = [0] * len(room), step.ranks
    while left:
        for node in chosen:
            more = min(left, room[node] - counts[node], 1 if step.spreads else left)
            counts[node], left = counts[node] + more, left - more
    return counts


def _described(step: PlaceStep) -> str:
    amounts = {
        f" of {step.cpus} cores": step.cpus > 1,
        f" with {step.gpus_per_task} GPUs each": step.gpus_per_task,
        f" with {step.memory_per_task} MiB each": step.memory_per_task,
        f" with {step.gpus_per_node} GPUs a node": step.gpus_per_node > 0,
        f" with {step.memory} MiB a node": step.memory,
        f" on {step.nodes} of its nodes": step.nodes,
    }
    return f"{step.ranks} tasks" + "".join(text for text, applies in amounts.items() if applies)
