"""Builds a snapshot from files: a saved snapshot, or the output of HTCondor's tools."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.snapshot import ad_types, schedlog
from condor_dedicated.snapshot.model import Gap, HostConfig, LogLine, Snapshot
from condor_dedicated.snapshot.saved import mail, selection, snapshot_file
from condor_dedicated.snapshot.saved.long_ads import ParsedAd, read_blocks
from condor_dedicated.snapshot.saved.sources import STDIN, InputFile, sources
from condor_dedicated.snapshot.saved.summary import bare_name, host_in_name, parse_summary
from condor_dedicated.snapshot.saved.transcript import Summary, Transcript, read_transcript
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import listing

USABLE = (
    "a file from `condor-dedicated snapshot`, output of condor_status or condor_q with -long, -json or -xml, "
    "SchedLog, or output of `condor_config_val -summary`"
)
_MOST_FAULTS = 5  # reported for one file
_ATTACH = "Ask for it as an attachment, or leave it out"


def read_snapshot(paths: Sequence[str]) -> Snapshot:
    """`paths` are files, folders, or `-` for standard input."""
    evidence = _Contents()
    saved: dict[str, Snapshot] = {}
    for source in sources(paths):
        if isinstance(source, Gap):
            evidence.gaps.append(source)
        elif snapshot_file.is_stored(text := _repaired(source)):
            if (another := snapshot_file.from_text(text, source.name)) not in saved.values():
                if saved:
                    raise Problem(f"{listing([*saved, source.name])} are two snapshots: name one with --from")
                saved[source.name] = another
        else:
            evidence.add(source, text)
    snapshot = evidence.snapshot()
    if saved:
        return _supplemented(saved.popitem()[1], snapshot)
    if not (snapshot.configs or snapshot.log or any(getattr(snapshot, kind) for kind in ad_types.KINDS)):
        reasons = "".join(f"\n  {gap.what}: {gap.why}" for gap in snapshot.gaps[:_MOST_FAULTS])
        names = listing(STDIN if path == "-" else path for path in paths)
        raise Problem(f"nothing to diagnose in {names}. Give {USABLE}.{reasons}")
    return snapshot


def _repaired(source: InputFile) -> str:
    text = mail.straightened(source.text)
    text = mail.unlinked(text) if mail.has_links(text) else text
    try:
        return mail.unwrapped(text)
    except mail.WrappedLine as line:
        raise Problem(
            f"line {line} of {source.name} was wrapped, as a mail program does. {_ATTACH}"
        ) from None


def _supplemented(saved: Snapshot, more: Snapshot) -> Snapshot:
    """Other files fill in what a saved snapshot lacks. Ads of one kind from two moments are never mixed."""
    given = {name: value for name in (*ad_types.KINDS, "log") if (value := getattr(more, name)) is not None}
    filled = {name: value for name, value in given.items() if getattr(saved, name) is None}
    known = {(config.host, config.origin) for config in saved.configs}
    ignored = [name for name in given if name not in filled]
    return replace(
        saved,
        configs=(*saved.configs, *(it for it in more.configs if (it.host, it.origin) not in known)),
        gaps=(
            *(gap for gap in saved.gaps if gap.what not in filled),
            *more.gaps,
            *(Gap(f"{name} in the other files", "skipped: the snapshot has its own") for name in ignored),
        ),
        partial=saved.partial | more.partial.intersection(filled),
        **filled,
    )


class _SavedSummary(NamedTuple):
    """A configuration summary, and the file that it came in."""

    file: str
    alone: bool  # nothing else is in that file
    repaired: Summary
    as_sent: Summary  # its curly quotes and links may be the very fault


class _Contents:
    """The ads, summaries and logs in the files read so far."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self._ads: dict[str, dict[object, Ad]] = {}
        self._empty: dict[str, str] = {}  # a kind that was asked for in vain, and the file that shows it
        self._partial: set[str] = set()
        self._summaries: list[_SavedSummary] = []
        self._curled = self._linked = False  # some ads show that a mail program did so
        self._logs: list[list[LogLine]] = []

    def add(self, source: InputFile, repaired: str) -> None:
        name = source.name
        if source.text.lstrip("\0")[:4096].count("\0") > 8:  # a log may have a hole, and a stray NUL
            self.gaps.append(Gap(name, "skipped: not text; unpack it if it is an archive"))
            return
        transcript = read_transcript(repaired)
        found_ads = self._add_ads(name, transcript)
        alone = not found_ads and len(transcript.summaries) == 1
        sent = transcript.summaries
        if repaired != source.text:
            self._curled |= mail.is_curled(source.text)
            self._linked |= found_ads and mail.has_links(source.text)
            sent = read_transcript(source.text).summaries if sent else sent
        for pair in zip(transcript.summaries, chain(sent, transcript.summaries[len(sent) :])):
            self._summaries.append(_SavedSummary(name, alone, *pair))
        self.gaps += [Gap(name, f"it is cut short at line {it.cut}") for it in transcript.summaries if it.cut]
        self._logs += [transcript.log] if transcript.log else []
        self._empty.update(dict.fromkeys(transcript.silent, name))
        for kind, command in transcript.selected.items():
            self._partial.add(kind)
            self.gaps.append(Gap(name, f"`{command}` shows only part of the {kind}: send them whole"))
        if found_ads or transcript.summaries or transcript.log or transcript.silent:
            return
        if transcript.blank and (named := _kind_of_empty(name)):
            self._empty[named] = name
        elif transcript.blank:
            self.gaps.append(Gap(name, "skipped: it is empty"))
        else:
            self.gaps.append(Gap(name, "skipped: no ads, configuration summary or dedicated scheduler's log"))

    def _add_ads(self, name: str, transcript: Transcript) -> bool:
        readings = list(read_blocks(transcript.blocks))
        readings += [ParsedAd(kind, ad) for ad in transcript.ads if (kind := ad_types.kind_of(ad))]
        for kind, at in transcript.broken:
            readings.append(ParsedAd(kind, None, f"it is damaged or cut short at line {at}"))
        faults: dict[str, None] = {}
        for kind, ad, fault in readings:
            if kind == ad_types.OTHER:
                continue
            if kind and ad is not None:
                fault = self._keep(kind, ad, fault)
            if fault:
                faults[fault] = None
                self._partial.update([kind] if kind else [])
        self.gaps += [Gap(name, fault) for fault in list(faults)[:_MOST_FAULTS]]
        if len(faults) > _MOST_FAULTS:
            self.gaps.append(Gap(name, f"it is damaged in {len(faults) - _MOST_FAULTS} more places"))
        hosts = {ad.string("Machine") or "" for kind, ad, _ in readings if kind == "slots" and ad}
        if len(hosts) == 1 and (host := host_in_name(name, filter(None, hosts))):
            self._partial.add("slots")
            why = f"by its name, only {host} was asked: send all of condor_status -long"
            self.gaps.append(Gap(name, why))
        return any(reading.kind != ad_types.OTHER for reading in readings)

    def _keep(self, kind: str, ad: Ad, fault: str | None) -> str | None:
        """Keep the newest copy of each ad, and return what is wrong with this one."""
        identity = ad_types.identity(kind, ad)
        if identity is None:
            return fault or f"some {kind} lack {'ClusterId' if kind == 'jobs' else 'Name'}"
        lacking = selection.lacking_attributes(kind, ad)
        if lacking and kind == "slots" and "DedicatedScheduler" not in ad:
            return fault or lacking  # it would pass for a slot that names no scheduler
        kept = self._ads.setdefault(kind, {})
        if identity not in kept or ad_types.stamp(ad) > ad_types.stamp(kept[identity]):
            kept[identity] = ad
        return fault or lacking

    def snapshot(self) -> Snapshot:
        ads = {kind: tuple(kept.values()) for kind, kept in self._ads.items()}
        answered = any(kind in ads for kind in ad_types.COLLECTED)
        for kind, name in self._empty.items():
            if answered or kind == "jobs":
                ads.setdefault(kind, ())
            else:
                why = f"it has no {kind}, and nothing shows that the collector answered"
                self.gaps.append(Gap(name, why))
        hosts = {ad.string("Machine") for kind in ad_types.COLLECTED for ad in ads.get(kind, ())}
        slots = ads.get("slots", ())
        configs = self._configs([host for host in hosts if host], slots)
        if "slots" not in self._partial and (lacking := selection.lacking_slots(slots)):
            self._partial.add("slots")
            self.gaps.append(Gap("slots", lacking))
        # Rotated logs come in any order, and stamps of one format compare well enough as text.
        log = list(chain.from_iterable(sorted(self._logs, key=lambda lines: _order(lines[0]))))
        return Snapshot(
            taken=ad_types.latest(chain.from_iterable(ads.values())),
            configs=configs,
            log=tuple(log[-schedlog.MOST_LINES :]) or None,
            gaps=tuple(self.gaps),
            partial=frozenset(self._partial),
            **ads,  # type: ignore[arg-type]
        )

    def _configs(self, hosts: list[str], slots: Sequence[Ad]) -> tuple[HostConfig, ...]:
        configs = {}
        for name, alone, summary, as_sent in self._summaries:
            prompted = host_in_name(summary.prompt_host or "", hosts) or summary.prompt_host
            named = host_in_name(name, hosts)
            guessed = bare_name(name) if name != STDIN else None
            host = (named or prompted or guessed) if alone else (prompted or named)
            if host:
                config: HostConfig | None = parse_summary(host, summary.lines)
                if config and (sent := parse_summary(host, as_sent.lines)) != config:
                    config = self._as_on_the_host(name, config, sent, slots)
                if config:
                    configs[host] = config
            else:
                why = "skipped a configuration summary: save it in a file whose name starts with its host's"
                self.gaps.append(Gap(name, why))
        return tuple(configs.values())

    def _as_on_the_host(
        self, file: str, repaired: HostConfig, sent: HostConfig, slots: Sequence[Ad]
    ) -> HostConfig | None:
        """Curly quotes and links get into real configurations too. The host's slots tell whose they are."""
        advertised = {ad.get("DedicatedScheduler") for ad in slots if ad.string("Machine") == sent.host}
        name, sent_name = (config.value("DedicatedScheduler") for config in (repaired, sent))
        if name and name in advertised and (name != sent_name or self._curled or self._linked):
            return repaired
        curly = [it.name for it in sent.settings.values() if mail.straightened(it.raw) != it.raw]
        if self._linked and not curly:
            return repaired
        doubt = f"a mail program may have {'curled the quotes' if curly else 'added the links'}"
        if self._curled and curly:
            raise Problem(f"{doubt} in {file}, or they are so in {sent.host}'s configuration. {_ATTACH}")
        if curly and not slots and not any('"' in it.raw for it in sent.settings.values()):
            why = (
                f"skipped: {listing(curly, 3)} has curly quotes or dashes. If so in {sent.host}'s own files, "
                f"make them plain; but {doubt}. Ask for it as an attachment, with condor_status -long"
            )
            self.gaps.append(Gap(file, why))
            return None
        if not sent_name or sent_name not in advertised:
            self.gaps.append(Gap(file, f"it is read as it is, but if it came in a mail's text, {doubt}"))
        return sent


def _kind_of_empty(file_name: str) -> str | None:
    stem, suffix = os.path.splitext(file_name.lower())
    if suffix in (".err", ".sub", ".log") or stem.endswith("log") or "config" in file_name.lower():
        return None
    return ad_types.kind_named(file_name)


def _order(line: LogLine) -> tuple[str, str]:
    """By year first, as HTCondor's default stamp is month/day/year."""
    year = re.match(r"\d\d/\d\d/(\d\d)", line.stamp)
    return year[1] if year else "", line.stamp
