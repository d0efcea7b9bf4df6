"""A real folder behind a fake chirp server, and nodes that have copies of it."""

import itertools
from pathlib import Path

from condor_dedicated.launcher.batch.mirror import Mirror
from condor_dedicated.launcher.files.exchange import Exchange
from condor_dedicated.launcher.files.transaction import SubmitHost
from condor_dedicated.launcher.net.chirp import Chirp
from condor_dedicated.launcher.shared.description import BatchJob
from condor_dedicated.launcher.shared.interface import JOURNAL
from tests.support.fake_chirp import FakeChirp


def texts(top):
    files = (path for path in top.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(top)): path.read_text() for path in files}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Site:
    """`real` is the job's folder, and `own` that of its own files."""

    def __init__(self, folder, files):
        self.folder, self.real, self.own = folder, folder / "iwd", folder / "own"
        self.own.mkdir()
        for name, text in files.items():
            put(self.real / name, text)
        self.server, self._numbers = FakeChirp(folder), itertools.count()
        (folder / ".chirp.config").write_text(self.server.config)

    def node(self, target=None, began=0, shared_account=True, **fields):
        """An exchange, whose `top` is its copy of the real folder."""
        real, number = str(self.real), next(self._numbers)
        root, batch = self.folder / f"node{number}", BatchJob("job", real, real, real, "out", "out", **fields)
        host = SubmitHost(lambda: Chirp(str(self.folder)), began, f"{self.own}/{JOURNAL}{number}")
        root.mkdir()
        mirror = Mirror(str(root), batch, str(target or real), f"{real}/strays", shared_account)
        with host.connect() as chirp:
            mirror.fetch_all(chirp, lambda: None, began)
        node = Exchange(mirror, host, shared=True)
        node.top = Path(f"{root}{real}")

        def pull(names, midway=False):
            with host.connect() as chirp:
                mirror.pull(chirp, names, midway)

        node.pull = pull
        return node
