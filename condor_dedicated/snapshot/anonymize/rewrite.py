"""Gives a snapshot other users, hosts, addresses and paths, and the same diagnosis."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache

from condor_dedicated.classads.ad import Ad, quote, unquote
from condor_dedicated.condor.config import Setting
from condor_dedicated.programs import notes
from condor_dedicated.snapshot.ad_types import KINDS, STORED
from condor_dedicated.snapshot.anonymize.aliases import Aliases
from condor_dedicated.snapshot.anonymize.identities import Identities
from condor_dedicated.snapshot.anonymize.paths import FILE_ATTRIBUTES, PathAliases, file_lists
from condor_dedicated.snapshot.model import ConfigFile, Gap, HostConfig, Snapshot

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_ATTRIBUTE = r"(?:(?:my|target)\.)?(?P<attribute>\w+)"
_REGEXP = rf"\bregexp\(\s*(?P<pattern>{_STRING})\s*,\s*{_ATTRIBUTE}\s*(?:,\s*(?P<options>{_STRING})\s*)?\)"
_COMPARED = rf"\b(?:(?:my|target)\.)?(?:{'|'.join(FILE_ATTRIBUTES)})\s*(?:[=!]=|=[?!]=)\s*"
_PART = re.compile(
    rf"(?P<regexp>{_REGEXP})|(?P<compared>{_COMPARED})(?P<file>{_STRING})|(?P<string>{_STRING})"
    r"|\b\w+\(|(?P<code>[\w.-]+)",
    re.IGNORECASE,
)
# These take a name apart, so another name gives another result.
_DISSECTION = re.compile(r"\b(?:substr|size|replace\w*|regexp\w+|strcmp|stricmp)\(([^()]*)", re.IGNORECASE)
_LONGEST_PATTERN = 20_000  # what HTCondor's regular expressions can hold, with room to spare
_VERBATIM = ("condorversion", "condorplatform", *map(str.lower, notes.WORDS))


def anonymized(snapshot: Snapshot) -> Snapshot:
    return _Renaming(snapshot).result()


class _Renaming:
    """One pass that replaces the names in a snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        identities = Identities(snapshot)
        self._names = cache(Aliases(identities.roles).rename)
        self._paths = PathAliases(
            identities.common,
            map(self._names, sorted(file_lists((*(snapshot.jobs or ()), *(snapshot.history or ()))))),
        )
        self._rename = cache(lambda text: self._paths.in_text(self._names(text)))
        self._expression = cache(self._renamed_expression)
        self._values = cache(self._values_of)
        self._faithful = True

    def result(self) -> Snapshot:
        old, rename = self._snapshot, self._rename
        ads = {kind: tuple(map(self._ad, ads)) for kind in STORED if (ads := getattr(old, kind))}
        new = replace(
            old,
            schedd=old.schedd and rename(old.schedd),
            configs=tuple(map(self._config, old.configs)),
            log=old.log and tuple(replace(line, message=rename(line.message)) for line in old.log),
            job_errors=tuple(replace(line, message=rename(line.message)) for line in old.job_errors),
            collector_log=tuple(replace(line, message=rename(line.message)) for line in old.collector_log),
            silent=tuple(replace(it, host=rename(it.host)) for it in old.silent),
            gaps=tuple(
                Gap(it.what if it.what in KINDS else rename(it.what), rename(it.why)) for it in old.gaps
            ),
            **ads,  # type: ignore[arg-type]
        )
        if self._faithful:
            return new
        why = "an expression takes a name apart, so it may match otherwise now that names are replaced"
        return replace(new, gaps=(*new.gaps, Gap("slots", why)), partial=new.partial | {"slots"})

    def _ad(self, ad: Ad) -> Ad:
        return Ad.adopt({name: self._attribute(name, source) for name, source in ad.items()})

    def _attribute(self, name: str, source: str) -> str:
        if name in FILE_ATTRIBUTES and (text := unquote(source)):
            return quote(self._value(name, text))
        return source if name in _VERBATIM else self._expression(source)

    def _value(self, attribute: str, text: str) -> str:
        return self._paths.in_path(self._names(text)) if attribute in FILE_ATTRIBUTES else self._rename(text)

    def _config(self, config: HostConfig) -> HostConfig:
        return replace(
            config,
            host=self._rename(config.host),
            settings={self._limit(name): self._setting(it) for name, it in config.settings.items()},
            files=tuple(map(self._file, config.files)),
            error=config.error and self._rename(config.error),
        )

    def _limit(self, name: str) -> str:
        """A concurrency limit may be named after a user."""
        return self._rename(name) if "LIMIT" in name.upper() else name

    def _file(self, file: ConfigFile) -> ConfigFile:
        lines = tuple(map(self._setting, file.scheduler_lines))
        return replace(file, path=self._rename(file.path), scheduler_lines=lines)

    def _setting(self, setting: Setting) -> Setting:
        return replace(
            setting,
            name=self._limit(setting.name),
            value=setting.value and self._written(setting.value),
            raw=self._written(setting.raw),
            file=setting.file and self._rename(setting.file),
        )

    def _written(self, value: str) -> str:
        """In a configuration a backslash escapes nothing, as in an old ClassAd."""
        if "regexp(" in value.lower():
            return self._expression(value.replace("\\", "\\\\")).replace("\\\\", "\\")
        return self._rename(value)

    def _renamed_expression(self, source: str) -> str:
        for arguments in _DISSECTION.findall(source):
            if any(self._values(name.lower()) for name in re.findall(r"\w+", arguments)):
                self._faithful = False
        return _PART.sub(self._part, source)

    def _part(self, part: re.Match[str]) -> str:
        if part["regexp"]:
            pattern = self._pattern(part["pattern"], part["attribute"], part["options"] or "")
            return part[0].replace(part["pattern"], pattern, 1)
        if part["compared"]:  # a file's name without a folder or suffix shows only in this way
            return part["compared"] + self._attribute("cmd", part["file"])
        if part["string"]:
            return self._string(part[0])
        return self._rename(part[0]) if part["code"] else part[0]

    def _string(self, literal: str) -> str:
        text = unquote(literal) or ""
        return literal if self._rename(text) == text else quote(self._rename(text))

    def _pattern(self, literal: str, attribute: str, options: str) -> str:
        """A pattern over names becomes the list of the aliases of those that it matched."""
        values = self._values(attribute.lower())
        if not values:
            return self._string(literal)
        try:
            pattern = re.compile(unquote(literal) or "", re.IGNORECASE if "i" in options.lower() else 0)
        except (re.error, RecursionError, OverflowError):
            self._faithful = False
            return '"^$"'
        matched = "|".join(
            re.escape(self._value(attribute.lower(), it)) for it in values if pattern.search(it)
        )
        if len(matched) > _LONGEST_PATTERN:
            self._faithful = False
            return '"."'
        return quote(f"^({matched})$")

    def _values_of(self, attribute: str) -> list[str]:
        """The texts that an attribute has in any ad, if any of them gets renamed."""
        ads = (ad for kind in ("slots", "jobs") for ad in getattr(self._snapshot, kind) or ())
        values = sorted({value for ad in ads if (value := ad.string(attribute))})
        return values if any(self._value(attribute, value) != value for value in values) else []
