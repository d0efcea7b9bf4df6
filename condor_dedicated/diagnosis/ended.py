"""How a job ended that has left the queue, or is about to."""

from __future__ import annotations

from condor_dedicated.condor.codes import REMOVED
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.util.text import duration, shortened


def exit_code(job: Job) -> int | None:
    """As a shell gives it: 128 + N for signal N."""
    if job.status == REMOVED:
        return None
    signal = job.ad.integer("ExitSignal") if job.ad.boolean("ExitBySignal") else None
    return job.ad.integer("ExitCode") if signal is None else 128 + signal


def how_it_ended(pool: Pool, job: Job) -> str:
    ad, code = job.ad, exit_code(job)
    when = f" {duration(max(pool.snapshot.taken - job.entered, 0))} ago" if job.entered else ""
    if job.status == REMOVED:
        how = f"it was removed{when}, {ad.string('RemoveReason') or 'for no reason that its ad gives'}"
        how += "" if ad.integer("NumShadowStarts") else ", before it ever started"
    elif ad.boolean("ExitBySignal"):
        how = f"signal {ad.integer('ExitSignal')} ended it{when}"
    else:
        how = f"it exited{when} with {'no code that its ad gives' if code is None else f'code {code}'}"
    if code == 0:
        return how
    said = [ad.string("LastHoldReason") or ad.string("HoldReason"), *pool.errors_of(job)[-1:]]
    return how + "".join(f". Before that: {shortened(text.rstrip('.'))}" for text in said if text)
