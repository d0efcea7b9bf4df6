"""The one use of scontrol that scripts have: turning a list of hosts into names, and back."""

from typing import Mapping, Sequence

from .hostlist import compress_hosts, expand_hosts


def scontrol(words: Sequence[str], environment: Mapping[str, str]) -> int:
    """Raises ValueError."""
    show, what, hosts = (*words, "", "", "")[:3]
    if show != "show" or what not in ("hostname", "hostnames", "hostlist", "hostlistsorted"):
        raise ValueError("under HTCondor there are only `show hostnames` and `show hostlist`")
    names = expand_hosts(hosts or environment.get("SLURM_JOB_NODELIST", ""))
    if what.startswith("hostname"):
        print("\n".join(names))
    else:
        print(compress_hosts(sorted(names, key=lambda n: (len(n), n)) if what.endswith("sorted") else names))
    return 0
