"""Cgroups of version 1 for a test host, below those of the tests themselves."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.lab.host import wait_for

# HTCondor's name for each, and the controller
_CONTROLLERS = {"memory": "memory", "cpu,cpuacct": "cpuacct", "freezer": "freezer", "devices": "devices"}


@contextmanager
def binds():
    """For `Pool(binds=...)`, which must end first."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {name: f"/sys/fs/cgroup/{names}{path}" for _, names, path in rows for name in names.split(",")}
    if not own.keys() >= {*_CONTROLLERS.values()}:
        pytest.skip("needs cgroups of version 1")
    lent = {name: Path(own[name], f"lab-{uuid.uuid4().hex[:8]}") for name in _CONTROLLERS.values()}
    for path in lent.values():
        path.mkdir()
    try:
        yield {f"/cgroups/{name}": path for name, path in lent.items()}
    finally:
        for top in lent.values():
            for folder, _, _ in os.walk(top, topdown=False):
                wait_for(lambda: not Path(folder, "tasks").read_text(), f"{folder} to be empty")  # noqa: B023
                os.rmdir(folder)


def mount(host):
    """Before its daemons start."""
    host.run("mount -t tmpfs tmpfs /sys/fs/cgroup")
    for name, controller in _CONTROLLERS.items():
        place = f"/sys/fs/cgroup/{name}"
        host.run(
            f"mkdir {place}; mount --bind /cgroups/{controller} {place}; mount -o remount,rw,bind {place}"
        )
    host.write("/etc/condor/config.d/40-cgroups.config", "BASE_CGROUP = htcondor\n")
