"""Closes hosts to new jobs, and opens them again. Unlike condor_drain, it ends no job.

The reason goes into the startd's ads, where the fragment's START reads it at once. A reconfig then has the
fragment's cron job write it to disk, and publish what it reads back. That copy is the proof.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.syntax import references
from condor_dedicated.condor import admin
from condor_dedicated.condor.config.fragment import DRAIN, SAVED_DRAIN
from condor_dedicated.condor.names import same_host, schedd_of, startd_of
from condor_dedicated.condor.queries import advertised
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import host_ranges, listing

LONGEST_REASON = 200
_ATTRIBUTES = ("Name", "Machine", "Start", "DedicatedScheduler", "Offline", DRAIN, SAVED_DRAIN)
_PAUSE = 0.25
_AGAIN = 8  # seconds. On a busy host, one reconfig does not always bring the confirmation


class Drain:
    """One change to some hosts: they are drained for a `reason`, or with None opened again."""

    def __init__(self, tools: Tools, names: Sequence[str], reason: str | None) -> None:
        """Raises Problem, having changed nothing, unless every name is a host that can be drained."""
        self._tools, self._reason = tools, reason
        slots = self._first_slots()
        by_label: dict[str, set[str]] = {}
        for host in map(_host, slots):
            by_label.setdefault(host.partition(".")[0], set()).add(host)
        hosts = {_host_named(name, by_label.get(name.lower().partition(".")[0], set())) for name in names}
        self._startds = [slot for slot in slots if _host(slot) in hosts]
        if unprepared := [_host(slot) for slot in self._startds if not _heeds_drain(slot)]:
            raise Problem(
                f"START on {host_ranges(unprepared)} would not heed it. Run condor-dedicated init --amend "
                "--reconfig there, which ends no job, and mend what it says overrides its file"
            )
        self.hosts = sorted(hosts)
        self.failures: dict[str, str] = {}  # by host

    def apply(self) -> None:
        """Returns once the collector shows the change, or `failures` says why it does not."""
        self._send_all(self._startds)
        awaited, sent = {slot["Name"] for slot in self._startds}, time.monotonic()
        deadline = sent + self._tools.timeout
        while late := [s for s in self._startds if s["Name"] in awaited and _host(s) not in self.failures]:
            if time.monotonic() > deadline:
                self.failures.update(dict.fromkeys(map(_host, late), self._unsaved))
                break
            if time.monotonic() > sent + _AGAIN:
                self._send_all(late)
                sent = time.monotonic()
            time.sleep(_PAUSE)
            with suppress(ToolError):
                awaited -= {s["Name"] for s in self._first_slots() if s.string(SAVED_DRAIN) == self._reason}
        if self._reason is None:
            for scheduler in {slot.string("DedicatedScheduler") for slot in self._startds}:
                with suppress(ToolError):  # the hosts are open all the same
                    admin.reschedule(self._tools, schedd_of(scheduler or ""))

    def running_jobs(self) -> Iterator[tuple[str, str]]:
        """Each job that is still at work on the hosts: its host, and its number and owner."""
        busy = 'State == "Claimed" && Activity != "Idle"'
        for slot in advertised(self._tools, "slots", ("Machine", "JobId", "RemoteOwner"), None, busy).ads:
            if _host(slot) in self.hosts:
                cluster = (slot.string("JobId") or "").partition(".")[0]
                yield _host(slot), f"{cluster} of {(slot.string('RemoteOwner') or '').partition('@')[0]}"

    @property
    def _unsaved(self) -> str:
        now, later = ("open", "be drained") if self._reason is None else ("closed", "open")
        return (
            f"it is {now} now, but has not confirmed that on disk, so it may {later} again at a restart. "
            "See that its SPOOL has room, and run this again"
        )

    def _first_slots(self) -> list[Ad]:
        slots = advertised(self._tools, "first slots", _ATTRIBUTES).ads
        return [slot for slot in slots if not slot.boolean("Offline")]

    def _send_all(self, slots: Sequence[Ad]) -> None:
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self._send, slots))

    def _send(self, slot: Ad) -> None:
        startd = startd_of(slot.string("Name") or "")
        try:
            admin.update_machine_ad(self._tools, startd, {DRAIN: _as_in_a_file(self._reason)})
            admin.reconfig_startd(self._tools, startd)
        except ToolError as error:
            self.failures[_host(slot)] = f"{error}. Is it up, and are you its ADMINISTRATOR?"


def _host(slot: Ad) -> str:
    return (slot.string("Machine") or "").lower()


def _host_named(name: str, hosts: set[str]) -> str:
    meant = [name.lower()] if name.lower() in hosts else sorted(it for it in hosts if same_host(name, it))
    if not meant:
        raise Problem(f"the collector has no slot of {name}. A host must be up to be drained or opened")
    if len(meant) > 1:
        raise Problem(f"{name} could be {listing(meant)}: give its full name")
    return meant[0]


def _heeds_drain(slot: Ad) -> bool:
    """While condor_drain is at work the ad has lost its START, so then the attribute has to do."""
    start = slot.get("Start", "false")
    return DRAIN in slot and (DRAIN.lower() in references(start) or start.lower() == "false")


def _as_in_a_file(reason: str | None) -> str:
    """In a file of `Name = value` lines, a backslash escapes nothing but a quote."""
    return "undefined" if reason is None else '"' + reason.replace('"', '\\"') + '"'
