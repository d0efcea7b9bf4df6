"""`drain`, with stand-ins for HTCondor's tools."""

from condor_dedicated.condor.tools import ToolOutput, Tools, ToolTimeout

OPEN_SLOT = """\
Name = "slot1@exec1"
Machine = "exec1"
DedicatedScheduler = "DedicatedScheduler@submit"
DedicatedDrain = undefined
Start = isUndefined(MY.DedicatedDrain) || Undefined
"""


def test_a_host_is_reported_open_though_the_schedd_does_not_answer(command, monkeypatch):
    def attempt(tools, tool, *arguments, env=None):
        if tool == "condor_reschedule":
            raise ToolTimeout(f"{tool} gave no answer")
        return ToolOutput(0, OPEN_SLOT, "")

    monkeypatch.setattr(Tools, "attempt", attempt)
    monkeypatch.setattr(Tools, "find", lambda tools, tool: tool)
    status, out, _ = command("drain", "exec1", "--cancel")
    assert (status, out.strip()) == (0, "Opened exec1.")
