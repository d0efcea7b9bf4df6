"""Large output, with a thread for the starter's stream and a fake chirp server."""

import errno
import os
import select
import threading
from types import SimpleNamespace

import pytest

from condor_dedicated.launcher.net.messages import EndRun
from condor_dedicated.launcher.node.output import write_all
from condor_dedicated.launcher.run import streaming
from tests.launcher.files.nodes import Site

pytestmark = pytest.mark.unix
TEXT = b"".join(b"%d\n" % number for number in range(400_000))


class Stream:
    """As a starter does, it serves no request while it holds a piece."""

    def __init__(self, site):
        self.site, self.file, self.streamed, self.reports = site, site.real / "out.0", 0, []
        self.file.touch()
        self.on_write = lambda arguments: None
        self._source, self.number = os.pipe()
        self._busy = threading.Lock()
        site.server.before = self._before
        self._thread = threading.Thread(target=self._stream, daemon=True)
        self._thread.start()
        job = SimpleNamespace(sandbox=str(site.folder), attribute={"Out": "out.0"}.get)
        self.output = streaming.StreamedOutput(job, self.reports.append, self.number)

    def _before(self, request, arguments):
        with self._busy:
            if request == "write":
                self.on_write(arguments)

    def _stream(self):
        with self.file.open("r+b", buffering=0) as file:
            while select.select([self._source], [], []):
                with self._busy:
                    if not (piece := os.read(self._source, 4096)):
                        return
                    self.streamed += file.write(piece)

    def send(self, text):
        write_all(self.number, text)
        trouble = self.output.close()
        self._thread.join(10)
        assert not self._thread.is_alive()
        return trouble


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "MUCH", 100_000)
    site = Site(tmp_path, {"other": ""})
    yield Stream(site)
    site.server.close()


@pytest.mark.parametrize("size", [0, 99_999, 100_000, len(TEXT)])
def test_only_the_start_is_left_to_the_starter(stream, size):
    assert stream.send(TEXT[:size]) is None
    assert stream.file.read_bytes() == TEXT[:size]
    assert min(size, 100_000) <= stream.streamed < 200_000


@pytest.mark.parametrize("arrived", [0, 7, 2**20])
def test_a_write_that_is_cut_off_arrives_once(stream, arrived):
    def cut_off(arguments):
        stream.on_write = lambda arguments: None
        os.write(int(arguments[0]), arguments[1][:arrived])
        raise ConnectionError

    stream.on_write = cut_off
    assert stream.send(TEXT) is None
    assert stream.file.read_bytes() == TEXT


def test_a_new_shadow_is_given_no_handle_of_the_old_one(stream):
    server, other = stream.site.server, stream.site.real / "other"

    def replace_handle(request, arguments):
        if request == "get_job_attr" and handles:
            with other.open("wb") as file:
                os.dup2(file.fileno(), handles.pop())
            server.attributes["ShadowBday"], server.before = "2", lambda *_: None
        elif request == "write":
            handles[:] = [int(arguments[0])]
        before(request, arguments)

    handles, before, server.before = [], server.before, replace_handle
    assert stream.send(TEXT) is None
    assert (stream.file.read_bytes(), other.read_bytes(), server.attributes) == (
        TEXT,
        b"",
        {"ShadowBday": "2"},
    )


def test_a_full_disk_ends_the_run(stream):
    def refuse(arguments):
        raise OSError(errno.ENOSPC, "full")

    stream.on_write = refuse
    why = "cannot write its output to out.0 (write: no space is left)"
    assert (stream.send(TEXT), stream.reports) == (why, [EndRun(why, 125)])


def test_without_chirp_the_starter_streams_it_all(stream):
    (stream.site.folder / ".chirp.config").unlink()
    assert stream.send(TEXT) is None
    assert (stream.file.read_bytes(), stream.streamed) == (TEXT, len(TEXT))


def test_a_process_that_keeps_the_pipe_open_holds_nothing_up(stream):
    escaped = os.dup(stream.number)
    assert stream.send(TEXT) is None
    assert stream.file.read_bytes() == TEXT
    os.close(escaped)
