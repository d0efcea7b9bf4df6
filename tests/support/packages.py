"""The four packages of this checkout, built once for all tests. Test hosts see them at FOLDER."""

import hashlib
import shutil
from functools import cache

import pytest

from tests.lab import image

FOLDER = "/opt/packages"
_SOURCES = (".ci", "condor_dedicated", "config_templates", "wrappers")


@cache
def built():
    if not shutil.which("micromamba"):
        pytest.skip("the Windows package's Python comes from conda-forge, which needs micromamba")
    found = (path for name in _SOURCES for path in (image.CHECKOUT / name).rglob("*"))
    files = sorted(path for path in found if path.is_file() and "__pycache__" not in path.parts)
    digest = hashlib.sha256((image.CHECKOUT / "pyproject.toml").read_bytes())
    for path in files:
        digest.update(bytes(path.relative_to(image.CHECKOUT)) + path.read_bytes())

    def build(folder):
        image.provide("rpmbuild", "rpm")  # or the script's apt would meet another test's
        image.shell(f"chmod 755 {folder}; '{image.CHECKOUT}/.ci/package' {folder}")

    return image.cached(f"packages-{digest.hexdigest()[:8]}", build)


def package(kind):
    (path,) = built().glob(f"*.{kind}")
    return path


def on_host(kind):
    return f"{FOLDER}/{package(kind).name}"


def without_checkout(host):
    """Leave a test host without the checkout's program, and with no pip or route by which to get one."""
    host.run("""
        rm /usr/local/bin/condor-dedicated
        umount /opt/checkout/* /opt/dependencies
        if python3 -m pip || ip route | grep default; then exit 1; fi
    """)
