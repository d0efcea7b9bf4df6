"""A slot's GPUs, and the variables that show some of them to a process."""

import re
from typing import Dict, List, Mapping, Sequence

from ..node.job import JobContext

_LISTS = (
    "CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL HIP_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
    "ZE_AFFINITY_MASK _CONDOR_AssignedGPUs"
)


class Gpus:
    """The job's GPUs on this node. `variables` are as HTCondor has set them."""

    def __init__(self, job: JobContext, variables: Mapping[str, str]) -> None:
        self.count = job.gpus
        assigned, detected = (
            _split(job.slot_attribute(f"{which}GPUs")) for which in ("Assigned", "Detected")
        )
        names = assigned or [str(index) for index in range(self.count)]
        lists = {name: _split(variables.get(name, "")) for name in _LISTS.split()}
        self._lists = {name: entries for name, entries in lists.items() if len(entries) == len(names)}
        self._lists.setdefault("CUDA_VISIBLE_DEVICES", names)
        self._numbers = [  # on the host, as Slurm has them
            name if name.isdigit() or name not in detected else str(detected.index(name)) for name in names
        ]

    def numbers(self, indexes: Sequence[int]) -> str:
        return ",".join(self._numbers[index] for index in indexes)

    def showing(self, indexes: Sequence[int]) -> Dict[str, str]:
        lists = self._lists if self.count else {}
        return {name: ",".join(entries[index] for index in indexes) for name, entries in lists.items()}


def _split(text: str) -> List[str]:
    """HTCondor's CUDA0 is 0 to a driver."""
    return re.findall(r'(?:CUDA|OCL|HIP)?([^,\s{}"]+)', text)
