"""Reads the site's policy as the fragment will find it: on this host, or from copies of another's files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.logic import is_loose
from condor_dedicated.condor.config import Setting, split_list
from condor_dedicated.condor.config.readers import ConfigReader, FileReader
from condor_dedicated.condor.config.syntax import DEEPEST, MACRO, Macros, assignment, statements
from condor_dedicated.configure.host import LocalHost
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem
from condor_dedicated.util.text import listing

# What the fragment may assign anew. A macro that names one of these comes to mean the fragment's value.
POLICY = ("START", "PREEMPT", "WANT_HOLD", "IS_OWNER", "WANT_SUSPEND", "SUSPEND", "RANK", "CLAIM_WORKLIFE")

_SLOT_TYPES = [(f"NUM_SLOTS_TYPE_{n}", f"SLOT_TYPE_{n}_PARTITIONABLE") for n in range(1, 10)]
_LISTS, _CRON = ("STARTD_ATTRS", "STARTD_EXPRS"), "STARTD_CRON_JOBLIST"
_FUNCTION = re.compile(r"\$\w+\([^()]*\)")  # such as $INT(X), whose value reads no attribute
_FOR_HTCONDOR = re.compile(r"(if|include|use\s+(policy|feature))\b(?!\s*=)", re.IGNORECASE)
_DUMP = "Give the output of condor_config_val -dump, from such a host before init has run there"
_LARGEST_FILE = 4 << 20


class SiteConfig:
    """One host's configuration without the fragment. `earlier` has those of `sources` that come before it."""

    def __init__(self, reader: ConfigReader, earlier: Sequence[str], sources: Sequence[str]) -> None:
        self._reader, self._earlier, self._sources = reader, earlier, sources
        self._macros: dict[str, Setting | None] = {}
        self.policy = reader.values(POLICY, "STARTD", earlier)
        self._load([*POLICY, *_LISTS, _CRON, *(name for pair in _SLOT_TYPES for name in pair)])  # in one call

    @classmethod
    def of_host(cls, host: LocalHost) -> SiteConfig:
        return cls(host.reader, host.around_fragment()[0], host.sources_with(None))

    @classmethod
    def of_copies(cls, files: Sequence[str]) -> SiteConfig:
        """Read copies of another host's files. Raises Problem if they leave START in doubt."""
        for file in files:
            _require_plain(file)
        reader = FileReader(None)
        places = reader.places(".*", files)
        if "START" not in places:
            raise Problem(f"START is not set in {listing(files)}. {_DUMP}")
        if "DEDICATED_JOB" in places:
            raise Problem(f"{places['DEDICATED_JOB']} is of init's own policy, which hides the site's START")
        settings = reader.values(list(places), "STARTD", files)
        if Macros(settings, complete=False).expand("$(START)") is None:
            raise Problem(f"START ({places['START']}) is empty, or needs a macro that is not set. {_DUMP}")
        return cls(reader, files, files)

    def raw(self, name: str) -> str:
        """One of POLICY, with its macros unexpanded. Empty if it is not set."""
        return self.policy[name].raw if name in self.policy else ""

    def set_later(self, name: str) -> Setting | None:
        """One of POLICY, if a file after the fragment sets it."""
        last, earlier = self._macros[name], self.policy.get(name)
        return last if last and last.file and not (earlier and earlier.place == last.place) else None

    @cached_property
    def slot(self) -> Ad:
        """The attributes that the files put into the slot ads."""
        listed = split_list(" ".join(self._values(_LISTS)))
        names = [name for name in listed if re.fullmatch(r"\w+", name)]
        return Ad({name: value or "undefined" for name, value in zip(names, self._values(names))})

    @property
    def has_cron(self) -> bool:
        return any(self._values([_CRON]))

    @property
    def partitionable(self) -> bool | None:
        """Whether any slot is. None where the files leave the layout to HTCondor."""
        types = [self._values(pair) for pair in _SLOT_TYPES]
        kinds = [kind.lower() for number, kind in types if number not in ("", "0")]
        return any(kind not in ("", "false") for kind in kinds) if kinds else None

    def expanded(self, raw: str) -> str:
        values = iter(self._values([macro["name"] for macro in MACRO.finditer(raw)]))
        return _FUNCTION.sub("0", MACRO.sub(lambda macro: next(values) or macro["default"] or "", raw))

    def opened(self, raw: str, wanted: Callable[[str], bool], depth: int = 0) -> str:
        """`raw` with the definitions of the macros whose values are `wanted`, or would regroup it.

        The others stay macros, so that a switch of the site's keeps working.
        """
        self._load(macro["name"] for macro in MACRO.finditer(raw))

        def definition(macro: re.Match[str]) -> str:
            name = macro["name"].upper()
            setting = self._macros[name]
            if macro["env"] or name in POLICY or depth > DEEPEST or not (setting and setting.value):
                return macro[0]
            if wanted(setting.value) or is_loose(setting.value):
                return self.opened(setting.raw, wanted, depth + 1)
            return macro[0]

        return MACRO.sub(definition, raw)

    def start_lines(self) -> Iterator[Setting]:
        """The lines of the earlier files that add to START."""
        if (last := self.policy.get("START")) is None:
            return
        for file in self._earlier:
            with suppress(OSError):
                for number, line in statements(Path(file).read_text("utf-8", "replace").splitlines()):
                    found = assignment(line, file, number)
                    if found and found.name.upper() in ("START", "STARTD.START"):
                        parts = _around_start(found.raw)
                        if all(part in last.raw for part in parts):  # not replaced since
                            yield Setting(found.name, None, "True".join(parts), file, number)

    def _load(self, names: Iterable[str]) -> None:
        if unread := sorted({name.upper() for name in names} - set(self._macros)):
            found = self._reader.values(unread, "STARTD", self._sources)
            self._macros.update({name: found.get(name) for name in unread})

    def _values(self, names: Sequence[str]) -> list[str]:
        self._load(names)
        return [(one.value or "") if (one := self._macros[name.upper()]) else "" for name in names]


def _around_start(raw: str) -> list[str]:
    """The text before, between and after its $(START)s."""
    return MACRO.sub(lambda macro: "\0" if macro["name"].upper() == "START" else macro[0], raw).split("\0")


def _require_plain(file: str) -> None:
    if not os.path.isfile(file) or os.path.getsize(file) > _LARGEST_FILE:
        raise Problem(f"cannot read START from {file}: it is not a regular file of up to 4 MiB")
    with as_problem(f"cannot read START from {file}"):
        lines = Path(file).read_text("utf-8", "replace").splitlines()
    for number, line in statements(lines):
        if _FOR_HTCONDOR.match(line):
            raise Problem(f"only HTCondor can tell what {file}, line {number}, does to START. {_DUMP}")
