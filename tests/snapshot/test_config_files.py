import os

import pytest

from condor_dedicated.condor.config import Setting
from condor_dedicated.condor.config.fragment import with_checksum
from condor_dedicated.snapshot.live.config_files import config_files
from condor_dedicated.snapshot.model import HostConfig, Origin


def listed(folder, files, local=""):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (folder / name).chmod(0o644)
    values = {"LOCAL_CONFIG_DIR": f"{folder}-absent, {folder}", "LOCAL_CONFIG_FILE": str(local)}
    return config_files(HostConfig("h", Origin.DISK, {k: Setting(k, v, v) for k, v in values.items()}))


def test_files_come_in_reading_order_with_their_lines(tmp_path):
    folder, local = tmp_path / "config d", tmp_path / "a.local"
    folder.mkdir()
    local.write_text("# DedicatedScheduler = 1\nstartd.dedicatedscheduler=$(X)\n")
    files = listed(folder, {"b.bak": "", "a.rpmnew": 'DedicatedScheduler = "x"\r\n'}, local)
    assert [(os.path.basename(it.path), it.read) for it in files] == [
        ("a.rpmnew", False),
        ("b.bak", True),
        ("a.local", True),
    ]
    assert [(line.value, line.raw, line.line) for it in files for line in it.scheduler_lines] == [
        ('"x"', '"x"', 1),
        (None, "$(X)", 2),
    ]


@pytest.mark.parametrize(
    ("content", "faults"),
    [
        ("A = 1\n".encode("utf-8-sig"), ("bom",)),
        ("A = 1\n".encode("utf-16"), ("utf-16",)),
        ("EXECUTE = D:\\run\\\r\nA = 1\r\n", ("trailing-backslash",)),
        ("START = a && \\\n  b == 1\nA = 1\n", ()),
        ("AD = [ \\\n  a = 1; \\\n  b = 2 ]\n", ()),
        (with_checksum("A = 1\n"), ()),
        (with_checksum("A = 1\n") + "B = 2\n", ("edited",)),
    ],
    ids=range(7),
)
def test_faults(tmp_path, content, faults):
    assert listed(tmp_path, {"x": content})[0].faults == faults
