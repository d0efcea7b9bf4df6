"""A step, which is a run of the launcher of its own within the job: what its nodes are told."""

import json
import os
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence

from ..net.messages import Contact, PlaceStep, from_latin1, latin1
from ..node.job import JobContext
from ..node.options import Options
from ..shared.description import relocated
from .allocation import Allocation
from .commands import folder_of_commands
from .placement import Share
from .step_line import Program, StepLine


class Step(NamedTuple):
    """A call of srun or mpirun that has its nodes. The caller's node is the first, even with no rank."""

    number: int
    nodes: List[int]  # of the job
    shares: List[Share]
    line: StepLine  # its variables are only those that differ from the script's first ones
    unset: List[str]
    sends_input: bool  # as the ranks cannot simply inherit it
    address: str  # of the caller
    umask: int
    limits: Dict[str, int]

    def encoded(self) -> str:
        """As JSON, by way of `latin1`: under Python 3.6, another node's locale may differ."""
        return latin1(json.dumps(self, ensure_ascii=False))

    @classmethod
    def decoded(cls, text: str) -> "Step":
        return cls.of(json.loads(from_latin1(text)))

    @classmethod
    def of(cls, fields: Sequence[Any]) -> "Step":
        step = cls(*fields)
        line = StepLine(*step.line)
        programs = [Program(*program) for program in line.programs]
        line = line._replace(shape=PlaceStep(*line.shape), programs=programs)
        return step._replace(line=line, shares=[Share(*share) for share in step.shares])

    def relocated(self, places: Mapping[str, str]) -> "Step":
        """With this node's folders for those of the script's node."""

        def moved(value: Any) -> Any:
            if isinstance(value, str):
                return relocated(value, places)
            if isinstance(value, dict):
                return {name: moved(one) for name, one in value.items()}
            return [moved(one) for one in value] if isinstance(value, (list, tuple)) else value

        return Step.of(self._replace(line=moved(self.line)))


def step_mark(number: int) -> str:
    """What the step's processes are known by, among their node's."""
    return f"step{number}."


class Forwarding(NamedTuple):
    """What a node needs to have the submit host run a command."""

    folder: str  # for the requests, or empty if nobody answers them
    places: Dict[str, str]  # each real path that has a copy, and that copy
    options: List[str]  # which a job that this one submits inherits


class StepSettings(NamedTuple):
    """The content of the file that a step starts from. For srun and mpirun it has no `step` yet."""

    variables: Dict[str, str]  # the script's first ones, on this node
    options: Options
    allocation: Allocation
    contact: Contact  # of the StepServer, or else of the step's first node
    record: Dict[str, str]  # for `scontrol show job`
    presets: Dict[str, str]  # the script's counts of threads, which are not for its tasks
    forwarding: Forwarding
    configured: Dict[str, str]  # as in NodeEnvironment
    step: Optional[Step] = None
    from_shell: bool = False  # of alloc

    def encoded(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    @classmethod
    def read(cls, path: str) -> "StepSettings":
        with open(path, "rb") as file:
            plain = cls(*json.loads(os.fsdecode(file.read())))
        return plain._replace(
            options=Options(*plain.options),
            allocation=Allocation(*plain.allocation),
            contact=Contact(*plain.contact),
            forwarding=Forwarding(*plain.forwarding),
            step=plain.step and Step.of(plain.step),
        )


class StepContext(JobContext):
    """The job as a step sees it. Its nodes are the step's, and messages call them by the job's numbers."""

    def __init__(self, settings: StepSettings, step: Step) -> None:
        super().__init__(settings.variables)
        self.settings, self.step, self._whole = settings, step, JobContext(settings.variables)
        self.commands = folder_of_commands(self.folder)
        self.node, self.size = step.nodes.index(self.node), len(step.nodes)
        self.folder += f".{step.number}"

    def name(self, *nodes: int) -> str:
        return self._whole.name(*(self.step.nodes[node] for node in nodes))
