"""Learns what a fragment must know of its own host: the site's policy and timers, and this program's path."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from condor_dedicated.classads.syntax import references
from condor_dedicated.condor.config.locations import PROGRAM, this_program
from condor_dedicated.condor.config.readers import FileReader
from condor_dedicated.condor.config.syntax import is_literal
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, PARTITIONABLE_BY_DEFAULT, Release
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.configure.rules import Rules, divide
from condor_dedicated.configure.settings import KeepStart, Role, Settings
from condor_dedicated.configure.site_config import SiteConfig
from condor_dedicated.configure.timers import ALL_TIMERS


@dataclass(frozen=True)
class Site:
    """The facts about one host that go into its fragment. The defaults are for a host that is not at hand."""

    config: SiteConfig | None = None
    start_places: str = ""
    own_timers: frozenset[str] = frozenset()
    shares_static_slots: bool | None = None  # whether the pool does, with serial jobs, if that is known
    release: Release | None = None
    program: str = f"/usr/local/bin/{PROGRAM}"

    def rules(self, keep: KeepStart) -> Rules:
        return divide(self.config, keep)

    @property
    def gathers_slowly(self) -> bool:
        """Whether a job may get its slots one by one, as serial jobs end."""
        if self.shares_static_slots is None:
            return self.release not in PARTITIONABLE_BY_DEFAULT
        return self.shares_static_slots

    def has_fragile_schedd(self, settings: Settings) -> bool:
        """Whether the schedd crashes on a stale count. Of another host's series, the first release counts."""
        series = settings.condor_version
        if self.release and self.release[:2] == series:
            return self.release in CRASHES_WITH_SEVERAL_IDLE
        return series is not None and (*series, 0) in CRASHES_WITH_SEVERAL_IDLE

    @property
    def partitionable(self) -> bool | None:
        return self.config.partitionable if self.config else None


def survey(host: LocalHost, settings: Settings) -> Site:
    config = SiteConfig.of_host(host) if Role.EXECUTE in settings.roles else None
    return Site(
        config,
        _start_places(config) if config else "",
        own_timers(host) if settings.roles != (Role.EXECUTE,) else frozenset(),
        release=host.release,
        program=this_program() if settings.runs_program else Site.program,
    )


def site_from(files: Sequence[str], settings: Settings) -> Site:
    """The facts of a host that is not at hand. `files`, if there are any, hold its policy."""
    return Site(SiteConfig.of_copies(files)) if files and Role.EXECUTE in settings.roles else Site()


def own_timers(host: LocalHost) -> frozenset[str]:
    """The timers that earlier files set. condor_config_val would miss one that equals the default."""
    earlier = list(filter(os.path.isfile, host.around_fragment()[0]))
    return frozenset(FileReader(None).places("|".join(timer.name for timer in ALL_TIMERS), earlier))


def _start_places(config: SiteConfig) -> str:
    """The value of START_PLACES, where several lines add to START. A daemon knows only the last."""
    lines = [line for line in config.start_lines() if line.raw.lower() != "true"]
    last = config.policy.get("START")
    if not last or all(line.place == last.place for line in lines):
        return ""
    places = []
    for line in lines:
        names = sorted(name for name in references(config.expanded(line.raw)) if name.isidentifier())
        if is_literal(line.place) and ";" not in line.place:
            places.append(" ".join([f"{line.place}:", *names]))
    return "; ".join(places)
