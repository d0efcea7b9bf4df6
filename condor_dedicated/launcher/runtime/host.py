"""Ranks that run directly on the execute host."""

from typing import List

from ..mpi.base import Settings
from ..node.environment import NodeEnvironment
from ..node.program import UnixProgram


class HostRuntime:
    """The runtime that puts nothing around a rank's command. Any other is a subclass."""

    def __init__(self, env: NodeEnvironment) -> None:
        self.env = env

    def find_program(self) -> UnixProgram:
        return UnixProgram(self.env)

    def wrap(self, words: List[str]) -> List[str]:
        """What each rank of this node runs, given the program and its arguments."""
        return words

    def rank_environment(self) -> Settings:
        return {}
