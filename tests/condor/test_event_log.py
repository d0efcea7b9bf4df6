"""The event log as it grows."""

import tempfile
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from condor_dedicated.condor.event_log import EventLog, EventType
from tests.support import event_log

LOG = """\
000 (003.000.000) 2026-12-25 20:47:03 Job submitted from host: <192.0.2.11:9618>
...
014 (003.000.001) 2026-12-25 20:47:17 Node 1 executing on host: <192.0.2.12:9618?alias=exec1.lab.test&noUDP>
\tSlotName: slot1_1@exec1.lab.test
...
014 (003.000.000) 12/25 20:47:17 Node 0 executing on host: <192.0.2.13:9618?alias=exec2.lab.test&noUDP>
...
015 (003.000.001) 2026-12-25 20:47:20 Node 1 terminated.
\t(0) Abnormal termination (signal 9)
...
012 (003.000.000) 2026-12-25 20:47:21 Job was held.
\tCannot read é...
\tCode 13 Subcode 2
...
005 (003.000.000) 2026-12-25 20:47:34 Job terminated.
\t(1) Normal termination (return value 7)
...
"""


@given(st.lists(st.integers(0, len(LOG)), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_events_are_the_same_wherever_the_writer_pauses(cuts, newline):
    content = LOG.replace("\n", newline).encode()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        log = EventLog(path)
        events = list(log.read())
        for cut in [*sorted(cuts), len(content)]:
            path.write_bytes(content[:cut])
            events += log.read()
    _, one, zero, killed, held, ended = events
    assert [(e.node, e.host) for e in (one, zero)] == [(1, "exec1.lab.test"), (0, "exec2.lab.test")]
    assert (killed.exit_code, held.reason) == (137, "Cannot read é...")
    assert (ended.type, ended.exit_code) == (EventType.TERMINATED, 7)


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log").write_bytes(content)
        return list(EventLog(Path(folder, "log")).read())


WORDS = st.text("abé .:(1)", min_size=1).map(str.strip).filter(bool)
EVENTS = st.tuples(
    st.integers(0, 45), st.integers(1, 10**7), st.integers(0, 9999), WORDS, st.lists(WORDS, max_size=3)
)


@given(st.lists(EVENTS, max_size=5))
def test_known_events_are_read_as_written_and_the_others_are_skipped(events):
    text = "".join(
        event_log.event(n, cluster, title, *lines, node=node) for n, cluster, node, title, lines in events
    )
    got = [(e.type, e.cluster, e.node, e.text.split("\n\t")) for e in read(text.encode())]
    assert got == [(*head, [title, *lines]) for *head, title, lines in events if head[0] in set(EventType)]


@example(len(LOG.encode()) - 1, b"")  # two ends in a row
@given(st.integers(0, len(LOG)), st.binary(max_size=20))
def test_damage_does_not_hide_the_events_after_it(place, damage):
    last = event_log.event(5, 4, "Job terminated.", event_log.termination(-3))
    events = read(LOG.encode()[:place] + damage + b"\n...\n" + last.encode())
    assert (events[-1].cluster, events[-1].exit_code) == (4, -3)
    assert all(event.host and isinstance(event.reason, str) for event in events)
