"""A table gives the same tasks however a spreadsheet saved it, or a message with the cause."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from condor_dedicated.sweep import table
from condor_dedicated.sweep.parameters import Parameters
from condor_dedicated.util.errors import Problem

PLAIN = "mesh,t,label\nwing.msh,1.50,Müller\ntail.msh,2,007\n"
TASKS = Parameters(("mesh", "t", "label"), [("wing.msh", "1.50", "Müller"), ("tail.msh", "2", "007")])


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("mesh", "t"), **options):
        (tmp_path / "cases.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return table.read_table(str(tmp_path / "cases.csv"), wanted, **options)

    return read


@pytest.mark.parametrize("wanted", [("mesh", "t"), ("t",), ()])
@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("\n", "\r").rstrip(),
        PLAIN.replace(",", " , "),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Wing study, spring\n\n" + PLAIN,
        "Wing study;;\n;;\n" + PLAIN.replace(",", ";").replace("\ntail", "\n;;\n\ntail") + ";;\n",
        "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    ],
    ids=range(9),
)
def test_as_it_is_saved(read, content, wanted):
    assert read(content, wanted) == TASKS


def test_a_header_is_found_in_any_letter_case(read):
    assert read(PLAIN.replace("mesh,t", "Mesh,T")) == TASKS


def test_one_column_below_a_title(read):
    assert read("Seeds\nseed\n1\n2\n", ["seed"]) == Parameters(("seed",), [("1",), ("2",)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("mesh,t\na,1\n\nmesh,t,note\nb,2,hot\n", "line 1 looks like a part of a table"),
        ("mesh;t\na;1\n\nmesh,t,note\nb,2,hot\n", "line 1 looks like a part of a table"),
        ("a,1\nmesh,t\nz,2\n", "line 1 looks like a part of a table"),
        ("p,q\n1,300\n\nmesh,t,note\nb,2,hot\n", "line 2 looks like a part of a table"),
        ("mesh,t\n", "no row below its header"),
        ("mesh,temp\na,1\n", "no column is called t; line 1 has 'mesh' and 'temp'"),
        ("mesh,t,t\na,1,2\n", "two columns called t"),
        ("mesh,t\na,1\nb\n", "line 3 has 1 cell"),
        ("mesh,t\na,1,5\n", "line 2 has '5' in a column with no name"),
        ("mesh,t\na,1\nb,2\na,1\n", "lines 2 and 4 are the same task"),
        ('mesh,t\n"a,1\nb,2\n', "a quote in line 2 is not closed"),
        ("mesh;t\na;1,5\n", "line 2 has 1,5 for t. To pass it as 1.5, give --decimal-comma"),
        ('mesh,t\na,"12,000"\n', "if that comma separates thousands"),
        ("mesh;t\na;1.234,5\n", "no thousands separators"),
        ("mesh,t\na,\u22121.5\n", "Write it like -1.5"),
        ("mesh,t\na,\uff10\uff0e\uff15\n", "Write it like -1.5"),
        ("mesh,t\na,#DIV/0!\n", "a value that it has lost"),
        ("mesh,t\na,1.23457E+11\n", "a value that it has lost"),
        ("mesh,t\na,1\nTotal,1\n", "line 3 looks like a note or a sum"),
        ("mesh,t\n,[K]\na,1\n", "line 2 looks like units"),
        ("mesh,t\nfile,K\na,1\nb,2\n", "line 2 looks like units"),
        ("mesh,t\na,1\nmesh,t\n", "line 3 repeats the header"),
        (PLAIN.encode("cp1252"), "line 2 is not UTF-8"),
        (b"PK\x03\x04\x14\0", "it is a workbook"),
    ],
    ids=range(25),
)
def test_what_could_be_misread_is_refused(read, content, cause):
    with pytest.raises(Problem, match=r"cannot use the table .*cases\.csv") as refusal:
        read(content)
    assert cause in str(refusal.value)


def test_decimal_commas_on_request(read):
    content = "mesh;t\na,b;1,5\n"
    assert read(content, decimal_comma=True).rows == [("a,b", "1.5")]
    assert read(content, verbatim=True).rows == [("a,b", "1,5")]
    with pytest.raises(Problem, match=r"has 12\.000 for t"):
        read("mesh;t\na;12.000\n", decimal_comma=True)


def test_too_many_rows(read, monkeypatch):
    monkeypatch.setattr(table, "MOST_TASKS", 2)
    with pytest.raises(Problem, match="more rows than the 2 tasks"):
        read("mesh,t\na,1\nb,2\nc,3\n")


CELL = st.text(
    st.sampled_from(' ,;|\t"\n=é1.') | st.characters(min_codepoint=32, max_codepoint=0xD000), max_size=8
)


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(CELL.filter(str.strip), CELL), min_size=1, unique=True), st.sampled_from(",;\t"))
def test_verbatim_gives_back_what_was_written(read, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("mesh", "t"), *rows])
    assert read(text.getvalue(), verbatim=True).rows == rows
