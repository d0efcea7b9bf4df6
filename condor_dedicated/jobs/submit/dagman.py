"""The submit commands of a DAGMan job. We write them ourselves, to have our own attributes in its ad."""

from __future__ import annotations

import os

from condor_dedicated.condor.tools import Tools
from condor_dedicated.jobs.submit.quoting import environment
from condor_dedicated.util.errors import Problem


def dagman_commands(dag: str, tools: Tools, most: int, one_idle: bool) -> dict[str, str]:
    """The executable is to run `condor_dagman "$@"`. At `most` nodes are queued at once; 0 is no limit.

    Parallel jobs need `one_idle`: the schedd of 23.9 can crash when one of several idle ones starts, and as
    the dedicated scheduler takes jobs in order, other users' would wait behind them all.
    """
    dagman = tools.find("condor_dagman")
    if dagman is None:
        raise Problem("this needs condor_dagman, which is not on PATH")
    settings = {
        **({"DAGMAN_MAX_JOBS_IDLE": "1", "DAGMAN_MAX_SUBMITS_PER_INTERVAL": "1"} if one_idle else {}),
        "DAGMAN_MAX_JOBS_SUBMITTED": str(most),
        "DAGMAN_USER_LOG_SCAN_INTERVAL": "1",
        "DAGMAN_USE_STRICT": "0",
        "DAGMAN_LOG": f"{dag}.dagman.out",
        "MAX_DAGMAN_LOG": "0",
    }
    variables = {f"_CONDOR_{name}": value for name, value in settings.items()}
    variables |= {"PATH": os.pathsep.join([os.path.dirname(dagman), os.defpath])}
    variables |= {name: os.environ[name] for name in ("CONDOR_CONFIG", "HOME") if name in os.environ}
    return {
        "universe": "scheduler",
        "arguments": f"-p 0 -f -l . -Lockfile {dag}.lock -AutoRescue 0 -Dag {dag} -AllowVersionMismatch",
        "environment": environment(variables),
        "remove_kill_sig": "SIGUSR1",
        "+OtherJobRemoveRequirements": '"DAGManJobId =?= $(Cluster)"',
        # With any other end, such as 3 when the schedd stops, it starts again and reads its nodes' log.
        "on_exit_remove": "ExitSignal =?= 11 || member(ExitCode, {0, 1, 2, 126, 127}) =?= true",
    }
