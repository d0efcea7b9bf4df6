"""What a rank's command runs in: the host itself, an environment or a container."""

from functools import partial
from typing import Callable, Sequence

from ..node.environment import NodeEnvironment
from ..node.program import UnixProgram

Runtime = Callable[[Sequence[str]], UnixProgram]  # finds the program of a command


def choose_runtime(env: NodeEnvironment, busy: Callable[[], None]) -> Runtime:
    """`busy` is called again and again during a long preparation."""
    if env.options.container:
        from .container import ContainedProgram, container_command

        return partial(ContainedProgram, env, container_command(env, busy))
    if env.options.activate:
        from .software import activate

        activate(env, busy)
    return partial(UnixProgram, env)
