"""What goes to a node that does not see the job's folder, as far as it is known at submission."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from condor_dedicated.jobs.submit.credentials import file_patterns, has_credential, is_of_library
from condor_dedicated.jobs.submit.software import environment_of
from condor_dedicated.launcher.shared.description import MOST_BYTES, MOST_FILES, BatchJob
from condor_dedicated.launcher.shared.ignore import Ignore, literal
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import as_problem, decode

IGNORE_FILE = ".batchignore"
_MOST_PATTERNS, _MOST_WORDS = 1000, 5000
_WORD = re.compile(r"(?:\$\{\w+\}|[^\s'\"=:;,|&<>(){}`#])+")


class Sending:
    """The files of a job. `text` is its script, with the arguments.

    `job` is its description with all that was found, and `size` is None if that is too much for a copy.
    """

    def __init__(self, job: BatchJob, send: Sequence[str], text: str, is_shared: bool) -> None:
        self._home = os.path.realpath(os.path.expanduser("~"))
        self._named = list(dict.fromkeys(self._paths_in(text, job)))
        patterns = file_patterns()
        self._credentials, self._links = Ignore("/", patterns), list[str]()
        self._bytes = self._files = 0
        self._ends: set[str] = set()  # of the links that are followed
        self.held_back: list[str] = []
        self.job = job._replace(
            send=[_sent(path, job.folder) for path in send], credentials=patterns, links={}
        )
        self.size: int | None = None
        if is_shared:
            return
        self.job = self.job._replace(ignored=_ignored(Path(job.folder, IGNORE_FILE)))
        self._take_named()
        self._tests = self.job.left_out(False), self.job.left_out(True)
        if all(map(self._count, [job.folder, *self.job.send])):
            while self._links:
                self._follow(self._links.pop())
            self.size = self._bytes

    def unsent(self) -> list[str]:
        """The user's own files that the script names, and that no node gets."""
        if self.size is None:
            return []
        had = {self.job.folder, *self.job.send, *self._ends, "/dev", "/proc"}
        own = (path for path in self._named if os.stat(path).st_uid == os.geteuid() != 0)
        apart = [path for path in own if not _is_in(self.job.folder, [path]) and not _is_in(path, had)]
        return [path for path in apart if not _is_in(os.path.dirname(path), apart)]

    def reaches(self) -> list[str]:
        """What the job may write to, or link to. A file is written as a draft in its folder."""
        ends = [*self.job.send, *self.job.links.values()]
        folders = (os.path.dirname(path) for path in ends if os.path.isfile(path))
        below_home = (path for path in [*folders, *self._named] if not _is_in(self._home, [path]))
        return [*ends, *(path for path in below_home if not self._is_credential(path))]

    def _paths_in(self, text: str, job: BatchJob) -> Iterator[str]:
        variables = {"HOME": self._home, "SLURM_SUBMIT_DIR": job.submit_dir, "PWD": job.chdir}
        words = dict.fromkeys(_WORD.findall(re.sub(r"(?m)^[ \t]*#.*", "", text)))
        for word in (re.sub("^~/", "$HOME/", word) for word in list(words)[:_MOST_WORDS]):
            filled = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word)
            if os.path.exists(path := posixpath.normpath(posixpath.join(job.chdir, filled))):
                yield path

    def _take_named(self) -> None:
        """A credential in the folder goes along if the script names it. So does an environment anywhere."""
        job = self.job
        for path in self._named:
            if _is_in(path, [job.folder, *job.send]):
                if os.path.isfile(path) and self._is_credential(path):
                    job.send.append(os.path.realpath(path))
            elif (folder := environment_of(path)) and os.stat(folder).st_uid == os.geteuid():
                job.send.append(folder)

    def _is_credential(self, path: str) -> bool:
        if os.path.isfile(path) and has_credential(path, os.path.getsize(path)):
            return True
        return self._credentials.covers(path, os.path.isdir(path))

    def _count(self, top: str) -> bool:
        """False as soon as there is too much."""
        left_out, is_secret = self._tests
        waiting = [top]
        while waiting and self._bytes <= MOST_BYTES and self._files <= MOST_FILES:
            with suppress(OSError):
                path = waiting.pop()
                status = os.stat(path, follow_symlinks=path == top)
                is_folder = stat.S_ISDIR(status.st_mode)
                if path != top and left_out(top, path, is_folder):
                    continue
                self._files += 1
                if path != top and path not in self.job.send and is_secret(top, path, is_folder):
                    self.held_back.append(path)
                elif is_folder:
                    waiting += (os.path.join(path, name) for name in sorted(os.listdir(path), reverse=True))
                elif stat.S_ISLNK(status.st_mode):
                    self._links.append(path)
                elif stat.S_ISREG(status.st_mode):
                    self._bytes += status.st_size
                    self._search(top, path, status.st_size)
        return self._bytes <= MOST_BYTES and self._files <= MOST_FILES

    def _search(self, top: str, path: str, size: int) -> None:
        is_named = top in self.job.send or path in self.job.send
        if not is_named and not is_of_library(path) and has_credential(path, size):
            self.held_back.append(path)
            self.job.credentials.append(literal(path))

    def _follow(self, link: str) -> None:
        """What a link leads to is copied too, unless it is too large, or holds the job's folder or HOME."""
        job, end = self.job, os.path.realpath(link)
        named = posixpath.normpath(posixpath.join(os.path.dirname(link), os.readlink(link)))
        if _is_in(named, [job.folder, *job.send]) or not os.path.exists(end):
            return
        before = self._bytes, self._files, len(self._links)
        if _is_in(end, [job.folder, *job.send]) or _is_in(end, self._ends):
            job.links[named] = end
        elif self._is_credential(end):
            self.held_back.append(link)
        elif not _is_in(job.folder, [end]) and not _is_in(self._home, [end]) and self._count(end):
            job.links[named] = end
            self._ends.add(end)
        else:
            self._bytes, self._files = before[:2]
            del self._links[before[2] :]


def _sent(path: str, folder: str) -> str:
    """The path by which the script knows it. A link in the job's folder, or to a file, has its own copy."""
    if not os.access(path, os.R_OK):
        why = "you may not read it" if os.path.exists(path) else "there is no such file"
        raise Problem(f"cannot send {path}: {why}")
    given, real = os.path.abspath(path), os.path.realpath(path)
    if real == "/" or "\n" in given + real:
        raise Problem(f"cannot send {path!r}: name the files or folders in it")
    return real if _is_in(given, [folder]) or (os.path.islink(given) and os.path.isfile(given)) else given


def _ignored(file: Path) -> list[str]:
    lines = []
    with as_problem(f"cannot read {file}"), suppress(FileNotFoundError):
        lines = [line for line in decode(file.read_bytes()).splitlines() if line.strip()]
    if len(lines) > _MOST_PATTERNS:
        raise Problem(f"{file} has more than {_MOST_PATTERNS} lines, which is the limit")
    return lines


def _is_in(path: str, folders: Container[str]) -> bool:
    while path not in folders and path != (above := os.path.dirname(path)):
        path = above
    return path in folders
