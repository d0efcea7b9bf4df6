"""Asks the collector and the schedds for ads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import Attributes, parse_long, parse_pieces
from condor_dedicated.condor.tools import ToolError, Tools

PARALLEL_JOB = "JobUniverse == 11 || JobUniverse == 8 || WantParallelScheduling =?= true"
# condor_q would give up on a busy schedd before we do.
_OWN_TIMEOUTS, _THEIR_DEFAULT = ("_CONDOR_Q_QUERY_TIMEOUT", "_CONDOR_SEC_DEFAULT_AUTHENTICATION_TIMEOUT"), 20
_MOST_PROCS = 200  # of a serial cluster
_OWN_ACCOUNTS = 'MyType == "Accounting" && regexp("^(DedicatedScheduler@|<none>$)", Name)'
_IN_TRANSFER = "JobStatus == 2 && (TransferringInput || TransferringOutput) && TransferQueued =!= true"
_OF_TRANSFER = (
    "ClusterId,ProcId,JobStatus,JobUniverse,Owner,RemoteHost,ShadowBday,TransferringInput,TransferringOutput"
)
_FLAGS = {
    "slots": [],  # -startd gives one ad a host on recent releases, not one a slot
    "unsorted slots": ["-sort", "false"],
    "first slots": ["-sort", "false", "-constraint", "(SlotID ?: 1) == 1 && DynamicSlot =!= true"],
    "schedds": ["-schedd"],
    "submitters": ["-submitters"],
    "negotiators": ["-negotiator"],
    "masters": ["-master"],
    "collectors": ["-collector"],
    "absent": ["-absent"],
    # Three kinds that have few ads, for the price of one query.
    "others": ["-any", "-constraint", f'{_OWN_ACCOUNTS} || MyType == "Collector" || Absent =?= true'],
}


class QueryResult(NamedTuple):
    """The ads that one query gave."""

    ads: list[Ad]
    unreadable: int  # lines
    formulas: list[Ad]  # they stand for `ads` where only references matter, and are far fewer


def advertised(
    tools: Tools, kind: str, attributes: Iterable[str] = (), limit: int | None = None, constraint: str = ""
) -> QueryResult:
    """The collector's ads of one kind. No `attributes` means all."""
    projection = ",".join(sorted(attributes))
    return _ask(
        tools,
        "condor_status",
        *tools.pool_arguments,
        *_FLAGS[kind],
        *(["-attributes", projection] if projection else []),
        *(["-constraint", constraint] if constraint else []),
        *(["-limit", str(limit)] if limit else []),
        streamed=kind == "unsorted slots",  # they take a while to print
    )


def slots_of(tools: Tools, startd: str) -> list[Ad]:
    """The slot ads of the startd at this address, from the daemon itself."""
    return _ask(tools, "condor_status", "-direct", startd).ads


def evaluated(
    tools: Tools, kind: str, expressions: Sequence[str], constraint: str = "", startd: str | None = None
) -> list[list[str]]:
    """The values of `expressions` in each of the collector's ads, or in those of the startd at an address."""
    where = ["-direct", startd] if startd else tools.pool_arguments
    which = ["-constraint", constraint] if constraint else []
    lines = tools.run("condor_status", *where, *_FLAGS[kind], *which, "-af:t", *expressions).splitlines()
    return [row for line in lines if len(row := line.split("\t")) == len(expressions)]


def ceilings(tools: Tools, submitters: Collection[str]) -> list[Ad]:
    """The submitters' ceilings as accounting ads, from the negotiator itself."""
    listed = tools.run(
        "condor_userprio", *tools.pool_arguments, "-negotiator", "-allusers", "-af", "Name", "Ceiling"
    )
    rows = (line.rpartition(" ") for line in listed.splitlines())
    return [Ad({"Name": quote(name), "Ceiling": ceiling}) for name, _, ceiling in rows if name in submitters]


def parallel_jobs(
    tools: Tools, schedd: str | None, attributes: Sequence[str] = (), clusters: Sequence[int] = ()
) -> QueryResult:
    """Every user's parallel jobs, or else those of `clusters`."""
    which = f"member(ClusterId, {{{','.join(map(str, clusters))}}})" if clusters else PARALLEL_JOB
    projection = ["-attributes", ",".join(attributes)] if attributes else []
    return _queue(tools, schedd, "-constraint", which, *projection)


def jobs_of(tools: Tools, schedd: str | None, cluster: int) -> QueryResult:
    return _queue(tools, schedd, str(cluster), "-limit", str(_MOST_PROCS))


def jobs_in_transfer(tools: Tools, schedd: str | None) -> QueryResult:
    which = ("-constraint", _IN_TRANSFER, "-attributes", _OF_TRANSFER, "-limit", str(_MOST_PROCS))
    return _queue(tools, schedd, *which)


def daemon_log(tools: Tools, host: str, daemon: str) -> str:
    """It takes ADMINISTRATOR."""
    return tools.run("condor_fetchlog", *tools.pool_arguments, host, daemon)


def history(tools: Tools, schedd: str | None, *arguments: str) -> QueryResult:
    return _ask(tools, "condor_history", *tools.schedd_arguments(schedd), *arguments)


def _queue(tools: Tools, schedd: str | None, *arguments: str) -> QueryResult:
    return _ask(tools, "condor_q", *tools.schedd_arguments(schedd), "-allusers", *arguments)


def _ask(tools: Tools, tool: str, *arguments: str, streamed: bool = False) -> QueryResult:
    attributes = Attributes()
    if streamed:
        output, (ads, unreadable) = tools.stream(
            lambda pieces: parse_pieces(pieces, attributes), tool, *arguments, "-long"
        )
    else:
        patient = tool == "condor_q" and tools.timeout > _THEIR_DEFAULT
        patience = dict.fromkeys(_OWN_TIMEOUTS, f"{tools.timeout:.0f}") if patient else None
        output = tools.attempt(tool, *arguments, "-long", env=patience)
        ads, unreadable = parse_long(output.out, attributes)
    if output.query_failed(gave_ads=bool(ads)):
        raise ToolError(f"{tool}: {output.complaint}")
    return QueryResult(ads, unreadable, attributes.formulas())
