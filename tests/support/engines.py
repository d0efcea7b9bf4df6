"""Fixtures for the two engines that evaluate expressions."""

import os
import shlex

import pytest

from condor_dedicated.condor.status_engine import StatusEngine
from condor_dedicated.condor.tools import Tools
from tests.lab import image


@pytest.fixture(scope="session")
def bindings():
    pytest.importorskip("classad2", reason="HTCondor has no bindings for this platform")
    from condor_dedicated.condor.bindings import BindingsEngine

    return BindingsEngine()


@pytest.fixture(scope="session")
def tools_folder(tmp_path_factory):
    """A folder with a condor_status that runs the one in the test hosts' image, on this machine's files."""
    root = image.base()
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    libraries = os.pathsep.join(map(str, [loader.parent, root / "usr/lib", root / "usr/lib/condor"]))
    command = shlex.join(map(str, [loader, "--library-path", libraries, root / "usr/bin/condor_status"]))
    script = tmp_path_factory.mktemp("tools") / "condor_status"
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script.parent


@pytest.fixture(scope="session")
def status(tools_folder):
    class ImageTools(Tools):
        def find(self, tool):
            return str(tools_folder / tool)

    return StatusEngine(ImageTools(timeout=120))


@pytest.fixture(
    scope="session",
    params=[pytest.param("bindings", marks=pytest.mark.unix), pytest.param("status", marks=pytest.mark.pool)],
)
def engine(request):
    return request.getfixturevalue(request.param)
