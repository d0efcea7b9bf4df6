"""What a rank's command runs in: one module for each runtime."""

from typing import Callable

from ..node.environment import NodeEnvironment
from .host import HostRuntime


def choose_runtime(env: NodeEnvironment, busy: Callable[[], None] = lambda: None) -> HostRuntime:
    """`busy` is called again and again during a long preparation."""
    if env.options.container:
        from .container import ContainerRuntime

        return ContainerRuntime(env, busy)
    if env.options.activate:
        from .software import activate

        activate(env, busy)
    return HostRuntime(env)
