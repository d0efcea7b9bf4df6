"""What has become of each task of a sweep's folder, over all its submissions."""

from __future__ import annotations

from condor_dedicated.jobs.control.progress import cut_off_warning
from condor_dedicated.jobs.model.status import UNKNOWN, JobResult, JobStatus
from condor_dedicated.jobs.model.sweep_folder import SweepDefinition, SweepFolder
from condor_dedicated.util.errors import Problem


class Outcomes:
    """By the event logs alone. Only the last submission can still be in the queue."""

    def __init__(self, folder: SweepFolder) -> None:
        self.submissions = folder.submissions()
        self._states = [submission.read_states() for submission in self.submissions]
        for states in self._states[:-1]:
            states.close()

    @property
    def is_over(self) -> bool:
        return all(states.is_over for states in self._states)

    @property
    def has_results(self) -> bool:
        """Whether a task has succeeded, or may yet."""
        return any(states.counts[JobResult.COMPLETED] for states in self._states) or not self.is_over

    def statuses(self, definition: SweepDefinition) -> list[JobStatus]:
        """For each task, by the last submission that had it."""
        found = [UNKNOWN] * len(definition.tasks)
        for submission, states in zip(self.submissions, self._states):
            for number, status in zip(submission.tasks, states.statuses.values()):
                if number >= len(found):
                    raise Problem(f"{submission.path} is damaged: it has a task that sweep.json lacks")
                found[number] = status
        return found

    def warning(self, definition: SweepDefinition) -> str | None:
        if not self.submissions:
            return None
        return cut_off_warning(self.submissions[-1], self._states[-1], definition.tasks)
