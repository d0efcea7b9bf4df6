"""What a rank's command runs in: one module for each runtime."""

from ..environment import NodeEnvironment
from .host import HostRuntime


def choose_runtime(env: NodeEnvironment) -> HostRuntime:
    return HostRuntime(env)
