"""Turns the blocks of a `-long` dump into ads, and notices those that are damaged."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad
from condor_dedicated.snapshot.ad_types import KINDS, kind_of
from condor_dedicated.snapshot.saved.transcript import LongAd
from condor_dedicated.util.text import listing, plural

# The tools sort attributes by name, and a whole ad reaches at least this far in the alphabet.
_LAST = {"slots": "virtualmemory", "jobs": "want"}
_LAST_OF_DAEMON = "updates"
_FIRST = "d"  # no attribute before this need tell an ad's kind


class ParsedAd(NamedTuple):
    """An ad from a dump, with what is wrong with it."""

    kind: str | None
    ad: Ad | None  # None where too little of it is left to use
    fault: str | None = None


def read_blocks(blocks: list[LongAd]) -> Iterator[ParsedAd]:
    """One reading for each ad. Blocks that look like no ad, such as prose, are left out."""
    previous: LongAd | None = None
    previous_kind = None
    rejoined = _rejoined(blocks)
    for block in rejoined:
        ad = Ad.adopt(block.sources)
        kind = kind_of(ad)
        if kind is None:
            if block is rejoined[-1] and not block.closed and max(block.sources, default="") < _FIRST:
                line = max([block.last, *block.unreadable])
                yield ParsedAd(previous_kind, None, f"it is cut short at line {line}")
            elif previous and (block.sources.keys() & previous.sources.keys() or not block.sources):
                yield ParsedAd(previous_kind, None, f"line {block.first} starts a fragment of an ad")
            continue
        if kind in KINDS and not block.closed and _ends_early(kind, block, previous):
            # What is left of a job still tells that it exists. What is left of a slot would mislead.
            line = max([block.last, *block.unreadable])
            yield ParsedAd(kind, ad if kind == "jobs" else None, f"it is cut short at line {line}")
        elif block.unreadable:
            lines = f"{plural('line', len(block.unreadable))} {listing(block.unreadable)}"
            yield ParsedAd(kind, ad, f"{lines} cannot be read")
        elif kind == "slots" and "UpdateSequenceNumber" in ad and "Activity" not in ad:
            yield ParsedAd(kind, None, f"the start of the ad at line {block.first} is missing")
        else:
            yield ParsedAd(kind, ad)
        previous, previous_kind = block, kind


def _rejoined(blocks: list[LongAd]) -> list[LongAd]:
    """Undo blank lines that an editor or a mail program put inside an ad."""
    joined: list[LongAd] = []
    for block in blocks:
        if joined and _continues(joined[-1], block):
            whole = joined[-1]
            whole.sources.update(block.sources)
            whole.unreadable += block.unreadable
            whole.last, whole.closed = block.last, block.closed
        else:
            joined.append(block)
    return joined


def _continues(before: LongAd, after: LongAd) -> bool:
    return next(reversed(before.sources), "~") < next(iter(after.sources), "") and not any(
        name in before.sources for name in after.sources
    )


def _ends_early(kind: str, block: LongAd, previous: LongAd | None) -> bool:
    last = max(block.sources)
    if "withinresourcelimits" in block.sources.get("requirements", "").lower():
        return "withinresourcelimits" not in block.sources
    if previous and block.sources.keys() == previous.sources.keys():
        return False
    return last < _LAST.get(kind, _LAST_OF_DAEMON)
