"""Decides which schedds a snapshot is about, and fetches their parallel jobs."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from condor_dedicated.classads.ad import Ad
from condor_dedicated.condor.names import PREFIX, matching_schedds, same_host, same_schedd, schedd_of
from condor_dedicated.condor.queries import QueryResult, parallel_jobs
from condor_dedicated.condor.tools import ToolError
from condor_dedicated.snapshot.live.daemon_config import ThisHost
from condor_dedicated.snapshot.live.deadline import Deadline
from condor_dedicated.snapshot.live.past import named_jobs
from condor_dedicated.snapshot.model import Gap
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import count, listing

MOST_SCHEDDS = 32
_LONG_PASS = 5  # seconds

Collector = Callable[[str], "Sequence[Ad] | None"]  # waits for the ads of one kind


@dataclass
class Queues:
    """The schedds that a snapshot is about, and their parallel jobs."""

    schedds: list[str] = field(default_factory=list)
    local: bool = False  # whether they are this host's own schedd, and no other
    jobs: list[Ad] | None = None
    ended: list[Ad] = field(default_factory=list)  # of the clusters that were asked for
    gaps: list[Gap] = field(default_factory=list)

    @property
    def name_to_ask(self) -> str | None:
        return None if self.local else self.schedds[0]


def fetch_queues(
    deadline: Deadline, asked: str | None, here: ThisHost, collector: Collector, clusters: Collection[int]
) -> Queues:
    """Cluster ids are a schedd's own, so `clusters` are looked for only where one schedd is meant."""
    queues = _parallel_jobs(deadline, asked, here, collector)
    missing = set(clusters) - {job.integer("ClusterId") for job in queues.jobs or ()}
    if missing and queues.jobs is not None and len(queues.schedds) == 1:
        try:
            serial, queues.ended = named_jobs(deadline.for_schedds(), queues.name_to_ask, missing)
        except ToolError as error:
            raise Problem(f"the queue has no parallel job {listing(sorted(missing))}, and {error}") from None
        queues.jobs += serial
    return queues


def _parallel_jobs(deadline: Deadline, asked: str | None, here: ThisHost, collector: Collector) -> Queues:
    """The schedd that was named, else this host's, else all. Raises Problem for a name that is unknown."""
    tools = deadline.tools()
    if not tools.pool:
        asked = asked or here.remote_schedd
        if here.schedd and not here.remote_schedd and same_schedd(asked or here.schedd, here.schedd):
            return _own_queue(deadline, here.schedd, here, collector)
    if (ads := collector("schedds")) is None:
        return Queues(gaps=[Gap("jobs", "no schedd could be found without the collector")])
    names = _names(ads)
    if asked:
        return _fetched(deadline, [_resolved(asked, ads)], here)
    if here.schedd in names:
        return _fetched(deadline, [here.schedd], here)
    if not names:
        return Queues(gaps=[Gap("jobs", "the collector knows no schedd")])
    if len(names) > MOST_SCHEDDS:
        active = {
            schedd_of(name) for name in _names(collector("submitters") or ()) if name.startswith(PREFIX)
        }
        names.sort(key=lambda name: name not in active)
    queues = _fetched(deadline, names[:MOST_SCHEDDS], here)
    if rest := names[MOST_SCHEDDS:]:
        queues.gaps.append(Gap("jobs", f"{count(len(rest), 'schedd')} not asked; choose one with --name"))
    return queues


def _own_queue(deadline: Deadline, expected: str, here: ThisHost, collector: Collector) -> Queues:
    """A running schedd's name may differ from that on disk, so its jobs and its ad have the last word."""
    queues = Queues(local=True)
    _add(queues, "", _attempt(deadline, None))
    ads = collector("schedds") or ()
    advertised = _names([ad for ad in ads if same_host(ad.string("Machine") or "", here.config.host)])
    if len(advertised) > 1:
        advertised = [name for name in advertised if same_schedd(expected, name)]
    in_jobs = [name.partition("#")[0] for job in queues.jobs or () if (name := job.string("GlobalJobId"))]
    queues.schedds = [(advertised or in_jobs[-1:] or [expected])[0]]
    return queues


def _fetched(deadline: Deadline, names: list[str], here: ThisHost) -> Queues:
    queues = Queues(names, local=names == [here.schedd])
    with ThreadPoolExecutor(len(names)) as threads:
        for name, answer in zip(names, threads.map(lambda name: _attempt(deadline, name), names)):
            _add(queues, f"{name}: ", answer)
    return queues


def _attempt(deadline: Deadline, schedd: str | None) -> QueryResult | ToolError:
    """A schedd drops a client whose authentication one long pass has interrupted. A refusal comes at once."""
    while True:
        began = time.monotonic()
        try:
            return parallel_jobs(deadline.for_schedds(), schedd)
        except ToolError as error:
            if min(time.monotonic() - began, deadline.for_schedds().timeout) < _LONG_PASS:
                return error


def _add(queues: Queues, label: str, answer: QueryResult | ToolError) -> None:
    if isinstance(answer, ToolError):
        queues.gaps.append(Gap("jobs", f"{label}{answer}"))
        return
    queues.jobs = [*(queues.jobs or ()), *answer.ads]
    if answer.unreadable:
        queues.gaps.append(Gap("jobs", f"{label}{count(answer.unreadable, 'line')} could not be read"))


def _names(ads: Sequence[Ad]) -> list[str]:
    return sorted({name for ad in ads if (name := ad.string("Name"))})


def _resolved(asked: str, ads: Sequence[Ad]) -> str:
    known = {name: ad.string("Machine") or name for ad in ads if (name := ad.string("Name"))}
    matches = matching_schedds(asked, known)
    if len(matches) > 1:
        raise Problem(f"{asked} could mean the schedds {listing(matches)}: give the whole name")
    if not matches:
        raise Problem(f"the collector knows no schedd {asked}. It knows {listing(_names(ads), 10) or 'none'}")
    return matches[0]
