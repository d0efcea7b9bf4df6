"""A submit file's ads, with stand-ins for HTCondor's tools."""

import os

import pytest

from condor_dedicated.condor.submit_file import dry_run
from condor_dedicated.condor.tools import ToolOutput, Tools


@pytest.mark.unix
def test_the_owner_is_this_processs_user_whatever_su_left_in_the_environment(tmp_path, monkeypatch):
    import pwd

    said = {"condor_submit": "ClusterId = 1\nProcId = 0\n", "condor_config_val": "SUBSYSTEM = SCHEDD\n"}
    monkeypatch.setattr(
        Tools, "attempt", lambda _, tool, *words, env=None: ToolOutput(0, said.get(tool, ""), "")
    )
    monkeypatch.setenv("LOGNAME", "someone-else")
    (tmp_path / "job.sub").write_text("queue\n")
    (job,) = dry_run(Tools(), tmp_path / "job.sub")
    assert job.string("Owner") == pwd.getpwuid(os.geteuid()).pw_name
