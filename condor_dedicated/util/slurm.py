"""What the package shares with the launcher's part for batch scripts."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = [
    "DAG_VARIABLE",
    "JOB_FOLDERS",
    "MOST_BYTES",
    "MOST_FILES",
    "SBATCH",
    "BatchJob",
    "Ignore",
    "count",
    "count_range",
    "expand_hosts",
    "exported",
    "literal",
    "read_options",
]

# wrappers/ lies beside the package in a checkout, and inside it in a wheel.
if TYPE_CHECKING or find_spec("condor_dedicated.wrappers") is None:
    from wrappers.batch.description import DAG_VARIABLE, JOB_FOLDERS, MOST_BYTES, MOST_FILES, BatchJob
    from wrappers.batch.hostlist import expand_hosts
    from wrappers.batch.slurm_options import SBATCH, count, count_range, exported, read_options
    from wrappers.files.ignore import Ignore, literal
else:
    from condor_dedicated.wrappers.batch.description import (
        DAG_VARIABLE,
        JOB_FOLDERS,
        MOST_BYTES,
        MOST_FILES,
        BatchJob,
    )
    from condor_dedicated.wrappers.batch.hostlist import expand_hosts
    from condor_dedicated.wrappers.batch.slurm_options import (
        SBATCH,
        count,
        count_range,
        exported,
        read_options,
    )
    from condor_dedicated.wrappers.files.ignore import Ignore, literal
