"""Which texts pass for keys."""

import pytest

from condor_dedicated.jobs.submit.credentials import is_credential

STARTS = ["ghp_", "ghr_", "github_pat_", "glpat-", "hf_", "xoxb-", "sk-", "AKIA"]


@pytest.mark.parametrize("token", [*(start + "A" * 30 for start in STARTS), "eyJ" + "a" * 10 + ".eyJ"])
def test_a_token_counts_where_it_starts_a_word_and_is_long_enough(token):
    texts = [token, f"x={token}", f"task{token}", token[:12]]
    assert [is_credential("NOTE", text) for text in texts] == [True, True, False, False]
