import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.condor.config.readers import FileReader
from condor_dedicated.util.errors import Problem


def test_order_includes_and_prefixes(tmp_path):
    (tmp_path / "d").mkdir()
    for name, text in {
        "root": "LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/d\nLOCAL_CONFIG_FILE = $(CONFIG_ROOT)/local\nA = root",
        "d/2": "A = $(A) two\ninclude : $(CONFIG_ROOT)/included",
        "d/1": "a = $(A) one\nSTARTD.B = startd",
        "d/3.rpmnew": "A = skipped",
        "included": "A = $(A) $(UNSET:included)",
        "local": "A = $(A) local\nB = plain",
    }.items():
        (tmp_path / name).write_text(text)
    found = FileReader(tmp_path / "root").values(["A", "B", "C"], "STARTD")
    assert {name: one.value for name, one in found.items()} == {
        "A": "root one two included local",
        "B": "startd",
    }


@pytest.mark.parametrize(
    "text",
    ["include : $(CONFIG_ROOT)/root", "A = x\n" + "A = $(A)$(A)\n" * 40, "A = $(B)$(B)$(B)\nB = $(A)$(A)"],
)
def test_endless_configuration_is_refused(tmp_path, text):
    (tmp_path / "root").write_text(text)
    with pytest.raises(Problem):
        FileReader(tmp_path / "root").values(["A"], "STARTD")


PIECES = [
    "A",
    "B",
    " = ",
    "$(A)",
    "$(B:x)",
    "$(",
    "\n",
    "\r\n",
    "\\",
    "#",
    "if x",
    "endif",
    " @=e",
    "@e",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_line_endings_make_no_difference(tmp_path_factory, pieces):
    root = tmp_path_factory.getbasetemp() / "any-config"
    readings = []
    for ending in ("\n", "\r\n"):
        root.write_bytes("".join(pieces).replace("\r\n", "\n").replace("\n", ending).encode())
        try:
            readings.append(FileReader(root).values(["A", "B"], "STARTD"))
        except Problem as problem:
            readings.append(str(problem))
    assert readings[0] == readings[1]
