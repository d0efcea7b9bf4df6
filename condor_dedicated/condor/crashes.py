"""The releases whose schedd has a crash that we steer around. Each range is without its end."""

from __future__ import annotations

_ON_MISSING_JOB = (((23, 8, 0), (23, 10, 25)), ((24, 0, 0), (24, 0, 8)), ((24, 1, 0), (24, 8, 0)))
_WITH_SEVERAL_IDLE = (((10, 2, 0), (23, 0, 25)), ((23, 1, 0), (23, 8, 0)), *_ON_MISSING_JOB)


def crashes_on_missing_job(release: tuple[int, ...]) -> bool:
    """A schedd that has restarted, and not found a running job's slots, looks for them every minute.

    These crash when they do so for a job that has left the queue.
    """
    return any(first <= release < fixed for first, fixed in _ON_MISSING_JOB)


def crashes_with_several_idle(release: tuple[int, ...]) -> bool:
    """These crash if one of several idle parallel jobs starts, and a claim arrives before the next count."""
    return any(first <= release < fixed for first, fixed in _WITH_SEVERAL_IDLE)
