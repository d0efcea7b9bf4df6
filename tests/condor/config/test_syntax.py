import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.config.syntax import Macros, assignment, split_list, split_paths, statements


def settings(text, continued=True):
    found = (assignment(line, "file", number) for number, line in statements(text.split("\n"), continued))
    return {one.name.upper(): one for one in found if one}


@pytest.mark.parametrize(
    ("value", "folders"),
    [
        ("/usr/share/condor/config.d,/etc/condor", ["/usr/share/condor/config.d", "/etc/condor"]),
        (" /a  /b , /c,", ["/a", "/b", "/c"]),
        (r"C:\PROGRA~1\condor\config D:\site", [r"C:\PROGRA~1\condor\config", r"D:\site"]),
        (r"C:\Program Files\condor\config", [r"C:\Program Files\condor\config"]),
        ("", []),
        (None, []),
    ],
)
def test_split_paths(value, folders):
    assert split_paths(value) == folders


@given(
    st.lists(st.sampled_from(["/a", "/etc/condor/config.d", r"C:\condor", "/with space"])),
    st.sampled_from([",", " ", "\t", " , ", "  "]),
)
def test_any_separator_gives_the_same_paths(paths, separator):
    assert split_paths(separator.join(paths)) == paths


def test_split_list():
    assert split_list(" master,Startd  SCHEDD ,") == ["MASTER", "STARTD", "SCHEDD"]


@pytest.mark.parametrize(
    ("text", "raws"),
    [
        ("a=1\r\n  B =  \nC =!x", {"A": "1", "B": "", "C": "!x"}),
        ("A = 1 \\\n# remark\n  2\nB = 3", {"A": "1 2", "B": "3"}),
        ("A @=end\n x &&\n B = y\n@end\nC = 1", {"A": "x && B = y", "C": "1"}),
        ("A @=end\n never ended", {"A": "never ended"}),
        ("A == 1\nB =?= 1\nC =!= 1\n# D = 1", {}),
    ],
)
def test_assignments(text, raws):
    assert {name: one.raw for name, one in settings(text).items()} == raws


def test_a_backslash_in_a_tool_s_output_continues_nothing():
    assert settings("A = C:\\\nB = 1", continued=False)["A"].raw == "C:\\"


@pytest.mark.parametrize(
    ("text", "complete", "partial"),
    [
        ("A = $(b)$(B)\nB = 1", "11", "11"),
        ("A = $(UNSET:$(B))\nB = 1", "1", "1"),
        ("A = $(B:2)$(B)\nB =", "2", "2"),
        ("A = $(UNSET)/x", "/x", None),
        ("A = $ENV(SYNTAX_TEST)", "here", None),
        ("A = $RANDOM_INTEGER(1, 2)", "$RANDOM_INTEGER(1, 2)", None),
        ("A = $(B)\nB = $(A)", None, None),
    ],
)
def test_macros(monkeypatch, text, complete, partial):
    monkeypatch.setenv("SYNTAX_TEST", "here")
    assert [Macros(settings(text), known).value("A") for known in (True, False)] == [complete, partial]
