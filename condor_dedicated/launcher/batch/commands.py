"""The commands that stand in for Slurm's and the MPI's on the script's PATH."""

import os
import re
import shlex
import sys
from typing import Dict, List

from ..node.environment import NodeEnvironment
from ..shared.bash_env import STEP_COMMANDS, bash_env
from ..shared.interface import FAILED, STEP_FLAG
from ..shared.requests import FORWARDED

SLURM_COMMANDS = ("srun", "sbcast", *FORWARDED)
# Not through sh, which drops the functions that bash has exported.
_COMMAND = """\
#!{python} -IS
import sys, zipimport
sys.argv[:1] = {words!a}
__loader__ = zipimport.zipimporter(sys.argv[0])
exec(__loader__.get_data("__main__.py"))
"""
# A script that goes on after a failed `cd` does to the job's folder what was meant for another.
NO_FOLDER = "condor_no_folder"
_GUARD = """\
{name}() {{
    command {name} "$@" && return
    _mpirun_status=$?
    {check} "$PWD" "$@" || exit {failed}
    return $_mpirun_status
}}
"""


def folder_of_commands(own_folder: str) -> str:
    return os.path.join(own_folder, "bin")


def write_commands(env: NodeEnvironment, launcher: str, settings: str, in_copy: bool) -> Dict[str, str]:
    """Returns the variables that the script needs to find them."""
    folder = folder_of_commands(env.folder)
    os.makedirs(folder, exist_ok=True)
    for name in (*STEP_COMMANDS, *FORWARDED, NO_FOLDER):
        words = [launcher, STEP_FLAG, settings, name]
        env.write(f"bin/{name}", _COMMAND.format(python=sys.executable, words=words))
    guard = _guard(env, "cd") + _guard(env, "pushd") if in_copy else ""
    text = bash_env(folder, env.variables.get("BASH_ENV")) + guard
    return {
        "PATH": f"{folder}:{env.variables.get('PATH', os.defpath)}",
        "BASH_ENV": env.write("bash_env", text),
    }


def guarded(env: NodeEnvironment, script: str) -> List[str]:
    """The words that start the script. Unlike bash, sh reads no file of ours by itself."""
    with open(script, "rb") as file:
        line = os.fsdecode(file.readline(256))
    found = re.fullmatch(r"#!\s*((?:/usr/bin/env\s+|/\S*/)(?:da|k)?sh(?:\s+-[a-z]+)?)\s*", line)
    return [*found[1].split(), "-c", _guard(env, "cd") + '. "$0"', script] if found else [script]


def _guard(env: NodeEnvironment, name: str) -> str:
    check = shlex.quote(os.path.join(folder_of_commands(env.folder), NO_FOLDER))
    return _GUARD.format(name=name, check=check, failed=FAILED)
