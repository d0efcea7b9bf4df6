"""Nodes of several jobs edit at random, and a chirp call fails at random. No version of a file is lost."""

import errno
import random
import shutil
from contextlib import suppress
from itertools import count

import pytest

from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.launcher.files import exchange, transaction
from condor_dedicated.launcher.shared.interface import DRAFT
from tests.launcher.files.nodes import Site, put, texts

pytestmark = pytest.mark.unix
NAMES = ["a", "b", "d", "d/a", "d/b", "e/f/a"]
JOBS = [(0, 1), (2, 3), (4,)]  # the nodes of each


def without_locks(top):
    """A node that is killed leaves its lock, for the next to break."""
    return {name: text for name, text in texts(top).items() if not name.endswith(f"{DRAFT}lock")}


class Trial:
    """Every write is a new version. One is `needed` once it is on the submit host, until it is `spent`."""

    def __init__(self, folder, chance):
        self.chance, self._numbers, self.written, self.spent = chance, count(), set(), set()
        self.site = Site(folder, {name: self.version() for name in ("a", "b", "d/a")})
        self.nodes = dict(enumerate(self.site.node() for job in JOBS for _ in job))
        self.unseen = {number: {} for number in self.nodes}
        self.needed = set(self.written)

    def version(self, start=""):
        text = f"{start}{next(self._numbers):03}\n"
        self.written.add(text)
        return text

    def clear(self, top, name):
        """Remove what is in the way of a file."""
        for path in [top / name, *(path for path in (top / name).parents if path.is_file())]:
            if path.is_dir():
                self.spent.update(texts(path).values())
                shutil.rmtree(path)
            elif path.is_file():
                self.spent.add(path.read_text())
                path.unlink()

    def edit(self, top):
        how = self.chance.choice(["write", "write", "append", "remove", "move", "move", "swap"])
        old = without_locks(top)
        name = self.chance.choice(sorted(old) if old and how != "write" else NAMES)
        other = self.chance.choice([one for one in NAMES if one != name])
        if how in ("write", "append", "remove"):
            self.clear(top, name)
            if how != "remove":
                put(top / name, self.version(old.get(name, "") if how == "append" else ""))
        elif name in old and (how == "move" or other in old):
            (top / name).unlink()
            if how == "swap":
                put(top / name, old[other])
            else:
                self.clear(top, other)
            put(top / other, old[name])

    def failing(self, number, action):
        """Returns whether it went well. A node that is killed makes no further call."""
        how, calls = self.chance.choice(["well", "well", "refused", "full", "full", "cut", "killed"]), count()
        at = self.chance.randrange(3 if how == "full" else 45)

        def before(request, arguments):
            call = next(calls) if how != "full" or request == "write" else -1
            if how in ("refused", "full") and call == at and request not in ("cookie", "unlink"):
                raise OSError(errno.ENOSPC, "full")
            if (how == "cut" and call == at) or (how == "killed" and call >= at):
                raise ConnectionError

        self.site.server.before = before
        try:
            with suppress(OSError):
                action()
                return True
            if how == "killed":
                del self.nodes[number]
                JobFolder(self.site.own).remove_drafts()
            return False
        finally:
            del self.site.server.before

    def push(self, number, midway=False):
        node = self.nodes[number]
        names = node.push(midway=midway)
        self.needed.update([] if midway else texts(node.top).values())
        for other in next(job for job in JOBS if number in job):
            self.unseen[other].update(names if other != number else {})

    def step(self):
        number = self.chance.choice(sorted(self.nodes))
        node, what = self.nodes[number], self.chance.choice("eeppppmllu")
        if what in "epu":
            self.edit(self.site.real if what == "u" else node.top)
        if what in "pm":
            self.failing(number, lambda: self.push(number, midway=what == "m"))
        elif what == "l":
            own = set(texts(node.top).values()).difference(self.needed)
            self.failing(number, lambda: node.pull(self.unseen[number]))
            assert own <= set(texts(node.top).values())

    def check(self):
        found = without_locks(self.site.real)
        assert not [name for name in found if DRAFT in name]
        assert set(found.values()) <= self.written
        self.needed.update(found.values())
        assert self.needed - self.spent <= set(found.values())


@pytest.mark.parametrize("seed", range(40))
def test_every_version_that_nobody_meant_to_remove_is_kept(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(transaction, "_STALE_AFTER", 0)
    monkeypatch.setattr(transaction, "BLOCK", 3)  # so that a call can fail in the middle of a file
    monkeypatch.setattr(exchange, "MOST_MIDWAY", 6)
    trial = Trial(tmp_path, random.Random(seed))
    try:
        for _ in range(40):
            if trial.nodes:
                trial.step()
                trial.check()
        for number in trial.nodes:
            trial.push(number)
            trial.check()
    finally:
        trial.site.server.close()
