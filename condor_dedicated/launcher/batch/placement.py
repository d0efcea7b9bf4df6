"""Which of the job's nodes a step's ranks go to."""

from typing import List, Optional, Sequence

from ..net.messages import PlaceStep


def place(step: PlaceStep, cores: Sequence[int], busy: Sequence[int]) -> Optional[List[int]]:
    """The ranks by node, or None while other steps have the cores. Raises ValueError if it never fits."""
    free = [max(0, total - used) for total, used in zip(cores, busy)]
    counts = _within(step, free)
    if counts is None:
        counts = _within(step, cores)
        if counts is not None and step.waits:
            return None
    if counts is None and step.overcommits:
        share = -(-step.ranks // (step.nodes or sum(map(bool, step.most)) or 1))
        counts = _within(step._replace(spreads=True), [max(share * step.cpus, total) for total in cores])
    if counts is None:
        ranks = f"{step.ranks} tasks" + (f" of {step.cpus} cores" if step.cpus > 1 else "")
        nodes = f" on {step.nodes} of its nodes" if step.nodes else ""
        raise ValueError(f"the job has no room for {ranks}{nodes}")
    return counts


def _within(step: PlaceStep, cores: Sequence[int]) -> Optional[List[int]]:
    room = [min(most, free // step.cpus) for most, free in zip(step.most, cores)]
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
