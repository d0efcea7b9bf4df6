"""The fragment's name and checksum, which tell our own file from an edited one and from someone else's.

The checksum is a stored format. Later releases must keep reading it, and must keep summing the same bytes.
"""

from __future__ import annotations

import enum
import hashlib
import re
from collections.abc import Iterable

FILE_NAME = "80-dedicated.config"
FORMAT = 5
DRAIN, SAVED_DRAIN = "DedicatedDrain", "SavedDedicatedDrain"  # the reason of `drain`, and its copy on disk
DRAIN_REASON = "condor-dedicated reserve"  # with which earlier releases ran condor_drain
ADMITS = "DedicatedAdmits"  # of a reserved slot: whether a job may start there
LETS_GO = "DedicatedLetsGo"  # of a slot: whether the planner wants its idle claim ended
# The planner's settings, and its attributes of a job
GATES, TAKES_TURNS = "DEDICATED_GATES_JOBS", "DEDICATED_TAKES_TURNS"
RESERVE_AFTER, MAX_CORES = "DEDICATED_RESERVE_AFTER", "DEDICATED_MAX_CORES"
HOLD_UNTIL, SET_ASIDE = "DedicatedHoldUntil", "DedicatedSetAsideUntil"
# A waiting job's MaxHosts. A submit requirement or a slot, which is a TARGET, sees the real number.
GATE = f"ifThenElse(time() < {HOLD_UNTIL} && isUndefined(TARGET.Name), 0, MinHosts)"
NO_TURN = -1_000_000_000  # the PreJobPrio1 of a job that the planner has yet to give its place
START_PLACES = "DEDICATED_START_PLACES"  # "FILE, line N: NAME NAME; ...", with the attributes that each reads
# The master reads past the fragment's START and PREEMPT, and so can say where the site sets them.
UNLESS_MASTER = "if ! $(IsMaster:False)"

_CAP = re.compile(r"(\*|\w[\w.+-]{0,254}) *= *([0-9]{1,9})", re.ASCII)
_CHECKSUM = re.compile(rb"# condor-dedicated: format (\d+), sha256 ([0-9a-f]{64})")


class Policy(str, enum.Enum):
    """What a host does with other jobs. Its slots advertise this as DedicatedPolicy."""

    OPPORTUNISTIC = "opportunistic"
    PREFER = "prefer"
    DEDICATED = "dedicated"


class Provenance(enum.Enum):
    """Who last wrote a file, as its checksum tells."""

    FOREIGN = "not written by init"
    INTACT = "as init wrote it"
    EDITED = "edited since init wrote it"


def parse_caps(words: Iterable[str]) -> dict[str, int]:
    """From NAME=CORES, by name in lower case. 0 is no cap. Raises ValueError."""
    caps = {}
    for word in words:
        if not (found := _CAP.fullmatch(word.strip())):
            raise ValueError(f"{word[:80]!a} is not NAME=CORES, with a user, an accounting group or *")
        caps[found[1].lower()] = int(found[2])
    return caps


def provenance(content: bytes) -> Provenance:
    """Line endings, blank lines and spaces at a line's end are no edit: HTCondor ignores them too."""
    checksum = _CHECKSUM.search(content.replace(b"\0", b""))  # saved again as UTF-16, it is still ours
    if checksum is None:
        return Provenance.FOREIGN
    rest = content.replace(checksum[0], b"", 1)
    return Provenance.INTACT if _digest(rest) == checksum[2].decode() else Provenance.EDITED


def format_of(content: bytes) -> int | None:
    checksum = _CHECKSUM.search(content)
    return int(checksum[1]) if checksum else None


def with_checksum(text: str) -> str:
    """`text` under a first line that holds its checksum."""
    return f"# condor-dedicated: format {FORMAT}, sha256 {_digest(text.encode())}\n{text}"


def _digest(content: bytes) -> str:
    lines = (line.rstrip() for line in content.split(b"\n"))
    return hashlib.sha256(b"\n".join(filter(None, lines))).hexdigest()
