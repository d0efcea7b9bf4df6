"""Patterns in gitignore's syntax."""

import posixpath
import re
from fnmatch import fnmatchcase, translate
from typing import Iterable, List, NamedTuple, Sequence


class Pattern(NamedTuple):
    parts: List[str]  # for fnmatch, or ** for any number of folders
    only_folders: bool
    excludes: bool


class Ignore:
    """The patterns of a file in the folder `base`. All paths are absolute."""

    def __init__(self, base: str, lines: Iterable[str]) -> None:
        self._base = base.rstrip("/") + "/"
        stripped = (re.sub(r"(?<!\\) +$", "", line) for line in lines if not line.startswith("#"))
        self._patterns = [_pattern(line) for line in stripped if line.strip("!/")][::-1]
        self._last_names = re.compile(
            "|".join(translate(it.parts[-1]) for it in self._patterns if it.excludes)
        )

    def matches(self, path: str, is_folder: bool) -> bool:
        """Whether the last pattern that fits the path excludes it."""
        if not path.startswith(self._base) or not self._last_names.match(path.rpartition("/")[2]):
            return False
        names = path[len(self._base) :].split("/")
        for parts, only_folders, excludes in self._patterns:
            if (is_folder or not only_folders) and _fits(parts, names):
                return excludes
        return False

    def covers(self, path: str, is_folder: bool) -> bool:
        """Whether it or a folder above it matches."""
        above = posixpath.dirname(path)
        return self.matches(path, is_folder) or (above != path and self.covers(above, True))


def literal(path: str) -> str:
    """The pattern for just this path."""
    return re.sub(r"[][*?\\ ]", r"\\\g<0>", path)


def _pattern(line: str) -> Pattern:
    excludes = not line.startswith("!")
    text = (line if excludes else line[1:]).rstrip("/")
    parts = re.sub(r"(\*\*/)+", "**/", text.lstrip("/") if "/" in text else f"**/{text}").split("/")
    if parts[-1] == "**":
        parts.append("*")
    return Pattern(
        [re.sub(r"\\(.)|\[\^", _for_fnmatch, part) for part in parts], line.endswith("/"), excludes
    )


def _for_fnmatch(found: "re.Match[str]") -> str:
    if not found[1]:
        return "[!"
    return f"[{found[1]}]" if found[1] in "*?[" else found[1]


def _fits(parts: Sequence[str], names: Sequence[str]) -> bool:
    if not fnmatchcase(names[-1], parts[-1]):
        return False
    reached = {0}  # how many of the names the parts so far can stand for
    for part in parts:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {done + 1 for done in reached if done < len(names) and fnmatchcase(names[done], part)}
    return len(names) in reached
