"""Turns a submit file into job ads, without submitting it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.long_form import Attributes
from condor_dedicated.condor.config.config_val import on_disk
from condor_dedicated.condor.config.readers import scratch_file
from condor_dedicated.condor.records import user_name
from condor_dedicated.condor.submit_rights import refusal
from condor_dedicated.condor.tools import ToolOutput, Tools
from condor_dedicated.launcher.shared.interface import LAUNCHER
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import decode, encoding_of, read_limited
from condor_dedicated.util.text import shortened

# What only condor_submit knows is added to each ad, under these names.
UNUSED = "SubmitUnusedCommands"  # "machine_count,container_image": lines that had no effect, in lower case
ENCODING = "SubmitFileEncoding"  # "utf-8-sig", "utf-16"...: only where condor_submit will refuse the file
WARNINGS = "SeenWarnings"  # those of condor_submit, one a line
# Where this host's schedd would refuse the user: a SubmitRefusal's fields, and this host.
REFUSAL = ("SeenRefusal", "SeenRefusedUser", "SeenRefusalWords", "SeenRefusedOn")
BEING_SUBMITTED = "SeenBeingSubmitted"  # condor_submit is about to get the schedd's own answer

MOST_BYTES = 16 << 20

_WARNING = re.compile(r"^(?:warning: *\s*)+(.*(?:\n(?!warning|error).+)*)", re.IGNORECASE | re.MULTILINE)
UNUSED_LINE = re.compile(r"the line '([^\s=]+) *=.*' was unused")
# With these, condor_submit would print no procs, and leave them to the schedd.
_NO_FACTORY = ("-append", "max_materialize=", "-append", "max_idle=", "-append", "materialize_max_idle=")


def dry_run(tools: Tools, path: str | os.PathLike[str]) -> tuple[Ad, ...]:
    """One whole ad for each proc, as condor_submit would send them from the current folder."""
    path = os.fspath(path)
    content = read_limited(path, MOST_BYTES, "a submit file")
    encoding = encoding_of(content)
    with _readable(path, content, encoding) as readable:
        output = tools.attempt("condor_submit", "-dry-run", "-", *_NO_FACTORY, "-file", readable)
    if output.status and b"\r" in content and b"\n" not in content:
        raise Problem(f"condor_submit refuses {path}: its lines end in a bare carriage return")
    if output.status:
        raise Problem(f"condor_submit refuses {path}: {_complaint(output).replace(readable, path)}")
    added = {"JobStatus": "1", **_identity(tools)}
    if warnings := [shortened(" ".join(text.split()), 400) for text in _WARNING.findall(output.err)]:
        added[WARNINGS] = quote("\n".join(dict.fromkeys(warnings)))
    if _is_being_submitted(path, content):
        added[BEING_SUBMITTED] = "true"
    elif refused := refusal(tools):
        host = on_disk(tools, ["FULL_HOSTNAME"])["FULL_HOSTNAME"].value or ""
        added.update(zip(REFUSAL, map(quote, (refused.kind.value, refused.user, refused.said, host))))
    if unused := dict.fromkeys(name.lower() for name in UNUSED_LINE.findall(output.err)):
        added[UNUSED] = quote(",".join(unused))
    if encoding != "utf-8":
        added[ENCODING] = quote(encoding)
    if not (procs := _procs(output.out)):
        raise Problem(f"{path} queues no job: it needs a line that says `queue`")
    return tuple(ad.updated({n: added[n] for n in added if ad.get(n) in (None, "undefined")}) for ad in procs)


def _is_being_submitted(path: str, content: bytes) -> bool:
    """Whether it is in the folder of a job of our own, for which condor_submit gets the schedd's answer."""
    beside = os.path.join(os.path.dirname(path), LAUNCHER)
    return content.startswith(b"# Written by condor-dedicated") and bool(glob.glob(f"{glob.escape(beside)}*"))


@contextmanager
def _readable(path: str, content: bytes, encoding: str) -> Iterator[str]:
    """The file itself, or a plain copy where it has a byte-order mark or is a pipe that we have drained."""
    if encoding == "utf-8" and os.path.isfile(path) and not path.startswith("/dev/"):
        yield path if not path.startswith("-") else os.path.abspath(path)
        return
    with scratch_file(os.path.basename(path), decode(content).encode()) as copy:
        yield str(copy)


def _complaint(output: ToolOutput) -> str:
    said = output.err.strip() or output.out.replace("Dry-Run job(s)", "")
    complaint = " ".join(said[max(said.find("ERROR"), 0) :].split())[:600]
    if "after queue statement" in said:
        complaint += " This release takes one queue statement, as the last line."
    return complaint or output.complaint


def _identity(tools: Tools) -> dict[str, str]:
    """The schedd fills these in, and a START expression may well ask for them."""
    with suppress(OSError, KeyError):  # an account without a name
        user = user_name()
        domain = on_disk(tools, ["UID_DOMAIN"], "SCHEDD").get("UID_DOMAIN")
        return {"Owner": quote(user), **({"User": quote(f"{user}@{domain.value}")} if domain else {})}
    return {}


def _procs(text: str) -> list[Ad]:
    """A cluster's attributes come first, and then for each proc those that differ."""
    cluster: dict[str, str] = {}
    procs: list[dict[str, str]] = []
    current = cluster
    for name, source in filter(None, map(Attributes().__getitem__, text.split("\n"))):
        if name == "clusterid":
            current = cluster = {}
        elif name == "procid":
            current = dict(cluster)
            procs.append(current)
        current[name] = source
    return [Ad.adopt(proc) for proc in procs]
