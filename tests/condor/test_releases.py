import pytest

from condor_dedicated.condor import releases
from condor_dedicated.condor.releases import Releases, parse_release, parse_series

ROWS = {name: row for name, row in vars(releases).items() if isinstance(row, Releases)}


@pytest.mark.parametrize(
    ("text", "release"),
    [
        ("$CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 PackageID: 23.9.6-1 $", (23, 9, 6)),
        ('"$CondorVersion: 8.8.15 Jul 29 2021 $"', (8, 8, 15)),
        ("25.14.1", (25, 14, 1)),
        ("undefined", None),
        (None, None),
    ],
)
def test_a_release_is_read_from_any_form_of_condor_version(text, release):
    assert parse_release(text) == release


def test_a_series_is_nothing_but_its_numbers():
    assert [parse_series(text) for text in (" 24.0", "24.0.3")] == [(24, 0), (24, 0)]
    assert [parse_series(text) for text in ("24", "v24.0", "24.0.3.1")] == [None, None, None]


@pytest.mark.parametrize("name", ROWS)
def test_a_row_s_ranges_are_in_order_and_hold_no_unknown_release(name):
    bounds = [bound for pair in ROWS[name].ranges for bound in pair]
    assert bounds == sorted(bounds)
    assert None not in ROWS[name]


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("FORGETS_IDLE_JOBS", "25.13.2 25.14.1", "23.9.6 24.0.1 25.12.2"),
        ("IGNORES_RESCHEDULE", "25.14.1", "24.0.1 25.13.2"),
        ("HAS_PERIODIC_VACATE", "23.2.0", "23.0.28 23.1.0"),
        ("CRASHES_ON_MISSING_JOB", "23.8.1 23.10.24 24.0.7 24.7.3", "23.0.24 23.7.2 23.10.25 24.0.8 24.8.1"),
        ("CRASHES_WITH_SEVERAL_IDLE", "10.2.0 23.0.24 23.1.0 23.9.6", "10.1.3 23.0.25 23.10.25 25.0.1"),
        ("LACKS_CRASH_FIX", "9.0.11 9.12.0 10.0.7 10.9.0 25.10.1", "9.0.12 10.0.8 23.0.25 25.11.0"),
    ],
)
def test_the_releases_on_either_side_of_a_change(name, inside, outside):
    found = [text for text in f"{inside} {outside}".split() if parse_release(text) in ROWS[name]]
    assert found == inside.split()
