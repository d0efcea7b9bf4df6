"""The file that keeps our srun and mpirun first on the PATH of a bash script."""

import shlex
from typing import Optional

# `module load` and `conda activate` put the real mpirun in front of ours. Under another shell that one
# then runs, finds itself in a Slurm job, and starts its daemons with our srun.
_BASH_ENV = """\
{earlier}
set -o functrace
trap {trap} DEBUG
"""


def bash_env(commands: str, earlier: Optional[str]) -> str:
    """Its text. `commands` is their folder, and `earlier` the BASH_ENV that it takes the place of."""
    first = shlex.quote(f"{commands}:")
    trap = f"{{ [[ ${{PATH-}} == {first}* ]] || PATH={first}${{PATH-}}; }} 2>/dev/null"
    source = f"[ ! -r {shlex.quote(earlier)} ] || . {shlex.quote(earlier)}" if earlier else ""
    return _BASH_ENV.format(earlier=source, trap=shlex.quote(trap))
