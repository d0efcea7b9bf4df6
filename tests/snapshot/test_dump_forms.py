import json
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import quote
from condor_dedicated.classads.json_form import parse_json
from condor_dedicated.classads.long_form import Attributes, parse_long, parse_pieces
from condor_dedicated.classads.xml_form import parse_xml
from condor_dedicated.snapshot.saved.read import read_snapshot
from tests.snapshot.samples import DATA, read_files

DUMPS = DATA / "dumps"
printable = st.text(st.characters(exclude_categories=("C", "Zl", "Zp")), max_size=20)


@pytest.mark.parametrize("form", ["json", "xml"])
@pytest.mark.parametrize("kind", ["slots", "jobs"])
def test_every_form_gives_the_same_ads(kind, form):
    assert read_snapshot([str(DUMPS / f"{kind}.{form}")]) == read_snapshot([str(DUMPS / f"{kind}.long")])


def test_old_escapes_become_new_ones():
    (slot,) = read_snapshot([str(DUMPS / "slots.long")]).slots
    assert slot.string("Tools") == "C:\\Program Files\\new\\"
    assert slot.string("Odd") == 'a <b> & "c" é'
    assert r'regexp("^exec\\d",Machine)' in slot["Start"]


def test_a_path_may_end_in_a_backslash_inside_an_expression():
    (ad,), unreadable = parse_long('A = Dir == "C:\\x\\" && B\n')
    assert (ad["A"], unreadable) == (r'Dir == "C:\\x\\" && B', 0)


@pytest.mark.parametrize(
    "line", ['A = "open', "A = (1 + 2", "A = 1 +", "A =", "A == 1", "= 1", "A = 1;", "A = }"]
)
def test_a_damaged_line_is_counted(line):
    ads, unreadable = parse_long(f"B = 2\n{line}\n")
    assert ([dict(ad) for ad in ads], unreadable) == ([{"b": "2"}], 1)


@given(st.text('ab \\"é', max_size=12))
def test_any_string_survives_the_long_form(text):
    (ad,), _ = parse_long('A = "' + text.replace('"', '\\"') + '"\n')
    assert ad.string("A") == text


@given(printable)
def test_any_string_survives_json(text):
    assert parse_json(json.dumps([{"A": f"x{text}"}]), 0).ads[0].string("A") == f"x{text}"


@given(printable)
def test_any_string_survives_xml(text):
    body = escape(quote(text)[1:-1].replace('\\"', '"'))
    assert parse_xml(f'<classads><c><a n="A"><s>{body}</s></a></c></classads>', 0).ads[0].string("A") == text


@pytest.mark.parametrize("form", ["json", "xml"])
def test_a_cut_document_keeps_the_ads_before_the_cut(tmp_path, form):
    whole = (DUMPS / f"slots.{form}").read_bytes().decode()
    start, end = (
        (whole.index("{"), whole.rindex("]")) if form == "json" else (whole.index("<c>"), whole.rindex("<"))
    )
    text = whole[:end] + ("," if form == "json" else "") + whole[start : start + 300]
    snapshot = read_files(tmp_path, {"dump": text})
    assert (len(snapshot.slots), snapshot.partial) == (1, {"slots"})
    (gap,) = snapshot.gaps
    assert gap.what == "dump"
    assert int(gap.why.rpartition("cut short at line ")[2]) >= whole.count("\n")


def test_xml_entities_are_never_expanded():
    text = '<?xml version="1.0"?><!DOCTYPE x [<!ENTITY e "boom">]><classads><c><a n="A"><s>&e;</s></a></c>'
    dump = parse_xml(text, 0)
    assert (dump.ads, dump.broken) == ([], text.index("<c>"))


def test_brackets_that_never_close_are_damage():
    assert parse_json('[{"A":' + "[" * 100_000, 0).broken is not None


@given(
    st.lists(st.sampled_from(["A = 1", 'B = "x"', "C = A + 1", "?", "\n", "\n", "\n\n"])), st.integers(1, 9)
)
def test_output_may_be_cut_into_pieces_anywhere(parts, size):
    text = "".join(parts)
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    assert parse_pieces(pieces, Attributes()) == parse_long(text)
