"""Everything that is known about each host, in one place."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.names import host_of, same_host
from condor_dedicated.condor.releases import Release, parse_release
from condor_dedicated.diagnosis.model.slots import Slot
from condor_dedicated.snapshot.model import ConfigFile, HostConfig, Origin, Snapshot


@dataclass(eq=False)
class Host:
    """A machine: its slots, its master's ad, and each view of its configuration."""

    name: str
    slots: list[Slot] = field(default_factory=list)
    master: Ad | None = None
    configs: dict[Origin, HostConfig] = field(default_factory=dict)

    def config(self, *origins: Origin) -> HostConfig | None:
        """The first of these views that is known and that parsed."""
        if not self.configs:  # as for nearly every host of a large pool
            return None
        return next((view for view in map(self.configs.get, origins) if view and not view.error), None)

    @property
    def written(self) -> HostConfig | None:
        """The best view of the files."""
        return self.config(Origin.DISK, Origin.STARTD, Origin.MASTER)

    @property
    def loaded(self) -> HostConfig | None:
        """The best view of what the startd goes by."""
        return self.config(Origin.STARTD, Origin.DISK, Origin.MASTER)

    def setting(self, name: str) -> Setting | None:
        return self.written.settings.get(name.upper()) if self.written else None

    def value(self, name: str) -> str | None:
        """As its files have it."""
        return self.written.value(name) if self.written else None

    def loaded_value(self, name: str, default: str) -> str | None:
        """As its startd has it. None where the host was not seen, or the value could not be expanded."""
        config = self.loaded
        if config is None or (name in config.settings and config.settings[name].value is None):
            return None
        return config.value(name) or default

    @property
    def files(self) -> tuple[ConfigFile, ...]:
        return self.configs[Origin.DISK].files if Origin.DISK in self.configs else ()

    @property
    def has_fragment(self) -> bool:
        """Whether init has made it a dedicated resource."""
        return any("DedicatedPolicy" in slot.ad for slot in self.slots)

    @cached_property
    def windows(self) -> bool:
        if self.slots:
            return self.slots[0].kind.windows
        if self.master is not None and "CondorPlatform" in self.master:
            return "win" in self.master["CondorPlatform"].lower().replace("darwin", "")
        paths = [file.path for file in self.files]
        paths += [s.file for view in self.configs.values() for s in view.settings.values() if s.file]
        return any("\\" in path for path in paths)

    def runs(self, daemon: str) -> bool | None:
        """Whether the master has `daemon` running. None where it is not the master's to run, or not known."""
        started = self.master.number(f"{daemon}_StartTime") if self.master else None
        return None if started is None else started > 0

    def should_run(self, daemon: str) -> bool:
        if self.runs(daemon) is not None or (daemon == "STARTD" and self.slots):
            return True
        return daemon in split_list(self.value("DAEMON_LIST"))


def setting_of(config: HostConfig | None, daemon: str, name: str) -> Setting | None:
    """A saved summary has the daemon's own line beside the plain one."""
    return (config.settings.get(f"{daemon}.{name}") or config.settings.get(name)) if config else None


def value_of(config: HostConfig | None, daemon: str, name: str) -> str:
    """That setting's value, or "" where there is none."""
    setting = setting_of(config, daemon, name.upper())
    return (setting.value or "") if setting else ""


def release_of(ad: Ad) -> Release | None:
    return parse_release(ad.string("CondorVersion"))


def gather_hosts(snapshot: Snapshot, slots: Iterable[Slot]) -> dict[str, Host]:
    """Hosts by name in lower case."""
    hosts: dict[str, Host] = {}

    def host(name: str) -> Host:
        return hosts.get(name.lower()) or hosts.setdefault(name.lower(), Host(name))

    for slot in slots:
        if (name := slot.host.lower()) in hosts:
            hosts[name].slots.append(slot)
        else:
            hosts[name] = Host(slot.host, [slot], None, {})
    for master in snapshot.masters or ():
        host(master.string("Machine") or host_of(master.string("Name") or "")).master = master
    by_first_label: dict[str, list[str]] = {it.host.lower().partition(".")[0]: [] for it in snapshot.configs}
    for name in hosts:
        if (label := name.partition(".")[0]) in by_first_label:
            by_first_label[label].append(name)
    for config in snapshot.configs:
        # A saved file may be named for the host with or without its domain.
        name = config.host.lower()
        known = [other for other in by_first_label[name.partition(".")[0]] if same_host(name, other)]
        meant = known[0] if name not in hosts and len(known) == 1 else config.host
        host(meant).configs[config.origin] = config
    return hosts
