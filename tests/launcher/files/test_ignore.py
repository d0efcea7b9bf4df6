""".batchignore is read as git reads .gitignore."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from condor_dedicated.launcher.shared.ignore import Ignore, literal

pytestmark = pytest.mark.unix
FILES = ["a/a/a", "a/a/b.c", "a/b", "b/a", "b/[", "b.c", "c d", "#a", "!a", "*"]
PARTS = st.sampled_from(
    ["a", "b", "*", "**", "?", "*.c", "[ab]", "[^a]", "c d", "\\#a", "\\!a", "\\*", "\\["]
)
LINES = st.builds(
    lambda start, parts, end: start + "/".join(parts) + end,
    st.sampled_from(["", "", "/", "!", "!/", "#"]),
    st.lists(PARTS, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", "  "]),
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(LINES, max_size=4))
def test_git_leaves_out_the_same_files(tmp_path, lines):
    if not (tmp_path / ".git").exists():
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        for path in (tmp_path / name for name in FILES):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    (tmp_path / ".git/patterns").write_text("\n".join(lines))
    kept = subprocess.check_output(["git", "ls-files", "-ozX", ".git/patterns"], cwd=tmp_path, text=True)
    ignore = Ignore("/top", lines)
    assert {name for name in FILES if not ignore.covers(f"/top/{name}", False)} == set(kept.split("\0")[:-1])


@given(st.text(st.sampled_from("ab*?[]^!\\ #"), min_size=1))
def test_a_literal_path_matches_itself_alone(name):
    ignore = Ignore("/", [literal(f"/top/{name}")])
    assert [ignore.matches(path, False) for path in (f"/top/{name}", f"/top/{name}a")] == [True, False]
