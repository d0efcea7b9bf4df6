"""Recorded output, and ways to hand text to the reader."""

from dataclasses import replace
from pathlib import Path

from condor_dedicated.classads.ad import Ad
from condor_dedicated.snapshot.saved.read import read_snapshot

DATA = Path(__file__).parents[1] / "data"
CORPUS = DATA / "corpus"
CASES = sorted(path.name for path in CORPUS.iterdir() if path.is_dir())


def recorded(name, case="ok-static"):
    return (CORPUS / case / name).read_bytes().decode()


def read_case(case):
    return read_snapshot([str(CORPUS / case)])


def read_files(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_snapshot([str(folder / name) for name in files])


def without_gaps(snapshot):
    return replace(snapshot, gaps=())


def ad(**sources):
    return Ad(sources)
