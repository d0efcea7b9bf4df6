"""Names: the dedicated scheduler's, those of our jobs' attributes, and the schedd that a typed name means."""

from __future__ import annotations

from collections.abc import Mapping

PREFIX = "DedicatedScheduler@"
# Our own attributes of a job
TAG, BATCH, TIME_LIMIT_SECONDS = "CondorDedicatedRun", "CondorDedicatedBatch", "CondorDedicatedTimeLimit"
WAITS = "CondorDedicatedWaits"  # for a dependency or a time
NEVER = "CondorDedicatedNever"  # and that can never be met
REMEMBERED = "CondorDedicatedRemembered"  # a schedd that forgets idle parallel jobs does not forget this one
LIMIT_ATTRIBUTES = (TIME_LIMIT_SECONDS, "AllowedJobDuration", "AllowedExecuteDuration")


def scheduler_of(schedd: str) -> str:
    return PREFIX + schedd


def schedd_of(scheduler: str) -> str:
    """The schedd's name. A name without the prefix is returned as it is."""
    return scheduler[len(PREFIX) :] if scheduler.lower().startswith(PREFIX.lower()) else scheduler


def own_schedd(configured: str | None, host: str) -> str:
    """The name of a host's schedd, from its SCHEDD_NAME."""
    name = configured or host
    return name if "@" in name or name == host else f"{name}@{host}"


def host_of(name: str) -> str:
    """The host in the name of a slot, a schedd or a scheduler."""
    return name.rpartition("@")[2]


def startd_of(slot: str) -> str:
    """The name of a slot's startd, which is its host's unless STARTD_NAME is set."""
    return slot.split("@", 1)[-1]


def same_host(one: str, other: str) -> bool:
    """Whether two names mean one host, where either may lack its domain."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return long == short or long.startswith(short + ".")


def matching_schedds(asked: str, known: Mapping[str, str]) -> list[str]:
    """The schedds that `asked` fits best: several if it is ambiguous. `known` has each one's Machine."""
    asked = schedd_of(asked).lower()
    label, _, host = asked.rpartition("@")
    labels = {name: name.lower().rpartition("@")[0] for name in sorted(known)}
    possible = [name for name in labels if label in ("", labels[name])]
    on_host = [name for name in possible if same_host(host, host_of(name))]
    return (
        [name for name in known if name.lower() == asked][:1]
        or [name for name in on_host if labels[name] == label]
        or on_host
        or [name for name in possible if same_host(host, known[name])]
    )


def same_schedd(asked: str, name: str) -> bool:
    """Whether two names differ only in letter case, the prefix, or a domain that one of them lacks."""
    label, _, host = schedd_of(asked).lower().rpartition("@")
    return label == name.lower().rpartition("@")[0] and same_host(host, host_of(name))
