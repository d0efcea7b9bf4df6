"""Slurm's --gpu-bind: which of a step's GPUs on a node each of its tasks there sees."""

import re
from typing import Callable, List

from .slurm_options import count

Binding = Callable[[int, int], List[int]]  # from a task's local number and the number of GPUs, to indexes
_MOST_ENTRIES = 4096


def read_binding(text: str) -> Binding:
    """Raises ValueError. HTCondor does not say which GPU is closest, so all are."""
    kind, _, value = re.sub("^verbose,?", "", text.lower()).partition(":")
    if kind in ("", "none", "closest") and not value:
        return lambda task, gpus: list(range(gpus))
    if kind == "single":
        sharing = count("--gpu-bind=single", value)
        return lambda task, gpus: [task // sharing % gpus]
    if kind == "per_task":
        each = count("--gpu-bind=per_task", value)
        return lambda task, gpus: sorted({(task * each + offset) % gpus for offset in range(min(each, gpus))})
    if kind in ("map", "map_gpu", "mask", "mask_gpu"):
        by_task = _entries(value, kind.startswith("mask"))
        return lambda task, gpus: by_task[task % len(by_task)]
    kinds = "none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST"
    raise ValueError(f"--gpu-bind takes {kinds}, not {text[:80]!r}")


def _entries(text: str, are_masks: bool) -> List[List[int]]:
    """`0*2,1` is 0, 0 and 1."""
    entries: List[List[int]] = []
    kind, pattern = ("mask", "(?:0x)?[0-9a-f]{1,32}") if are_masks else ("number", "[0-9]{1,4}")
    for entry in text.split(","):
        found = re.fullmatch(rf"({pattern})(?:\*([0-9]+))?", entry)
        if not found:
            raise ValueError(f"--gpu-bind has {entry[:40]!r} in place of a {kind}")
        mask = int(found[1], 16) if are_masks else 1 << int(found[1])
        gpus = [index for index in range(mask.bit_length()) if mask >> index & 1]
        entries += [gpus] * min(count("--gpu-bind's *", found[2] or "1"), _MOST_ENTRIES)
        del entries[_MOST_ENTRIES:]
    return entries
