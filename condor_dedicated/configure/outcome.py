"""What init was asked to do, and what came of it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path

from condor_dedicated.condor.config.fragment import Policy
from condor_dedicated.configure.daemons import Need
from condor_dedicated.configure.settings import Role, Settings, Slots
from condor_dedicated.configure.verify import Override
from condor_dedicated.util.platform import Platform


@dataclass(frozen=True)
class Request:
    """The flags. None, or no roles, leaves the choice to the host or the pool."""

    scheduler: str | None = None
    roles: tuple[Role, ...] = ()
    policy: Policy | None = None
    slots: Slots | None = None
    group: str | None = None
    unused_claim_timeout: int | None = None
    fifo: bool | None = None
    platform: Platform | None = None
    condor_version: tuple[int, int] | None = None
    amend: bool = False
    remove: bool = False
    elsewhere: bool = False
    force: bool = False
    check: bool = False
    reconfig: bool = False
    wait: float = 120


@dataclass
class Outcome:
    """`old` and `new` are the file's bytes, None where there is no file. `path` is None for stdout.

    `advertised` is the scheduler that --reconfig saw this host name in the collector.
    """

    path: Path | None
    old: bytes | None = None
    new: bytes | None = None
    changed: bool = False
    installed: Settings | None = None
    settings: Settings | None = None
    needs: Need = Need.NOTHING
    applied: Need = Need.NOTHING
    advertised: str | None = None
    backup: Path | None = None
    overrides: list[Override] = field(default_factory=list)
    not_verified: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def verified(self) -> bool:
        return not (self.overrides or self.not_verified)

    @property
    def changes(self) -> dict[str, tuple[object, object]]:
        """The settings that differ from the installed fragment's, each with its old and new value."""
        if self.installed is None or self.settings is None:
            return {}
        old, new = self.installed.recorded(), self.settings.recorded()
        return {name: (old[name], new[name]) for name in new if name in old and old[name] != new[name]}

    @property
    def need_by_files(self) -> Need:
        """What a daemon that runs with the old file needs, for when it cannot be asked."""
        if layout_of(self.installed) is not layout_of(self.settings):
            return Need.RESTART
        return Need.RECONFIG if self.changed else Need.NOTHING

    def as_json(self) -> dict[str, object]:
        return {
            "schema": 1,
            "changed": self.changed,
            "path": self.path and str(self.path),
            "needs": self.needs.word,
            "verified": self.verified,
            "applied": self.applied.word,
            "settings": self.settings and self.settings.recorded(),
            "changes": [
                {"setting": name, "from": old, "to": new} for name, (old, new) in self.changes.items()
            ],
            "overrides": [asdict(override) for override in self.overrides],
            "not_verified": [{"what": what, "why": why} for what, why in self.not_verified.items()],
            "notes": self.notes,
            "backup": self.backup and str(self.backup),
        }


def layout_of(settings: Settings | None) -> Slots:
    return settings.slots if settings and Role.EXECUTE in settings.roles else Slots.KEEP
