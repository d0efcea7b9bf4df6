"""Puts users' text into a submit file so that it stays text, or refuses it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from condor_dedicated.util.errors import Problem
from condor_dedicated.util.text import printable, shortened

_MACRO = re.compile(r"\$(?=\w*\()")
# No escape protects these. The schedd expands $$(...) long after condor_submit has undone ours.
_IMPOSSIBLE = {
    r"[\n\r\0]": "a line break",
    r"[\ud800-\udfff]": "bytes that are not UTF-8",
    r"\$\$\w*\(": "$$(...), which HTCondor would expand",
    r"(?i)\$\(DOLLAR\)": "$(DOLLAR), which HTCondor would expand",
    "#pArAlLeLnOdE#": "HTCondor's mark for the node number",
}
_IMPOSSIBLE_IN_LIST = {
    ",": "a comma, which HTCondor takes for the end of the name",
    r"^\s|\s$": "a space at either end, which HTCondor drops",
    r'\\$|\\"': "a backslash at the end or before a quote",
}


def escaped(text: str, what: str, advice: str) -> str:
    _refuse(_IMPOSSIBLE, text, what, advice)
    return _MACRO.sub("$(DOLLAR)", text)


def file_name(path: str) -> str:
    what, advice = f"the file name {shortened(path)!r}", "Rename it"
    _refuse(_IMPOSSIBLE_IN_LIST, path, what, advice)
    return escaped(path, what, advice)


def path_text(path: Path) -> str:
    """For a path that stands alone, and so may have a comma."""
    text = path.as_posix()
    if "\\" in text or text != text.strip():
        raise Problem(f"HTCondor cannot use the folder {text!r}: it has a backslash, or a space at its end")
    return escaped(text, f"the path {text!r}", "Choose another folder")


def file_list(paths: Iterable[str]) -> str:
    return ", ".join(map(file_name, paths))


def description(command: Iterable[str]) -> str:
    """A command as condor_q is to show it. What a submit file would not keep as text becomes `?`."""
    line = shortened(printable(shlex.join(command)))
    return re.sub(r'[\n\t\\"]|\$(?=[$\w]*\()|#(?=pArA)', "?", line).encode(errors="replace").decode()


def environment(variables: Mapping[str, str]) -> str:
    """The value for `environment =`, in the quoted syntax that is the same on every platform."""
    check_names(variables)
    entries = []
    for name, value in variables.items():
        text = escaped(value, f"the value of {name}", "Export it in a --setup script instead")
        entries.append(name + "='" + text.replace("'", "''").replace('"', '""') + "'")
    return '"' + " ".join(entries) + '"'


def check_names(variables: Iterable[str]) -> None:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Problem(f"{shortened(name)!r} cannot be the name of an environment variable")


def _refuse(faults: Mapping[str, str], text: str, what: str, advice: str) -> None:
    for pattern, fault in faults.items():
        if re.search(pattern, text):
            raise Problem(f"{what} cannot go into a submit file: it has {fault}. {advice}")
