"""Reads this host's configuration, as it is or as it would be with other files in it."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from condor_dedicated.condor.config import ConfigBroken, Setting, on_disk
from condor_dedicated.condor.config.fragment import FILE_NAME
from condor_dedicated.condor.tools import Tools

EXCLUSION = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
_PLACED = re.compile(r"^([\w.]+) @?=.*?^ # at: ([^\n]*?)(?:, use [^\n]*)?$", re.MULTILINE | re.DOTALL)
# HTCondor learns these from the root file's own path, or only after it has read that file.
_KNOWN_AFTER_ROOT = ("CONFIG_ROOT", "HOSTNAME", "FULL_HOSTNAME")


class Reader(Protocol):
    """`sources`, where given, are read in place of the host's own files."""

    @property
    def exact(self) -> bool:
        """Whether HTCondor itself does the reading."""

    @property
    def basics(self) -> Mapping[str, Setting]:
        """At least LOCAL_CONFIG_DIR, DAEMON_LIST and CONDOR_VERSION, where they are known."""

    def sources(self) -> list[str]:
        """The host's files in the order of reading, from the root file on."""

    def values(
        self, names: Sequence[str], daemon: str, sources: Sequence[str] | None = None
    ) -> Mapping[str, Setting]:
        """The settings that have a value, by name in upper case."""

    def places(self, pattern: str, sources: Sequence[str] | None = None) -> Mapping[str, str]:
        """Where each name that matches was last set, even to nothing. Names are in upper case."""


class ToolReader:
    """Reads through condor_config_val. `root` serves only to get past a fragment that HTCondor chokes on."""

    exact = True

    def __init__(self, tools: Tools, root: Path | None) -> None:
        self._tools = tools
        try:
            self._survey(None)
        except ConfigBroken as error:
            if root is None or FILE_NAME not in str(error):
                raise
            with _root_file(
                f"CONFIG_ROOT = {root.parent}",
                f"include : {root}",
                f"{EXCLUSION} = $({EXCLUSION})|^{FILE_NAME}$",
            ) as env:
                self._survey(env)
            self._sources[0] = str(root)
            del self.basics[EXCLUSION]

    def _survey(self, env: Mapping[str, str] | None) -> None:
        names = [*_KNOWN_AFTER_ROOT, "LOCAL_CONFIG_DIR", "DAEMON_LIST", "CONDOR_VERSION", EXCLUSION]
        self.basics = on_disk(self._tools, names, "MASTER", env)
        listed = self._tools.run("condor_config_val", "-config", env=env)
        self._sources = [line.strip() for line in listed.splitlines() if line.startswith("\t")]

    def sources(self) -> list[str]:
        # The list also names optional files that do not exist.
        return [source for source in self._sources if source.endswith("|") or Path(source).is_file()]

    def values(
        self, names: Sequence[str], daemon: str, sources: Sequence[str] | None = None
    ) -> Mapping[str, Setting]:
        with self._reading(sources) as env:
            return on_disk(self._tools, names, daemon, env)

    def places(self, pattern: str, sources: Sequence[str] | None = None) -> Mapping[str, str]:
        with self._reading(sources) as env:
            dump = self._tools.run("condor_config_val", "-dump", "-verbose", f"^({pattern})$", env=env)
        return {name.upper(): place for name, place in _PLACED.findall(dump) if place != "<Default>"}

    @contextmanager
    def _reading(self, sources: Sequence[str] | None) -> Iterator[Mapping[str, str] | None]:
        if sources is None:
            yield None
            return
        with _root_file(
            *(f"{name} = {self.basics[name].value}" for name in _KNOWN_AFTER_ROOT if name in self.basics),
            *(f"include : {source}" for source in sources),
            "LOCAL_CONFIG_DIR =",
            "LOCAL_CONFIG_FILE =",
        ) as env:
            yield env


@contextmanager
def scratch_file(name: str, content: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="condor-dedicated-") as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        yield path


@contextmanager
def _root_file(*lines: str) -> Iterator[Mapping[str, str]]:
    with scratch_file("condor_config", "".join(f"{line}\n" for line in lines).encode()) as path:
        yield {"CONDOR_CONFIG": str(path)}
