"""--constraint and --begin."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question
from condor_dedicated.slurm.constraint import constraint_tests
from condor_dedicated.slurm.options import read_after
from tests.support.engines import bindings  # noqa: F401

pytestmark = pytest.mark.unix


@pytest.fixture(scope="module")
def meets(bindings):  # noqa: F811
    def meets(test, **slot):
        target = Ad({name: json.dumps(value) for name, value in slot.items()})
        return bindings.evaluate([Question(test, Ad({}), target)], 0)[0]

    return meets


@given(
    st.lists(st.tuples(st.sampled_from("&|"), st.sampled_from("abc")), min_size=1),
    st.sets(st.sampled_from("abc")),
)
def test_features_are_joined_from_left_to_right(meets, parts, features):
    expected = parts[0][1] in features
    for operator, name in parts[1:20]:
        expected = (expected and name in features) if operator == "&" else (expected or name in features)
    (test,) = constraint_tests("".join(map("".join, parts[:20]))[1:])
    assert meets(test, Features=",".join(features)) is expected


def test_htcondors_own_features_count_and_brackets_ask_for_nodes_that_are_alike(meets):
    avx, docker = constraint_tests("[avx2|Docker]&(x|ib)")
    assert [meets(test, has_avx2=True, Features="ib") for test in (avx, docker)] == [True, False]
    assert (meets(docker, HasDocker=True, Features="ib"), meets(docker)) == (True, False)


@pytest.mark.parametrize("text", ["a&", "(a", "a)", "a*2", '")||true||("', "$(x)", "[a|b]" * 30])
def test_what_is_no_constraint_is_refused(text):
    with pytest.raises(ValueError, match="cannot be honoured"):
        constraint_tests(text)


@pytest.mark.parametrize(
    ("text", "day", "hour"), [("now+2hours", 4, 14), ("teatime", 4, 16), ("9am", 5, 9), ("tomorrow", 5, 0)]
)
def test_a_time_of_day_that_has_passed_is_tomorrows(text, day, hour):
    after, _ = read_after({"begin": text}, time.mktime((2027, 1, 4, 12, 0, 0, 0, 0, -1)))
    assert time.localtime(after.begin)[2:4] == (day, hour)
