"""Resource limits, by the names that Slurm's --propagate has for them."""

import sys
from typing import Dict, Mapping

_NAMES = ("AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "RSS", "STACK")


def soft_limits(wanted: str, pid: int = 0) -> Dict[str, int]:
    """This process's limits, or `pid`'s. `wanted` is ALL or empty, NONE, or a list. Raises ValueError."""
    assert sys.platform != "win32"
    import resource

    names = {"": _NAMES, "ALL": _NAMES, "NONE": ()}.get(wanted.upper(), tuple(wanted.upper().split(",")))
    if not set(names) <= set(_NAMES):
        raise ValueError(f"--propagate takes ALL, NONE or some of {','.join(_NAMES)}")
    kinds = {name: getattr(resource, f"RLIMIT_{name}") for name in names}
    return {
        name: (resource.prlimit(pid, it) if pid else resource.getrlimit(it))[0] for name, it in kinds.items()
    }


def set_soft_limits(limits: Mapping[str, int], lowers: bool = True) -> None:
    """Set them as far as the hard limits allow."""
    assert sys.platform != "win32"
    import resource

    def size(limit: int) -> float:
        return float("inf") if limit == resource.RLIM_INFINITY else limit

    for name, wanted in limits.items():
        kind = getattr(resource, f"RLIMIT_{name}")
        soft, hard = resource.getrlimit(kind)
        if lowers or size(wanted) > size(soft):
            resource.setrlimit(kind, (min(wanted, hard, key=size), hard))
