"""Keeps out of a snapshot what is secret, or is none of a diagnosis's business."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

from condor_dedicated.classads.ad import Ad, quote, unquote
from condor_dedicated.snapshot.attributes import EVERYTHING, Needs, referred_to

_COMMAND_LINE = re.compile(r"\w*(?:args|arguments|environment)|(?:orig|\w+_)?env")
_SECRET = re.compile(
    r"claimid|capability$|token|secret|passw|credential|(?:api|access|transfer|private)_?key"
)
_INSIDE_TEXT = (
    (re.compile(r" with arguments .*?(?=: \(errno|$)", re.DOTALL), ""),  # in a hold reason
    (re.compile(r"(?<=://)[^\s/,@]+@"), ""),  # a URL's user and password
    (re.compile(r"(://[^\s,?]{0,2000})\?[^\s,]*"), r"\1"),  # its query, which may be a signature
    (re.compile(r"#\d+#\d+#[^\s,]*"), "#..."),  # the secret part of a claim id
)


def scrubbed(text: str) -> str:
    for pattern, replacement in _INSIDE_TEXT:
        text = pattern.sub(replacement, text)
    return text


def is_secret(name: str, source: str) -> bool:
    """`RequestTokens = 2` is a resource, and no secret: only text can be one."""
    return bool(_COMMAND_LINE.fullmatch(name) or ('"' in source and _SECRET.search(name)))


def without_secrets(jobs: Sequence[Ad], slots: Sequence[Ad], needs: Needs) -> tuple[tuple[Ad, ...], set[str]]:
    """The jobs without secrets or needless text, and the secrets that matchmaking reads all the same."""
    matching = ("requirements", "rank", "start", "withinresourcelimits")
    read: set[str] = set()
    fresh = set(matching) | {name for job in jobs for name in job if name.startswith("request")}
    while fresh:
        read |= fresh
        fresh = referred_to(chain.from_iterable(ad.sources(fresh) for ad in chain(jobs, slots))) - read
    kept, missed, texts = [], set(), set(needs.jobs.lower().split())
    for job in jobs:
        sources = {}
        for name, source in job.items():
            text = unquote(source)
            if is_secret(name, source):
                missed |= {name} & read
            elif text is None or name in read or (EVERYTHING in read and name not in texts):
                sources[name] = source
            elif name in texts:
                clean = scrubbed(text)
                sources[name] = source if clean == text else quote(clean)
        kept.append(Ad.adopt(sources))
    return tuple(kept), missed
