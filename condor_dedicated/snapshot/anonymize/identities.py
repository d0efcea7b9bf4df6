"""Finds the words in a snapshot that name a host, a domain or a user."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from condor_dedicated.classads.ad import Ad, unquote
from condor_dedicated.classads.tokens import KEYWORDS
from condor_dedicated.snapshot.ad_types import STORED
from condor_dedicated.snapshot.attributes import BASIC
from condor_dedicated.snapshot.model import Snapshot

# Words that the diagnosis looks for, in logs, paths and settings. A host called `condor` or `master` keeps
# that part of its name, which tells nothing about it.
_VOCABULARY = """
    my target self parent full host name hostname localhost localdomain local example
    condor htcondor master collector negotiator schedd startd scheduler starter shared port daemon
    root nobody slot owner unclaimed matched claimed preempting drained idle busy retiring vacating killing
    linux windows osx macos intel yes no if needed on exit wait for all limit concurrency default
    etc usr bin sbin lib lib64 libexec opt var dev null tmp home users share log config conf d c
    sh py pl exe dll cmd bat ps1 bak old orig txt rpmnew rpmsave dpkg dist
    mpi mpirun mpiexec hydra orterun prterun openmpi mpich lam openmpiscript mp1script mp2script lamscript
    found potential resources resource in seconds skipping job because it requests more nodes than exist the
    pool claim id not new dynamic match rec ignoring this has been unused request was accepted can t find
    adding submitter address failed to send of group groups a an is line error file no such or
    directory errno none accounting collector
"""
_HOST_ATTRIBUTES = """
    machine clientmachine remotehost remotehosts allremotehosts lastremotehost utsnamenodename
    name scheddname remotescheddname dedicatedscheduler scheduler localcredd
    collectorhost collector_host_string
"""
_DOMAIN_ATTRIBUTES = "uiddomain filesystemdomain ntdomain"
_USER_ATTRIBUTES = "owner user osuser remoteuser remoteowner acctgroupuser acctgroup accountinggroup"
_ROLES = {
    **dict.fromkeys(f"{_HOST_ATTRIBUTES} condor_host credd_host".split(), "host"),
    **dict.fromkeys(_DOMAIN_ATTRIBUTES.split(), "domain"),
    **dict.fromkeys(f"{_USER_ATTRIBUTES} schedd_name".split(), "user"),
    **dict.fromkeys(("slot1_user", "slot2_user", "slot1_1_user", "slot1_2_user"), "user"),
}

_DOTTED = r"(?<![\w.-])[\w-]+(?:\.[\w-]+)*"
_SUBJECT = rf"(?:(?:my|target)\.)?({'|'.join(_ROLES)})\b"
_EQUALS = r"\s*(?:[=!]=|=[?!]=|is|isnt|,)\s*"
_COMPARED = re.compile(rf'\b{_SUBJECT}{_EQUALS}(\{{[^{{}}]*\}}|"[^"]*")', re.IGNORECASE)
_COMPARED_BACKWARDS = re.compile(rf'"([^"\s]*)"{_EQUALS}{_SUBJECT}', re.IGNORECASE)
_PLACES = (
    ("user", re.compile(rf"({_DOTTED})@")),
    ("user", re.compile(r"[/\\](?:home\w*|users)[/\\]+([\w.-]+)", re.IGNORECASE)),
    ("host", re.compile(r"(?:@|://|\balias=)([\w.-]+)")),
)
_NAMES = re.compile(_DOTTED)
_ENDINGS = {"edu", "org", "com", "gov", "net", "mil", "internal"}
_PRECEDENCE = ("host", "user", "domain")
_SLOT = re.compile(r"slot[\d_]*|dedicated.*|\d{0,3}")


class Identities:
    """The names in a snapshot. `roles` maps each word, in lower case, to "host", "domain" or "user"."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.roles: dict[str, str] = {}
        self._endings = set(_ENDINGS)
        self.common = {*_VOCABULARY.split(), *KEYWORDS, *" ".join(snapshot.asked or BASIC).lower().split()}
        ads: list[Ad] = [ad for kind in STORED for ad in getattr(snapshot, kind) or ()]
        pairs = {pair for ad in ads for pair in ad.items()}
        self.common |= {name for name, _ in pairs}
        for name, source in pairs:
            if name in ("machineresources", "opsys", "arch"):
                self.common.update(re.findall(r"\w+", source.lower()))
        for name, source in sorted(pair for pair in pairs if pair[0] in _ROLES or pair[0] == "globaljobid"):
            self._note(_ROLES.get(name, "host"), (unquote(source) or source).partition("#")[0])
        self._note("host", snapshot.schedd or "")
        texts = {source for _, source in pairs} | set(self._other_texts(snapshot))
        for text in sorted(texts):
            self._search(text)
        for name in chain.from_iterable(map(_NAMES.findall, sorted(texts))):
            if "." in name and name.rpartition(".")[2].lower() in self._endings:
                self._note("host", name)

    def _other_texts(self, snapshot: Snapshot) -> Iterator[str]:
        for config in snapshot.configs:
            self._note("host", config.host)
            lines = [line for file in config.files for line in file.scheduler_lines]
            for setting in (*config.settings.values(), *lines):
                if role := _ROLES.get(setting.name.rpartition(".")[2].lower()):
                    self._note(role, setting.value or "")
                yield from (setting.raw, setting.value or "", setting.file or "")
            yield from (config.error or "", *(file.path for file in config.files))
        yield from (
            line.message for line in (*(snapshot.log or ()), *snapshot.job_errors, *snapshot.collector_log)
        )
        yield from (f"{gap.what} {gap.why}" for gap in snapshot.gaps)

    def _search(self, text: str) -> None:
        for role, place in _PLACES:
            for name in place.findall(text):
                self._note(role, name)
        if '"' in text:
            backwards = [pair[::-1] for pair in _COMPARED_BACKWARDS.findall(text)]
            for attribute, names in (*_COMPARED.findall(text), *backwards):
                self._note(_ROLES[attribute.lower()], names)

    def _note(self, role: str, text: str) -> None:
        """`text` is a list of names. In `a@b.c`, whatever the role, `a` is a user and `b.c` a host."""
        text = text.lower()
        for found in _NAMES.finditer(text):
            labels = found[0].split(".")
            if text.startswith("@", found.end()) or (role == "user" and text[: found.start()][-1:] != "@"):
                self._add("user", labels)
            elif not labels[-1].isdigit():
                self._add("domain" if role == "domain" else "host", labels[:1])
                self._add("domain", labels[1:])
                self._endings.update(set(labels[1:][-1:]) - self.common)

    def _add(self, role: str, words: Iterable[str]) -> None:
        for word in words:
            common = word in self.common or {*word.split("_")} <= self.common
            if not common and not _SLOT.fullmatch(word):
                self.roles[word] = min(role, self.roles.get(word, role), key=_PRECEDENCE.index)
