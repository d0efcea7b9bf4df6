"""--each, placeholders, and the names of tasks' folders."""

import re
import unicodedata
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.jobs.model.spec import InvalidOption
from condor_dedicated.sweep.names import TaskNames
from condor_dedicated.sweep.parameters import MOST_TASKS, combined, read_each
from condor_dedicated.sweep.template import Template, placeholders


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x=1..3", "1 2 3"),
        ("x = 1.50, 2.5e3,abc", "1.50 2.5e3 abc"),
        ("x=3..1", "3 2 1"),
        ("x=-1..1,10", "-1 0 1 10"),
        ("x=0..10..4", "0 4 8"),
        ("x=0.1..0.3..0.1", "0.1 0.2 0.3"),
        ("x=008..010", "008 009 010"),
        ("x=../a,b..c,k=v", "../a b..c k=v"),
    ],
)
def test_values_keep_their_spelling(text, values):
    assert read_each(text).rows == [(value,) for value in values.split()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed", "is not like"),
        ("=1", "is not like"),
        ("x=", "empty value"),
        ("x=1,,2", "empty value"),
        ("x=1..3,2", "the value 2 twice"),
        ("x=1..", "no range"),
        ("x=1...5", "no range"),
        ("x={1..5}", "no range"),
        ("x=1..1e3", "no range"),
        ("x=1..5..0", "no range"),
        ("x=0.5..2", "no range"),
        (f"x=1..{10**25}", f"more than the {MOST_TASKS:,}"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(InvalidOption, match=cause):
        read_each(text)


def test_combinations_are_counted_before_they_are_made():
    assert combined([read_each("a=1,2"), read_each("b=x,y")], False).rows == [*zip("1122", "xyxy")]
    with pytest.raises(InvalidOption, match="1,000,000,000,000 tasks are more than the 200,000"):
        combined([read_each(f"{name}=1..1000") for name in "abcd"], False)
    with pytest.raises(InvalidOption, match="more than the 10,000 that a sweep with -N"):
        combined([read_each("a=0..10000")], True)
    with pytest.raises(InvalidOption, match="two parameters are called a"):
        combined([read_each("a=1"), read_each("a=2")], False)


@pytest.mark.parametrize(
    ("word", "filled"),
    [
        ("--in={a}/{mesh size}.msh", "--in={mesh size}/2.msh"),
        ("{{a}} {{print}} ${HOME} {} {print $1}", "{a} {print} ${HOME} {} {print $1}"),
        ('{"k":{mesh size}}', '{"k":2}'),
    ],
)
def test_only_placeholders_are_replaced(word, filled):
    assert Template(word, ["a", "mesh size"]).fill(["{mesh size}", "2"]) == filled


def test_a_misspelt_placeholder_is_refused():
    assert placeholders(["{sede}", "${HOME}{{x}}{t}"]) == ["sede", "t"]
    with pytest.raises(InvalidOption, match=r"\{sede\} is no parameter; the sweep has seed"):
        Template("{sede}", ["seed"])


AWKWARD = st.text('aAsSß\u0131iIéÉe\u0301.,=~% /\\:*"\n\udcff', max_size=4) | st.text(max_size=200)


@given(st.sampled_from(["x", "con.x", ".x", "-x", "a/b"]), st.lists(st.tuples(AWKWARD, AWKWARD), unique=True))
def test_no_two_tasks_share_a_folder_on_any_system(first, rows):
    names = TaskNames([first, "y"])
    found = [names.add(row) for row in rows]
    for fold in (str.upper, str.lower, lambda name: unicodedata.normalize("NFD", name).casefold()):
        assert len(set(map(fold, found))) == len(rows)
    for name, row in zip(found, rows):
        assert len(name.encode()) <= 120
        assert not re.search(r'[<>:"/\\|?*$\s\x00-\x1f]|\.$|^[.-]|^con\.', name)
        if "~" not in name:
            assert (
                tuple(unquote(part.split("=")[1], errors="surrogateescape") for part in name.split(","))
                == row
            )


def test_names_are_readable_and_avoid_those_of_an_earlier_sweep():
    names = TaskNames(["seed", "t"], taken=["seed=1,t=A"])
    assert names.add(["1", "1.5"]) == "seed=1,t=1.5"
    assert re.fullmatch("seed=1,t=a~[0-9a-f]{8}", names.add(["1", "a"]))
