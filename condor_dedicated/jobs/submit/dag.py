"""The jobs that run on the submit host: DAGMan, and a user's watcher.

A cluster of the parallel universe is one job, so parallel tasks are the nodes of a DAG. We write DAGMan's
submit file ourselves, to have our own attributes in its ad.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from pathlib import Path

from condor_dedicated.condor.names import WAITS
from condor_dedicated.condor.queue import installed_release
from condor_dedicated.condor.records import TASKS_WAIT, node_name
from condor_dedicated.condor.releases import CRASHES_WITH_SEVERAL_IDLE, IGNORES_RESCHEDULE
from condor_dedicated.condor.tools import Tools
from condor_dedicated.jobs.model.recovery import MOST_RESUBMISSIONS
from condor_dedicated.jobs.model.spec import JobSpec
from condor_dedicated.jobs.submit.folder import JobFolder
from condor_dedicated.jobs.submit.quoting import environment, path_text
from condor_dedicated.jobs.submit.submit_file import labels, submit_text
from condor_dedicated.util.errors import Problem
from condor_dedicated.util.files import write_atomically

WATCHER = "CondorDedicatedWatcher"  # a job attribute, which the watcher sets to false before it leaves
_DAG, _SCRIPT = "job.dag", "dagman.sh"
_MOST_IDLE = 4  # parallel tasks. Each may need a negotiation cycle, but other users' jobs wait behind them


def write_dag(spec: JobSpec, folder: JobFolder, tools: Tools, start: Path) -> None:
    """Write the job's submit file. Each task has its own, in its folder, to be submitted from `start`."""
    path = folder.path.absolute()
    if re.search(r"[$@]\w*\(", str(path)):
        raise Problem(f"DAGMan would take a part of {path} for a macro; use another folder")
    own = Path(os.path.relpath(path, start)).as_posix()
    lines = [f"JOB {name} {own}/{name}/job.sub" for name in map(node_name, spec.tasks.nodes)]
    lines.append(f"RETRY ALL_NODES {MOST_RESUBMISSIONS} UNLESS-EXIT 2")
    settings = {
        "DAGMAN_MAX_JOBS_SUBMITTED": str(spec.tasks.most_running),
        "DAGMAN_USER_LOG_SCAN_INTERVAL": "1",
        "DAGMAN_USE_STRICT": "0",
        "DAGMAN_LOG": f"{own}/{_DAG}.dagman.out",
        "MAX_DAGMAN_LOG": "0",
    }
    size, takes_turns = len(spec.tasks.numbers), False
    release = installed_release(tools) if size > 1 else None
    if size > 1 and not spec.resources.serial:
        takes_turns = release is None or release in CRASHES_WITH_SEVERAL_IDLE
        settings["DAGMAN_MAX_JOBS_IDLE"] = str(1 if takes_turns else _MOST_IDLE)
        settings["DAGMAN_MAX_SUBMITS_PER_INTERVAL"] = settings["DAGMAN_MAX_PRE_SCRIPTS"] = "1"
    if spec.after.is_by_task:
        folder.keep_waiting(spec.tasks.numbers)
    if takes_turns or spec.after.is_by_task:
        again = f"DEFER 4 {2 + size // 20}"  # seconds until a node that still waits is looked at again
        lines.append(f"SCRIPT {again} PRE ALL_NODES {own}/{_SCRIPT} before $JOB {int(takes_turns)}")
    is_overlooked = release in IGNORES_RESCHEDULE and (spec.tasks.most_running or spec.after.is_by_task)
    lines.append(f"SCRIPT POST ALL_NODES {own}/{_SCRIPT} after $JOB $RETURN {int(bool(is_overlooked))}")
    (path / _DAG).write_text("\n".join([*lines, ""]))
    script = (
        Path(__file__).with_name(_SCRIPT).read_text("ascii").replace("PYTHON", shlex.quote(sys.executable))
    )
    write_atomically(path / _SCRIPT, os.fsencode(script), 0o700)
    options = (
        f"-p 0 -f -l . -Lockfile {own}/{_DAG}.lock -AutoRescue 0 -Dag {own}/{_DAG} -AllowVersionMismatch"
    )
    variables = {f"_CONDOR_{name}": value for name, value in settings.items()}
    commands = {
        **labels(spec, folder.tag),
        "universe": "scheduler",
        "initialdir": path_text(start.absolute()),
        "executable": path_text(path / _SCRIPT),
        "arguments": f"start $(Cluster) {options}",
        "environment": environment({**variables, **_own_variables(tools)}),
        "error": f"{own}/dagman.err",
        "log": path_text(folder.log.absolute()),
        "remove_kill_sig": "SIGUSR1",
        "+OtherJobRemoveRequirements": '"DAGManJobId =?= $(Cluster)"',
        # With any other end, such as 3 when the schedd stops, it starts again and reads its nodes' log.
        "on_exit_remove": "ExitSignal =?= 11 || member(ExitCode, {0, 1, 2, 126, 127}) =?= true",
    }
    if spec.after.is_by_task:
        commands[f"+{TASKS_WAIT}"] = "true"
    if spec.after.waits:  # it stays idle, with no process, until the watcher lets it start
        commands |= {f"+{WAITS}": "true", "requirements": f"MY.{WAITS} =!= true"}
    folder.submit_file.write_bytes(submit_text(commands).encode())


def watcher_text(tools: Tools) -> str:
    commands = {
        "universe": "scheduler",
        "batch_name": "dependencies",
        "description": "condor-dedicated dependencies",
        "initialdir": "/",
        "executable": "/bin/sh",  # the schedd's own argv[0] would leave Python with no sys.executable
        "arguments": """"-c 'exec ""$PYTHON"" -m condor_dedicated dependency --watch $(Cluster)'\"""",
        "environment": environment({**_own_variables(tools), "PYTHON": sys.executable}),
        f"+{WATCHER}": "true",
        "on_exit_remove": "ExitCode =?= 0 || NumJobStarts > 100",
    }
    return submit_text(commands)


def _own_variables(tools: Tools) -> dict[str, str]:
    """With these, a job finds HTCondor's tools, and this package however it was installed."""
    dagman = tools.find("condor_dagman")
    if dagman is None:
        raise Problem("this needs condor_dagman, which is not on PATH")
    return {
        "PATH": os.pathsep.join([os.path.dirname(dagman), os.defpath]),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        **{name: os.environ[name] for name in ("CONDOR_CONFIG", "HOME") if name in os.environ},
    }
