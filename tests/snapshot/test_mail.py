"""Evidence that went through a mail program gives the clean result, or a refusal that names the cause."""

import html
import quopri
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.util.errors import Problem
from tests.snapshot.samples import CORPUS, DATA, read_case, read_files, recorded

pytestmark = pytest.mark.unix

SUMMARY = "exec1.lab.test.config-summary"
FORMS = [
    *(CORPUS / "ok-static" / name for name in ("slots.txt", "jobs.txt", "SchedLog", SUMMARY)),
    *(DATA / "dumps" / name for name in ("slots.json", "jobs.xml")),
    DATA / "snapshots" / "version-1.json",
]
ADDRESS = r"[\w.-]+@[\w-]+(?:\.[\w-]+)+"


def by_line(change):
    return lambda text: "\n".join(map(change, text.split("\n")))


def curled(text):
    return re.sub(r'(?<![^\s(\[{,=])"', "\u201c", text).replace('"', "\u201d").replace("'", "\u2019")


def linked(form):
    return lambda text: re.sub(ADDRESS, lambda found: form.format(found[0]), text)


def wrapped(width, **options):
    return by_line(lambda line: textwrap.fill(line, width, **options))


def folded(width):
    return by_line(lambda line: "\n".join(re.findall(f".{{1,{width}}}", line)))


def whole_case(folder, case, change):
    names = [path.name for path in sorted((CORPUS / case).iterdir())]
    return read_files(folder, {name: change(recorded(name, case)) for name in names})


@pytest.mark.parametrize(
    "change",
    [
        by_line(lambda line: f"> {line}".rstrip()),
        by_line(lambda line: f">> > {line}"),
        by_line(lambda line: f">\xa0{line}"),
        by_line(lambda line: f"\xa0\xa0\xa0 {line}"),
        lambda text: text.replace("  ", "\xa0 "),
        lambda text: "On Monday, Al wrote:\n> " + text.replace("\n", "\n> ") + "\n\nAny idea?\n",
    ],
)
@pytest.mark.parametrize("path", FORMS, ids=lambda path: path.name)
def test_quoting_and_indenting_change_nothing(tmp_path, path, change):
    text = path.read_text(encoding="utf-8")
    assert read_files(tmp_path, {path.name: change(text)}) == read_snapshot([str(path)])


@pytest.mark.parametrize(
    "change",
    [
        curled,
        linked("{0}<mailto:{0}>"),
        linked("{0} <mailto:{0}>"),
        linked("[{0}](mailto:{0})"),
        linked("<mailto:{0}|{0}>"),
        lambda text: curled(linked("{0}<mailto:{0}>")(text)),
    ],
)
def test_curls_and_links_are_undone(tmp_path, change):
    assert whole_case(tmp_path, "ok-static", change) == read_case("ok-static")
    for path in FORMS[4:]:
        text = path.read_text(encoding="utf-8")
        assert read_files(tmp_path, {path.name: change(text)}) == read_snapshot([str(path)])


@pytest.mark.parametrize("encode", [lambda text: quopri.encodestring(text.encode()), html.escape])
def test_the_source_of_a_mail_or_a_page(tmp_path, encode):
    assert read_files(tmp_path, {"m": encode(recorded("slots.txt"))}).slots == read_case("ok-static").slots


def test_curls_that_are_really_in_the_configuration_stay(tmp_path):
    files = {"slots.txt": recorded("slots.txt", "unquoted"), SUMMARY: curled(recorded(SUMMARY))}
    assert read_files(tmp_path, files).configs[0].value("DedicatedScheduler").startswith("\u201c")
    with pytest.raises(Problem, match=r"a mail program may have curled the quotes in exec1.*attachment"):
        read_files(tmp_path, {name: curled(text) for name, text in files.items()})


def test_a_curled_summary_without_slots_counts_only_if_a_straight_quote_came_through(tmp_path):
    with pytest.raises(Problem, match=r"DedicatedScheduler has curly quotes.*a mail program may have"):
        read_files(tmp_path, {SUMMARY: curled(recorded(SUMMARY))})
    (config,) = read_files(tmp_path, {SUMMARY: curled(recorded(SUMMARY)) + 'Rack = "a"\n'}).configs
    assert config.value("DedicatedScheduler").startswith("\u201c")


def test_a_link_that_is_really_in_the_name_stays(tmp_path):
    name = "DedicatedScheduler@submit.lab.test"
    snapshot = whole_case(tmp_path, "ok-static", lambda text: text.replace(name, f"{name}<mailto:{name}>"))
    assert "mailto" in snapshot.slots[0]["DedicatedScheduler"]
    assert "mailto" in snapshot.configs[0].value("DedicatedScheduler")


def test_a_line_that_is_half_curled_is_damage(tmp_path):
    text = recorded("slots.txt").replace("\nState =", '\nStart2 = A == \u201ca\u201d || A == "b"\nState =')
    assert read_files(tmp_path, {"s": text}).partial == {"slots"}


@settings(max_examples=60)
@given(
    st.sampled_from(FORMS),
    st.builds(folded, st.integers(60, 130))
    | st.builds(
        wrapped, st.integers(60, 130), break_long_words=st.booleans(), break_on_hyphens=st.booleans()
    ),
)
def test_wrapped_text_is_never_misread(tmp_path_factory, path, wrap):
    files = {path.name: wrap(path.read_text(encoding="utf-8"))}
    try:
        snapshot = read_files(tmp_path_factory.mktemp("wrapped"), files)
    except Problem as problem:
        assert re.match(rf"line \d+ of {path.name} was wrapped, as a mail program does", str(problem))
    else:
        assert snapshot == read_snapshot([str(path)])


def test_a_wrapped_log_is_joined_again(tmp_path):
    assert (
        read_files(
            tmp_path,
            {"log": wrapped(72, break_long_words=False, break_on_hyphens=False)(recorded("SchedLog"))},
        ).log
        == read_case("ok-static").log
    )


@pytest.mark.parametrize("name", ["slots.txt", SUMMARY])
def test_words_after_a_dump_are_neither_a_wrapped_line_nor_an_ad(tmp_path, name):
    text = (
        f"{recorded(name)}\nThe nodes have START = True.\nAnd a last line, which is long enough to wrap.\nAl"
    )
    assert read_files(tmp_path, {name: text}) == read_files(tmp_path, {name: recorded(name)})


def test_lines_that_their_author_continued_are_not_wrapped(tmp_path):
    submit_file = (
        'requirements = (Machine == "exec1.example.org") || \\\n    (Machine == "exec2.example.org")\n'
    )
    script = "result = simulate(lattice_size, temperature, steps,\n                  seed)\n"
    files = {"mail": f"{submit_file}\n{recorded('slots.txt')}", "job.sub": submit_file, "sim.py": script}
    snapshot = read_files(tmp_path, files)
    assert (snapshot.slots, snapshot.partial) == (read_case("ok-static").slots, set())
