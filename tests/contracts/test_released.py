"""Nothing that a release's manual shows may go. released.txt has those of surface.py's facts."""

from pathlib import Path

import pytest

from tests.contracts.surface import surface

HERE = Path(__file__).parent


@pytest.mark.unix
def test_everything_that_was_released_is_still_there():
    released = set((HERE / "released.txt").read_text(encoding="utf-8").splitlines())
    assert {line.split()[0] for line in released} == {
        *("api", "command", "finding", "json", "launcher", "nagios", "prometheus", "schema")
    }
    assert sorted(released - surface()) == []
