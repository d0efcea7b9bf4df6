"""Where HTCondor's configuration files and tools are, and where its daemons find this program."""

from __future__ import annotations

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from condor_dedicated.condor.config.syntax import is_literal
from condor_dedicated.condor.tools import Tools
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.platform import THIS_PLATFORM, Platform

PROGRAM = "condor-dedicated"
EXCLUSION = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
USUAL_FOLDER = {Platform.UNIX: "/etc/condor/config.d", Platform.WINDOWS: r"C:\condor\config"}
_DEFAULT_EXCLUSION = re.compile(r"^[.#]|(?:~|\.(?:pl|py|sh|rpmsave|rpmnew|dpkg-old|dpkg-dist|cfsaved))$")
_USUAL_ROOTS = ("/etc/condor/condor_config", "/usr/local/etc/condor_config", "~condor/condor_config")


def root_config() -> Path | None:
    """The main configuration file, looked for where HTCondor looks."""
    if named := os.environ.get("CONDOR_CONFIG") or _in_registry():
        return Path(named).absolute()
    usual = map(os.path.expanduser, _USUAL_ROOTS if THIS_PLATFORM is Platform.UNIX else ())
    return next((Path(path) for path in usual if os.path.isfile(path)), None)


def files_in(folder: str, exclusion: str | None = None) -> dict[str, bool]:
    """The files of a LOCAL_CONFIG_DIR folder in the order of reading, and whether HTCondor reads each."""
    try:
        skipped = re.compile(exclusion or _DEFAULT_EXCLUSION)
    except re.error:
        skipped = _DEFAULT_EXCLUSION
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    files = {os.path.join(folder, name): not skipped.search(name) for name in names}
    return {path: read for path, read in files.items() if os.path.isfile(path)}


def put_tools_on_path(tools: Tools) -> None:
    """Put the tools on PATH where they lie beside the configuration, as on Windows or from a tarball."""
    root = root_config()
    if root is None or tools.find("condor_config_val"):
        return
    for folder in (root.parent / "bin", root.parent.parent / "bin"):
        if any(folder.glob("condor_config_val*")):
            os.environ["PATH"] = os.pathsep.join(filter(None, [os.environ.get("PATH"), str(folder)]))
            return


def this_program() -> str:
    """A path by which HTCondor's daemons can start this program."""
    started_as = None if sys.argv[0].endswith(".py") else shutil.which(os.path.abspath(sys.argv[0]))
    beside_python = shutil.which(PROGRAM, path=os.path.dirname(sys.executable))
    for path in (started_as, beside_python, shutil.which(PROGRAM)):
        if path and is_literal(path):
            return os.path.abspath(path)
    raise Problem(f"HTCondor is to run {PROGRAM}. Install it on PATH, in a folder with no $ in its name")


def _in_registry() -> str | None:
    if sys.platform == "win32":
        import winreg

        for view in (winreg.KEY_WOW64_64KEY, winreg.KEY_WOW64_32KEY):
            root, access = winreg.HKEY_LOCAL_MACHINE, winreg.KEY_READ | view
            with suppress(OSError), winreg.OpenKey(root, r"SOFTWARE\Condor", 0, access) as key:
                return winreg.ExpandEnvironmentStrings(str(winreg.QueryValueEx(key, "CONDOR_CONFIG")[0]))
    return None
