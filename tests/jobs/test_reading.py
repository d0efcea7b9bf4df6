"""The event log as it grows, and the probe's report."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.event_log import EventLog, EventType
from condor_dedicated.jobs.probe import StageStatus, probed_stages, read_probe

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
        events = log.read()
        for cut in [*sorted(cuts), len(content)]:
            path.write_bytes(content[:cut])
            events += log.read()
    one, zero, killed, held, ended = events
    assert [(e.node, e.host) for e in (one, zero)] == [(1, "exec1.lab.test"), (0, "exec2.lab.test")]
    assert (killed.exit_code, held.reason) == (137, "Cannot read é")
    assert (ended.type, ended.exit_code) == (EventType.TERMINATED, 7)


@pytest.mark.parametrize(
    ("fault", "wanted", "failure"),
    [
        ({}, None, None),
        ({"chirp": False}, None, "condor_chirp does not work on node 1 (b)"),
        ({"arrived": False, "chirp": None}, None, "node 1 (b) never reached node 0 (a)"),
        ({"unreachable": [0]}, None, "node 1 (b) cannot connect to node 0 (a)"),
        ({"mpis": [{"name": "lam", "mpicc": None}]}, None, "no MPI is on every node"),
        ({}, "openmpi", "openmpi is not on every node"),
    ],
)
def test_a_fault_fails_its_own_stage(fault, wanted, failure):
    fine = {"arrived": True, "chirp": True, "unreachable": [], "mpis": [{"name": "mpich", "mpicc": None}]}
    nodes = [{"node": 0, "host": "a", **fine}, {"node": 1, "host": "b", **fine, **fault}]
    probe = read_probe("a {banner}\n" + json.dumps({"schema": 1, "error": None, "nodes": nodes}))
    failed = (stage.summary for stage in probed_stages(probe, wanted) if stage.status is StageStatus.FAILED)
    assert next(failed, None) == failure


@pytest.mark.parametrize("output", ["", '"schema"', '{"schema": 1, "nod', '{"schema": 1}'])
def test_a_missing_report_is_not_taken_for_one(output):
    assert read_probe(output) is None
