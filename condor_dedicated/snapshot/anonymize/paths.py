"""Replaces the words in paths and file names, always in the same way.

A path keeps its shape, its suffix and the words that the diagnosis looks for.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Set

from condor_dedicated.classads.ad import Ad
from condor_dedicated.programs import notes

# The attributes that hold a file's name, or a list of them, with or without a folder.
FILE_ATTRIBUTES = frozenset(
    f"""
    cmd iwd in out err userlog dagmannodeslog transferinput transferoutput transferoutputremaps
    outputdestination containerimage dockerimage singularityimage x509userproxy jobbatchname
    {notes.PROGRAM} {notes.ABSENT_DLLS} {notes.ABSENT_PROGRAM} {notes.ABSENT_INPUT}
    """.lower().split()
)
_KEPT = """
    nul dedicated execute spool dir program files system32 docker file http https osdf s3 sif
    bash csh tcsh ksh zsh rsh ssh sshd keygen swp new dpkg srv scratch
"""
_ROOTED = r"""(?:(?<![\w.)*/])(?:~|\.\.?|\w+:/)?/|\$\(\w+\)[/\\]|\b[A-Za-z]:[/\\]|(?<![^\s"'=])\\\\(?=\w))"""
_PATH = re.compile(rf"""{_ROOTED}(?:\$\(\w+\)|[^\s"',;()<>|&])+""")
_NAME = re.compile(r"""[^\s"',;()<>=:/\\]*[^\s"',;()<>=:/\\.]""")
_WORD = re.compile(r"(#pArAlLeLnOdE#|\$\$?\(\w+\)|\b\d+(?:\.\d+){3}\b)|\d+|[^\W_]+")
_ALIAS = re.compile(r"(?:host|user|domain|path)\d+|\d{1,3}", re.IGNORECASE)


class PathAliases:
    """The replacement for each word of a path, in text whose users and hosts are replaced already."""

    def __init__(self, kept: Set[str], file_lists: Iterable[str]) -> None:
        self._kept = {*kept, *_KEPT.split()}
        self._aliases: dict[str, str] = {}
        parts = {part.strip() for text in file_lists for part in re.split(r"[,;=</\\]", text)}
        # A message may name a file without its folder, and a space does not always end a path.
        self._names = {part for part in parts if "." in part.strip(".")}
        spaced = sorted((part for part in parts if " " in part), key=len, reverse=True)
        self._spaced = re.compile("|".join(map(re.escape, spaced))) if spaced else None

    def in_path(self, path: str) -> str:
        return _WORD.sub(self._word, path)

    def in_text(self, text: str) -> str:
        if self._spaced:
            text = self._spaced.sub(lambda found: self.in_path(found[0]), text)
        text = _PATH.sub(lambda found: self.in_path(found[0]), text)
        return _NAME.sub(lambda found: self.in_path(found[0]) if found[0] in self._names else found[0], text)

    def _word(self, word: re.Match[str]) -> str:
        if word[1] or word[0].lower() in self._kept or _ALIAS.fullmatch(word[0]):
            return word[0]
        return self._aliases.setdefault(word[0], f"path{len(self._aliases) + 1}")


def file_lists(jobs: Iterable[Ad]) -> set[str]:
    return {text for job in jobs for name in FILE_ATTRIBUTES if (text := job.string(name))}
