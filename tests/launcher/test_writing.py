"""`condor-dedicated wrappers`, and the files that it writes."""

import ast
import json
import os
import subprocess
import sys
import zipfile

from condor_dedicated.jobs.submit import launchers
from condor_dedicated.launcher.shared.interface import FAILED
from condor_dedicated.util.platform import Platform

NAMES = ["condor_mpirun", "openmpiscript", "mp1script", "mp2script", "lamscript"]


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "condor_dedicated", "wrappers", "--platform=unix", *map(str, arguments)],
        capture_output=True,
        text=True,
    )


def test_the_same_bytes_each_time(tmp_path):
    first = json.loads(command(tmp_path / "a/b", "--format", "json").stdout)
    assert first == {"schema": 1, "paths": [str(tmp_path / "a/b" / name) for name in NAMES]}
    for path in launchers.write_launchers(tmp_path / "c", Platform.UNIX):
        assert path.read_bytes() == (tmp_path / "a/b" / path.name).read_bytes()
        assert {entry.date_time[0] for entry in zipfile.ZipFile(path).infolist()} == {1980}
    assert sorted(os.listdir(tmp_path / "c")) == sorted(NAMES)


def test_a_launcher_runs_by_itself_and_says_when_it_is_not_in_a_job(tmp_path):
    (path,) = launchers.write_launchers(tmp_path, Platform.UNIX, ["lamscript"])
    start = [sys.executable, "-I", "-S", path] if os.name == "nt" else [path]
    assert "--ranks-per-node" in subprocess.run([*start, "--help"], capture_output=True, text=True).stdout
    done = subprocess.run([*start, "prog"], capture_output=True, text=True)
    assert done.returncode == FAILED
    assert "universe = parallel" in done.stderr


def test_its_source_is_python_36_and_needs_nothing_of_this_package(tmp_path):
    archive = zipfile.ZipFile(launchers.write_launchers(tmp_path, Platform.UNIX)[0])
    for name in archive.namelist():
        tree = ast.parse(archive.read(name), feature_version=(3, 6))
        imports = [ast.unparse(n) for n in ast.walk(tree) if isinstance(n, (ast.Import, ast.ImportFrom))]
        assert not [line for line in imports if "condor_dedicated" in line or "__future__" in line]


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "mp1script").mkdir()
    for folder, complaint in ((tmp_path / "file", "cannot create the folder"), (tmp_path, "cannot write")):
        done = command(folder)
        assert (done.returncode, done.stdout) == (1, "")
        assert complaint in done.stderr
    assert not list(tmp_path.glob(".*"))
