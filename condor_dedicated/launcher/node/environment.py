"""What the program finds on a node."""

import os
import shutil
from typing import Dict, Optional, Set, Tuple

from .failure import Failure
from .job import JobContext
from .options import Options
from .processes import CommandLine, ProcessOutput, ProcessTree

# `module` is a shell function, which only login shells have. The script's own output goes to stderr.
_SOURCE = """
if ! command -v module >/dev/null; then
    for _mpirun_file in /etc/profile.d/modules.sh /etc/profile.d/lmod.sh /etc/profile.d/z00_lmod.sh; do
        [ -r "$_mpirun_file" ] && . "$_mpirun_file" >&2 && break
    done
fi
. "$0" >&2 || exit
exec /usr/bin/env -0
"""


class NodeEnvironment:
    """The environment variables, tools and HTCondor configuration of this node."""

    def __init__(self, job: JobContext, options: Options, processes: ProcessTree) -> None:
        self.job, self.options, self._processes = job, options, processes
        self.variables: Dict[str, str] = dict(os.environ)
        self.given: Set[str] = set()  # the names in --environment-file
        self.mend_home()
        self.folder = job.folder
        self.configured: Dict[str, str] = {}  # what is known of this host's HTCondor configuration

    def mend_home(self) -> None:
        """Open MPI 5 needs a HOME. A job has none, or from HTCondor 25 nobody's, which does not exist."""
        if not os.path.isdir(self.variables.get("HOME", "")) and not self.job.sets("HOME"):
            self.variables["HOME"] = self.job.sandbox

    def output(self, *words: str, **variables: str) -> ProcessOutput:
        return self._processes.output(CommandLine(words, {**self.variables, **variables}))

    def write(self, name: str, text: str) -> str:
        """Put a script or a host file in the launcher's folder, and return its path."""
        path = os.path.join(self.folder, name)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o700), "wb") as file:
            file.write(os.fsencode(text))
        return path

    def which(self, name: str) -> Optional[str]:
        return shutil.which(name, path=self.variables.get("PATH", os.defpath))

    def prepend(self, variable: str, folder: str) -> None:
        self.variables[variable] = os.pathsep.join(filter(None, [folder, self.variables.get(variable)]))

    def setting(self, name: str) -> str:
        """From the job's environment, or else from this host's HTCondor configuration."""
        if name in self.variables:
            return self.variables[name]
        if name not in self.configured:
            tool = self.which("condor_config_val")
            answer = tool and self.output(tool, name)
            self.configured[name] = answer.stdout.strip() if answer and not answer.status else ""
        return self.configured[name]

    def source(self, script: str) -> None:
        """Take the variables that a shell script leaves."""
        content, has_bom = read_setup_script(script)
        if has_bom or b"\r\n" in content:
            raise Failure(f"the set-up script {script} has Windows line endings or a byte-order mark")
        shell = self.which("bash") or "/bin/sh"
        done = self._run_setup(script, shell, "-c", _SOURCE, os.path.abspath(script))
        os.write(2, os.fsencode(done.stderr))
        pairs = (entry.partition("=") for entry in done.stdout.split("\0"))
        self.variables = {name: value for name, _, value in pairs if name}

    def _run_setup(self, script: str, *words: str) -> ProcessOutput:
        done = self.output(*words)
        if done.status or not done.stdout:
            said = "".join(f": {line}" for line in done.stderr.strip().splitlines()[-1:])
            raise Failure(f"the set-up script {script} ended with status {done.status}{said}")
        return done


def read_setup_script(script: str) -> Tuple[bytes, bool]:
    """Its content, and whether that starts with a byte-order mark, which no shell can read."""
    try:
        with open(script, "rb") as file:
            content = file.read(2**20)
    except OSError as error:
        raise Failure(f"cannot read the set-up script {script}: {error.strerror}") from None
    return content, content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
