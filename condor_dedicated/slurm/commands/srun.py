"""srun outside a job, which takes an allocation for its one step."""

from __future__ import annotations

from collections.abc import Sequence

from condor_dedicated.launcher.shared.slurm_options import SRUN, read_options

_OF_JOB = """
    account begin clusters comment constraint dependency exclusive hold immediate job-name licenses mail-type
    mail-user mincpus nice partition qos reservation time time-min tmp wckey
"""
_OF_BOTH = """
    cpus-per-gpu cpus-per-task exclude gpus gpus-per-node gpus-per-task gres mem mem-per-cpu mem-per-gpu
    nodelist nodes ntasks ntasks-per-gpu ntasks-per-node tres-per-task
"""


def allocation_for(words: Sequence[str]) -> list[str]:
    """The arguments of condor-dedicated. Raises ValueError."""
    options, program = read_options(words, SRUN)
    if not program:
        raise ValueError("No command given to execute. `condor-dedicated alloc --help` has the options")
    flags = [(name, f"--{name}={value}" if value else f"--{name}") for name, value in options]
    of_job = [flag for name, flag in flags if name in (_OF_JOB + _OF_BOTH).split()]
    of_step = [flag for name, flag in flags if name not in _OF_JOB.split()]
    named = [] if "job-name" in dict(options) else [f"--job-name={program[0].rpartition('/')[2]}"]
    return ["alloc", "--quiet", *named, *of_job, "--", "srun", *of_step, *program]
