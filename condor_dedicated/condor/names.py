"""The dedicated scheduler's name."""

PREFIX = "DedicatedScheduler@"


def scheduler_of(schedd: str) -> str:
    return PREFIX + schedd


def schedd_of(scheduler: str) -> str:
    """The schedd's name. A name without the prefix is returned as it is."""
    return scheduler[len(PREFIX) :] if scheduler.lower().startswith(PREFIX.lower()) else scheduler


def host_of(name: str) -> str:
    """The host in the name of a slot, a schedd or a scheduler."""
    return name.rpartition("@")[2]


def same_host(one: str, other: str) -> bool:
    """Whether two names mean one host, where either may lack its domain."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return long == short or long.startswith(short + ".")
