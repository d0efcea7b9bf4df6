"""Notices that a dump holds only some ads or attributes: by its command, or by what it lacks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from condor_dedicated.classads.ad import Ad
from condor_dedicated.util.text import listing, shortened

# Every release gives every ad these. Without one, any other attribute may have been left out too.
_ALWAYS = {
    "slots": "Requirements State Activity Machine Cpus Memory Disk Arch OpSys TotalCpus MyType",
    "jobs": "Requirements JobStatus JobUniverse ProcId JobPrio QDate Iwd",
}
_NAMES = {kind: tuple(names.lower().split()) for kind, names in _ALWAYS.items()}
# The tools take any start of an option's name. An option that is not listed here may select.
_WHOLE = "long json jsonl xml wide debug natural expert any startd slots schedd submitters negotiator master"
_WITH_VALUE = "pool sort subsystem"
_PRINTS_ADS = re.compile(r"(?:^|\s)--?(?:l|lo|lon|long|jsonl?|xml|af|autoformat)(?::\S*)?(?:\s|$)")
_PROJECTS = re.compile(r"(?:^|\s)--?(?:at\w*|af|autoformat|format)\b")
_FILTER = re.compile(
    r"\|\s*(?!(?:tee|cat|less|more|clip|xclip|pbcopy|out-file|set-content)\b)\S", re.IGNORECASE
)
_END = re.compile(r"\s\d?>|[>|;&#]")


def prints_ads(arguments: str) -> bool:
    return _PRINTS_ADS.search(arguments) is not None


def selects(kind: str, arguments: str, typed: bool) -> bool:
    """Whether a command asks for less than all. Unless it was `typed` at a prompt, prose may follow it.

    Leaving out other jobs makes no job look blocked, so for jobs only the attributes count.
    """
    if _PROJECTS.search(arguments) or _FILTER.search(arguments):
        return True
    if kind == "jobs":
        return False
    words, names = iter(_END.split(arguments)[0].split()), []
    for word in words:
        option = word.lstrip("-").partition(":")[0].rstrip(".,`")
        if not word.startswith("-"):
            names.append(word)
        elif not any(known.startswith(option) for known in _WHOLE.split()):
            if not any(known.startswith(option) for known in _WITH_VALUE.split()):
                return True
            next(words, None)
    if typed or (len(names) == 1 and not names[0].endswith(":")):
        return bool(names)
    return any(re.search(r"[\d@]|\w\.\w", name) for name in names)


def lacking_attributes(kind: str, ad: Ad) -> str | None:
    if None not in ad.sources(_NAMES.get(kind, ())):
        return None
    lacking = [name for name in _ALWAYS[kind].split() if name not in ad]
    return f"some {kind} lack {listing(lacking, 3)}: send whole ads, without -attributes or -af"


def lacking_slots(slots: Sequence[Ad]) -> str | None:
    """Each slot's ad counts the others on its host. That shows -constraint, -compact and a slot's name."""
    parents = Counter(ad.string("Machine") for ad in slots if not ad.boolean("DynamicSlot"))
    divided = {ad.string("Machine") for ad in slots if ad.boolean("PartitionableSlot")}
    dynamic = {ad.string("Machine") for ad in slots if ad.boolean("DynamicSlot")}
    for ad in slots:
        host = ad.string("Machine")
        if host in divided:
            # The counts lag behind the dynamic slots' own ads, so only the lack of them all tells.
            lacking = bool(not dynamic and ad.integer("NumDynamicSlots"))
        else:
            lacking = host in dynamic or parents[host] < (ad.integer("TotalSlots") or 0)
        if host and lacking:
            return f"only some slots of {shortened(host)} are there: send all of condor_status -long"
    return None
