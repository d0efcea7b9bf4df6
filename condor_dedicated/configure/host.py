"""Finds this host's HTCondor: its configuration, the folder for the fragment, its roles and its release."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from condor_dedicated.condor.config import split_list, split_paths
from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.condor.config.locations import USUAL_FOLDER, put_tools_on_path, root_config
from condor_dedicated.condor.config.readers import ConfigReader, ConfigValReader, FileReader
from condor_dedicated.condor.releases import Release, parse_release
from condor_dedicated.condor.tools import Tools
from condor_dedicated.configure.settings import Role
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM


@dataclass(frozen=True)
class LocalHost:
    """The HTCondor installation on this host."""

    reader: ConfigReader
    folders: tuple[Path, ...]  # LOCAL_CONFIG_DIR, whose last entry is the administrator's
    roles: tuple[Role, ...] | None  # None if DAEMON_LIST is not known
    release: Release | None

    @property
    def version(self) -> tuple[int, int] | None:
        return self.release[:2] if self.release else None

    @property
    def path(self) -> Path:
        return self.folders[-1] / FILE_NAME

    def around_fragment(self) -> tuple[list[str], list[str]]:
        """The files that HTCondor reads before the fragment, and those that it reads after it."""
        sources = [source for source in self.reader.sources if not same_file(source, self.path)]
        before = [
            index
            for index, source in enumerate(map(Path, sources))
            if any(same_file(source.parent, folder) for folder in self.folders[:-1])
            or (same_file(source.parent, self.folders[-1]) and source.name < FILE_NAME)
        ]
        named = self.reader.basics.get("LOCAL_CONFIG_DIR")
        if named and named.file in sources:
            before.append(sources.index(named.file))
        cut = max(before, default=0) + 1
        return sources[:cut], sources[cut:]

    def sources_with(self, fragment: Path | None) -> list[str]:
        """The files that HTCondor would read with `fragment` in the place of the installed one."""
        before, after = self.around_fragment()
        return [*before, *([str(fragment)] if fragment else []), *after]


def same_file(one: str | Path, other: str | Path) -> bool:
    """Also where one has a link, a Windows short name or other letter case in it, or does not exist."""
    return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))


def find_host(tools: Tools) -> LocalHost:
    root = root_config()
    put_tools_on_path(tools)
    if tools.find("condor_config_val"):
        reader: ConfigReader = ConfigValReader(tools, root)
    elif root is None or root.is_file():
        reader = FileReader(root)
    else:
        raise Problem(
            f"HTCondor's configuration should be {root}, by CONDOR_CONFIG, but there is no such file"
        )
    basics = {name: setting.value or "" for name, setting in reader.basics.items()}
    folders = split_paths(basics.get("LOCAL_CONFIG_DIR", ""))
    if not folders and (reader.exact or root):
        raise Problem(
            "LOCAL_CONFIG_DIR is not set, so HTCondor reads no folder of fragments. "
            f"Set it in {root or 'the main configuration file'}, or write the fragment with --output"
        )
    daemons = split_list(basics.get("DAEMON_LIST"))
    return LocalHost(
        reader,
        tuple(Path(folder).absolute() for folder in folders or [USUAL_FOLDER[THIS_PLATFORM]]),
        tuple(role for role in Role if role.daemon in daemons) if "DAEMON_LIST" in basics else None,
        parse_release(basics.get("CONDOR_VERSION")),
    )
