"""File-system faults, on pyfakefs."""

import errno
import os
import stat
import sys
from pathlib import Path

import pytest
from pyfakefs import helpers

from condor_dedicated.configure import install
from condor_dedicated.util.files import shipped
from condor_dedicated.util.platform import Platform

NAME = ("--scheduler", "submit.example.org")
PREFER = (*NAME, "--policy", "prefer")


@pytest.fixture
def fragment(run, fs, monkeypatch):
    """An installed fragment, on a disk of its own."""
    fs.add_real_directory(Path(install.__file__).parents[2] / "config_templates")
    assert shipped("config_templates").is_dir()
    condor = Path("/disk/condor").absolute()
    fs.add_mount_point(str(condor.parent), total_size=1 << 22)
    fs.create_file(condor / "condor_config", contents="LOCAL_CONFIG_DIR = $(CONFIG_ROOT)/config.d\n")
    monkeypatch.setenv("CONDOR_CONFIG", str(condor / "condor_config"))
    assert run(*NAME).status == 0
    return condor / "config.d/80-dedicated.config"


def state(fragment):
    return {path: path.is_file() and path.read_bytes() for path in fragment.parents[1].rglob("*")}


def failure(run, fragment, *flags):
    before = state(fragment)
    done = run(*flags)
    assert (done.status, state(fragment)) == (1, before)
    return done.err


@pytest.mark.unix
@pytest.mark.parametrize("free", [0, 100, 2500, 4500])
def test_a_disk_that_fills_at_any_point(run, fs, fragment, free):
    fragment.write_bytes(fragment.read_bytes() + b"# mine\n")
    fs.set_disk_usage(fs.get_disk_usage(str(fragment)).used + free, str(fragment))
    assert "Free some space" in failure(run, fragment, *PREFER, "--force")


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_an_error_at_any_step(run, fragment, monkeypatch, call):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(install.os, call, fail)
        assert "Input/output error" in failure(run, fragment, *PREFER)


@pytest.mark.unix
@pytest.mark.parametrize(
    ("platform", "words"), [(Platform.UNIX, "as root"), (Platform.WINDOWS, "elevated prompt")]
)
def test_no_permission(run, fs, fragment, monkeypatch, platform, words):
    monkeypatch.setattr(install, "THIS_PLATFORM", platform)
    fs.chmod(str(fragment.parent), 0o555, force_unix_mode=True)
    helpers.set_uid(1500)
    try:
        assert words in failure(run, fragment, *PREFER)
        assert run(*NAME).status == 0
    finally:
        helpers.reset_ids()


@pytest.mark.parametrize("installed", [True, False])
def test_an_interruption_after_the_write_puts_everything_back(run, fragment, monkeypatch, installed):
    def interrupt(*_):
        raise KeyboardInterrupt

    if not installed:
        fragment.unlink()
        fragment.parent.rmdir()
    before = state(fragment)
    monkeypatch.setattr(install, "_read_back", interrupt)
    assert run(*PREFER).status != 0
    assert state(fragment) == before


def test_a_reader_that_briefly_holds_the_file_open_is_waited_for(run, fragment, monkeypatch):
    rename, refusals = install.os.replace, [PermissionError(errno.EACCES, "Access is denied")]

    def as_on_windows(*paths):
        if refusals:
            raise refusals.pop()
        rename(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(install.os, "replace", as_on_windows)
        assert run(*PREFER).status == 0
    assert not refusals
    assert b"prefer" in fragment.read_bytes()


def test_a_folder_or_a_huge_file_in_its_place(run, fragment):
    fragment.write_bytes(b"#" * (2 << 20))
    assert "larger than 1 MiB" in failure(run, fragment, *NAME, "--force")
    fragment.unlink()
    fragment.mkdir()
    assert "not a regular file" in failure(run, fragment, *NAME, "--force")


@pytest.mark.unix
def test_a_link_is_replaced_only_by_force_and_its_target_never(run, fragment):
    target = fragment.parents[1] / "shared.config"
    fragment.rename(target)
    fragment.symlink_to(target)
    shared = target.read_bytes()
    assert run(*NAME).status == 0
    assert "is a link" in failure(run, fragment, *PREFER)
    assert run(*PREFER, "--force").status == 0
    assert (fragment.is_symlink(), target.read_bytes()) == (False, shared)


if sys.platform != "win32":

    def test_a_fragment_that_others_cannot_read_is_mended(run, fragment):
        fragment.chmod(0o600)
        umask = os.umask(0o077)
        try:
            assert run(*NAME, "--detailed-exitcodes").status == 2
        finally:
            os.umask(umask)
        assert stat.S_IMODE(fragment.stat().st_mode) == 0o644
