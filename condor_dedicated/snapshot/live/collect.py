"""Takes a snapshot of a live pool, as any user, on any host that has HTCondor's tools."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.codes import IDLE
from condor_dedicated.condor.names import PREFIX, same_host, scheduler_of
from condor_dedicated.condor.queries import QueryResult, advertised, ceilings
from condor_dedicated.condor.tools import ToolError, Tools
from condor_dedicated.programs.notes import noted, notes_on
from condor_dedicated.snapshot import schedlog
from condor_dedicated.snapshot.attributes import SLOT_CONSTRAINT, Needs
from condor_dedicated.snapshot.live import daemon_config, nodes, past
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.live.probes import Probes, needed_startds
from condor_dedicated.snapshot.live.projection import SAMPLE, SlotQuery, cut, needed, sample_of_slots
from condor_dedicated.snapshot.live.queues import Queues, fetch_queues
from condor_dedicated.snapshot.model import Gap, HostConfig, LogLine, Origin, Snapshot
from condor_dedicated.snapshot.secrets import without_secrets
from condor_dedicated.util.files import gathered
from condor_dedicated.util.text import count, listing

_DAEMONS = ("schedds", "submitters", "negotiators", "masters", "others")
_MOST_THREADS = 128
# Shares of the time limit.
_WAIT_FOR_JOBS = 0.2
_WAIT_FOR_THE_PAST = 0.3
_WAIT_FOR_PROGRAMS = 0.2
_WAIT_FOR_NODES = 0.2
_WAIT_FOR_PLANNING = 60  # seconds
_STAGGER = 0.03  # seconds between hosts while the slots are read, which a burst of processes would hold up


class LiveSnapshot:
    """The queries of one snapshot, which run side by side.

    `needs` is called once the first questions are on their way.
    """

    def __init__(self, tools: Tools, needs: Callable[[], Needs], progress: Callable[[str], None]) -> None:
        self._deadline, self._progress = Deadline(tools), progress
        self._threads = threads = ThreadPoolExecutor(_MOST_THREADS)
        self._gaps: list[Gap] = []
        self._partial: set[str] = set()
        self._sample = threads.submit(sample_of_slots, self._deadline)
        # In a large pool this is far quicker than all slots, so hosts can be asked while those are read.
        self._of_each_host = threads.submit(advertised, tools, "first slots", daemon_config.CHOICE_ATTRIBUTES)
        self._needs = needs()
        self._slot_query = threads.submit(
            lambda: SlotQuery(self._deadline, self._needs, self._sample.result())
        )
        self._answers = {
            kind: threads.submit(advertised, tools, kind, self._needs.daemons.split()) for kind in _DAEMONS
        }
        self._probes = Probes(self._deadline, threads)
        self._first_slots: Sequence[Ad] = ()

    def close(self) -> None:
        """Wait for the queries that still run."""
        self._threads.shutdown()

    def take(
        self,
        schedd: str | None,
        extra_jobs: Sequence[Ad],
        clusters: Collection[int],
        patient: bool,
        meanwhile: Callable[[], object],
    ) -> Snapshot:
        """It ends in about `tools.timeout`, with a Gap for all that did not answer by then.

        The slots will hold what `extra_jobs` refer to, and `clusters` are fetched even if serial or ended.
        `meanwhile` is called once all questions are on their way.
        Raises Problem without HTCondor, or for an unknown schedd.
        """
        self._progress("asking the collector and the schedd")
        here = daemon_config.this_host(self._deadline.tools(), self._needs)
        if patient and self._is_planning():
            self._deadline.extend(_WAIT_FOR_PLANNING)
        fetching = self._threads.submit(fetch_queues, self._deadline, schedd, here, self._ads, clusters)
        # The jobs say which attributes of the slots matter. If they are late, the rest goes on without them.
        wait([fetching], self._deadline.seconds(_WAIT_FOR_JOBS))
        early = fetching.result() if fetching.done() else None
        self._progress("reading the slots, and asking hosts for their configuration")
        early_jobs = early.jobs if early and early.jobs else ()
        reading = self._threads.submit(self._slots, [*early_jobs, *extra_jobs])
        self._ask_hosts(early, reading)
        queues = fetching.result()
        unpublished = self._threads.submit(self._unpublished_ceilings, queues, bool(extra_jobs))
        if queues.jobs is not None:
            asked = [ad for ad in self._ads("schedds") or () if ad.string("Name") in queues.schedds]
            self._probes.ask(daemon_config.daemons_of(asked, Origin.SCHEDD, self._needs.schedd.split()))
        jobs = [*(queues.jobs or ()), *extra_jobs]
        self._probes.ask(daemon_config.negotiator_daemons(self._ads("negotiators") or (), jobs, self._needs))
        log = self._log(here.schedd_log) if queues.local else None
        self._probes.ask(needed_startds(self._first_slots, jobs, log or ()))
        meanwhile()
        slots = reading.result()
        if slots and queues.jobs and not early:
            slots = self._slots(jobs)
        history = self._history(queues, slots.ads if slots else ())
        errors = past.job_errors([*jobs, *queues.ended] if queues.local else (), here.shadow_log)
        job_errors = gathered(errors, self._deadline.seconds(_WAIT_FOR_PROGRAMS))
        configs, silent, gaps = self._probes.results()
        constraints = [Ad({"constraint": it}) for config in configs if (it := config.value(SLOT_CONSTRAINT))]
        if slots and constraints:
            slots = self._slots([*jobs, *constraints])
        accounts = None if self._ads("negotiators") is None else self._others("Accounting")
        snapshot = Snapshot(
            taken=_now(queues.jobs or ()),
            schedd=queues.schedds[0] if len(queues.schedds) == 1 else None,
            slots=self._kept("slots", slots) if slots else None,
            schedds=self._recorded("schedds"),
            submitters=self._recorded("submitters"),
            negotiators=self._recorded("negotiators"),
            masters=self._recorded("masters"),
            accounting=None if accounts is None else (*accounts, *unpublished.result()),
            collectors=self._others("Collector"),
            absent=self._absent(jobs),
            jobs=self._jobs(queues, slots.formulas if slots else ()),
            history=without_secrets(history, (), self._needs)[0],
            configs=(*self._own_config(here.config), *configs),
            silent=tuple(silent),
            log=log,
            job_errors=tuple(job_errors),
            asked=self._needs,
        )
        snapshot = replace(snapshot, gaps=(*self._gaps, *gaps), partial=frozenset(self._partial))
        return self._with_nodes(snapshot, queues, here.shadow_log)

    def _with_nodes(self, snapshot: Snapshot, queues: Queues, shadow_log: str | None) -> Snapshot:
        """Adds what tells how far the nodes of running jobs are, where the ads leave that in doubt."""
        jobs, slots = snapshot.jobs or (), snapshot.slots or ()
        doubtful = nodes.doubtful_slots(jobs, slots, snapshot.taken)
        if not doubtful:
            return snapshot
        tools = self._deadline.tools(_WAIT_FOR_NODES)
        firsts = [job for job in jobs if job.integer("ClusterId") in doubtful and not job.integer("ProcId")]
        # A host that has not answered once would only cost the same wait again.
        silent = {it.host for it in snapshot.silent}
        hosts = [slot for slot in self._first_slots if slot.string("Machine") not in silent]
        fresh, hooks = nodes.refreshed(tools, list(chain(*doubtful.values())), slots, hosts)
        logged = nodes.node_events(firsts[: past.MOST_LOGS] if queues.local else (), shadow_log)
        with suppress(ToolError):
            if len(queues.schedds) == 1:
                jobs = (*jobs, *past.transferring_jobs(tools, queues.name_to_ask, jobs))
        return replace(
            snapshot,
            jobs=jobs,
            slots=snapshot.slots and tuple(fresh),
            configs=(*snapshot.configs, *hooks),
            node_events=tuple(gathered(logged, tools.timeout)),
        )

    def _others(self, kind: str) -> tuple[Ad, ...] | None:
        ads = self._ads("others")
        return None if ads is None else tuple(ad for ad in ads if ad.string("MyType") == kind)

    def _absent(self, jobs: Sequence[Ad]) -> tuple[Ad, ...] | None:
        if not (gone := self._others("Machine")):
            return gone
        try:
            ads = advertised(self._deadline.tools(), "absent", constraint="isString(DedicatedScheduler)").ads
        except ToolError as error:
            self._gaps.append(Gap("the hosts that have gone", str(error)))
            return None
        return tuple(cut(ads, needed(ads, jobs, self._needs) | {"lastheardfrom", "totalcpus"}))

    def _unpublished_ceilings(self, queues: Queues, proposed: bool) -> list[Ad]:
        """23.9 publishes no account for a submitter that has never had a slot."""
        asking = {ad.string("Name") or "" for ad in self._ads("submitters") or () if ad.integer("IdleJobs")}
        # While other jobs fill the partitionable slots, a scheduler asks for nothing.
        if proposed or any(job.integer("JobStatus") == IDLE for job in queues.jobs or ()):
            asking.update(map(scheduler_of, queues.schedds))
        known = {ad.string("Name") for ad in self._others("Accounting") or ()}
        with suppress(ToolError):
            if names := {name for name in asking if name.startswith(PREFIX) and name not in known}:
                return ceilings(self._deadline.tools(_WAIT_FOR_JOBS), names)
        return []

    def _is_planning(self) -> bool:
        """A schedd answers nobody during a pass, and on a large pool one pass follows the other."""
        wait([self._answers["submitters"]], self._deadline.seconds(_WAIT_FOR_JOBS))
        submitters = self._ads("submitters") if self._answers["submitters"].done() else None
        return any(
            (ad.string("Name") or "").startswith(PREFIX)
            and (ad.integer("LastHeardFrom") or 0) > time.time() - _WAIT_FOR_PLANNING
            for ad in submitters or ()
        )

    def _history(self, queues: Queues, slots: Sequence[Ad]) -> list[Ad]:
        """Without the serial jobs that have ended, those that passed a job are only counted too low."""
        with suppress(ToolError):
            if len(queues.schedds) == 1:
                tools, schedd = self._deadline.tools(_WAIT_FOR_THE_PAST), queues.name_to_ask
                return [*queues.ended, *past.passing_jobs(tools, schedd, queues.jobs or (), slots)]
        return queues.ended

    def _ads(self, kind: str) -> Sequence[Ad] | None:
        answer = self._answers[kind]
        return None if answer.exception() else answer.result().ads

    def _recorded(self, kind: str) -> tuple[Ad, ...] | None:
        try:
            return self._kept(kind, self._answers[kind].result())
        except ToolError as error:
            self._gaps.append(Gap(kind, str(error)))
            return None

    def _kept(self, kind: str, answer: QueryResult) -> tuple[Ad, ...]:
        if answer.unreadable:
            self._partial.add(kind)
            self._gaps.append(Gap(kind, f"{count(answer.unreadable, 'line')} could not be read"))
        return tuple(answer.ads)

    def _slots(self, jobs: Sequence[Ad]) -> QueryResult | None:
        try:
            return self._slot_query.result().enough_for(jobs)
        except ToolError as error:
            self._gaps.append(Gap("slots", str(error)))
            return None

    def _jobs(self, queues: Queues, slots: Sequence[Ad]) -> tuple[Ad, ...] | None:
        self._gaps += queues.gaps
        if queues.jobs is None:
            return None
        jobs, missed = without_secrets(queues.jobs, slots, self._needs)
        if missed:
            why = f"matchmaking here reads {listing(sorted(missed))}, which is withheld as a secret"
            self._gaps.append(Gap("jobs", why))
        if missed or queues.gaps:
            self._partial.add("jobs")
        notes = notes_on(queues.jobs, self._deadline.seconds(_WAIT_FOR_PROGRAMS), queues.local)
        if late := len(jobs) - len(notes):
            self._gaps.append(Gap(f"the programs of {count(late, 'job ad')}", "reading them took too long"))
        return noted(jobs, notes)

    def _ask_hosts(self, queues: Queues | None, reading: Future[QueryResult | None]) -> None:
        if self._sample.exception():
            return
        sample = self._sample.result().ads
        try:
            slots = self._first_slots = sample if len(sample) < SAMPLE else self._of_each_host.result().ads
        except ToolError as error:
            self._gaps.append(Gap("the hosts' configuration", str(error)))
            return
        known = [name for ad in self._ads("schedds") or () if (name := ad.string("Name"))]
        masters, schedds = self._ads("masters") or (), queues.schedds if queues else known
        for noun, (daemons, total) in (
            ("execute host", daemon_config.startds(slots, schedds, self._needs, masters)),
            ("host without slots", daemon_config.idle_masters(masters, slots, self._needs)),
        ):
            for daemon in daemons:
                self._probes.ask([daemon])
                wait([reading], _STAGGER)
            if len(daemons) < total:
                what = f"the configuration of every {noun}"
                self._gaps.append(Gap(what, f"a sample of {len(daemons)} of the {total} was asked"))

    def _own_config(self, config: HostConfig) -> list[HostConfig]:
        """With --pool, this host's files may well be about another pool."""
        hosts = (master.string("Machine") or "" for master in self._ads("masters") or ())
        member = not self._deadline.tools().pool or any(same_host(host, config.host) for host in hosts)
        if not member and not config.error:
            return []
        # HTCondor's tools pass over such a file in silence, though the daemons read it.
        if hidden := [file.path for file in config.files if file.read and not os.access(file.path, os.R_OK)]:
            self._gaps.append(Gap(f"the configuration in {listing(hidden)}", "this user may not read it"))
        return [config]

    def _log(self, path: str | None) -> tuple[LogLine, ...] | None:
        try:
            return schedlog.tail(path) if path else None
        except OSError as error:
            self._gaps.append(Gap("SchedLog", f"cannot read {path}: {error.strerror}"))
            return None


def _now(jobs: Sequence[Ad]) -> int:
    return max((job.integer("ServerTime") or 0 for job in jobs), default=0) or int(time.time())
