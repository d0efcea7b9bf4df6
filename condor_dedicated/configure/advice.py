"""What an administrator should know about a configuration that is valid as it stands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_dedicated.condor.config.fragment import Policy
from condor_dedicated.configure.daemons import Slot
from condor_dedicated.configure.host import Host
from condor_dedicated.configure.settings import Role, Settings, Slots
from condor_dedicated.util.platform import Platform

_FIRST_PARTITIONABLE_BY_DEFAULT = (23, 0)
_TYPES = range(1, 10)
_NO_EVICTION = (
    "RANK cannot evict other jobs from partitionable slots, {whose}, so a parallel job waits until they end. "
    "For it to go first, add --slots static or --slots whole-machine."
)


def on_rank(settings: Settings, host: Host, sources: Sequence[str], slots: Sequence[Slot]) -> Iterator[str]:
    """Why a parallel job may wait for other jobs. `slots` are the running ones, if they are to stay."""
    if not _shares_slots(settings):
        return
    names = [name for n in _TYPES for name in (f"NUM_SLOTS_TYPE_{n}", f"SLOT_TYPE_{n}_PARTITIONABLE")]
    found = host.reader.values([*names, "MAXJOBRETIREMENTTIME"], "STARTD", sources)
    values = {name: (setting.value or "").lower() for name, setting in found.items()}
    types = [n for n in _TYPES if values.get(f"NUM_SLOTS_TYPE_{n}", "0") != "0"]
    if slots:
        partitionable = any(slot.kind == "Partitionable" for slot in slots)
    elif types:
        partitionable = any(values.get(f"SLOT_TYPE_{n}_PARTITIONABLE") == "true" for n in types)
    else:
        partitionable = _partitionable_by_default(settings)
    if partitionable and settings.slots is Slots.KEEP:
        yield _NO_EVICTION.format(
            whose="which this host has" if host.reader.exact else "the default since 23.0"
        )
    elif values.get("MAXJOBRETIREMENTTIME", "0") != "0":
        yield (
            f"{found['MAXJOBRETIREMENTTIME'].place} sets MaxJobRetirementTime, "
            "so a parallel job waits that long for a slot that another job has."
        )


def on_rank_elsewhere(settings: Settings) -> Iterator[str]:
    """The same, for a host whose configuration is unknown."""
    if _shares_slots(settings) and settings.slots is Slots.KEEP and _partitionable_by_default(settings):
        yield _NO_EVICTION.format(whose="the default since 23.0")


def _shares_slots(settings: Settings) -> bool:
    return Role.EXECUTE in settings.roles and settings.policy is not Policy.DEDICATED


def _partitionable_by_default(settings: Settings) -> bool:
    return settings.condor_version is None or settings.condor_version >= _FIRST_PARTITIONABLE_BY_DEFAULT


def firewall_commands(platform: Platform, low: int, high: int) -> dict[str, list[str]]:
    """For each usual firewall, the commands that let MPI's nodes connect. init never runs them."""
    if platform is Platform.WINDOWS:
        return {
            "Windows Firewall, in an elevated prompt": [
                'netsh advfirewall firewall add rule name="HTCondor MPI" dir=in action=allow '
                f"protocol=TCP localport={low}-{high} remoteip=localsubnet"
            ]
        }
    return {
        "firewalld": [f"firewall-cmd --permanent --add-port={low}-{high}/tcp", "firewall-cmd --reload"],
        "ufw": [f"ufw allow {low}:{high}/tcp" if low < high else f"ufw allow {low}/tcp"],
    }
