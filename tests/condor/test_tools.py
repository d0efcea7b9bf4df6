import os
import sys

import pytest

from condor_dedicated.condor.tools import ToolMissing, Tools, ToolTimeout

PYTHON = sys.executable


def test_streamed_output_is_whole_and_comes_with_the_status():
    code = "import sys; sys.stdout.buffer.write('\\xe9\\r\\n'.encode() * 99999); sys.exit('oh')"
    output, text = Tools(timeout=60).stream("".join, PYTHON, "-c", code)
    assert (output.status, output.complaint) == (1, "oh")
    assert text == "\xe9\n" * 99999


def test_a_streaming_tool_has_the_time_limit_too():
    with pytest.raises(ToolTimeout):
        Tools(timeout=0.2).stream("".join, PYTHON, "-c", "import time; print(1, flush=True); time.sleep(60)")
    with pytest.raises(ToolMissing):
        Tools().stream("".join, os.path.join("no", "such-tool"))
