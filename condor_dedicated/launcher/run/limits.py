"""What ends a run from outside: its time limit, and a request from the submit host."""

import json
import math
import re
import time
from contextlib import suppress
from functools import reduce
from operator import mul
from typing import Iterator, Tuple

from ..net.chirp import Chirp
from ..net.messages import EndRun, Send, SignalRanks, SignalScript
from ..node.job import JobContext
from ..node.log import log
from ..node.options import Options
from ..node.processes import background, polling
from ..shared.interface import (
    CANCEL_FILE,
    CANCELLED,
    REQUEUE_FILE,
    REQUEUED_RUN,
    REQUEUES,
    SIGNAL_FILE,
    TIME_LIMIT,
)

# The usual way to say a time limit with periodic_remove, without its spaces and brackets.
_REMOVE_AFTER = re.compile(
    r"(?i)(?:PeriodicRemoveReason(?:=!=|isnt)undefined\|\|)?"  # the rule that run and batch add
    r"(?:JobStatus(?:==|=\?=)2&&)?(?:time|CurrentTime)-"
    r"(?:JobCurrentStart(?:Executing)?Date|EnteredCurrentStatus|ShadowBday)>=?([0-9]+(?:\*[0-9]+)*)"
)


def watch_limits(job: JobContext, options: Options, report: Send) -> None:
    """Report signals and EndRun when they are due."""
    limits = sorted(_limits(job, options))
    if limits:
        background(keep_time, *limits[0], options, report)
    if options.job_folder:
        background(_await_requests, job, options, report)


def _limits(job: JobContext, options: Options) -> Iterator[Tuple[int, str]]:
    """Each time limit and its source. The shadow enforces none, as its copy of the ad stays Idle."""
    if options.time:
        yield options.time, "--time"
    for attribute in ("AllowedExecuteDuration", "AllowedJobDuration", "CondorDedicatedTimeLimit"):
        if job.number(attribute) > 0:
            yield job.number(attribute), attribute
    found = _REMOVE_AFTER.fullmatch(re.sub(r"[\s()]", "", job.expression("PeriodicRemove")))
    if found:
        yield reduce(mul, map(int, found[1].split("*"))), "PeriodicRemove"
    elif re.search(r"(?i)JobStatus *=\??= *2", job.expression("PeriodicRemove")):
        log("HTCondor does not see JobStatus == 2 in a parallel job's periodic_remove; give --time")


def keep_time(seconds: int, source: str, options: Options, report: Send) -> None:
    def sleep(span: float) -> None:
        for _ in polling(span, 0.1, 1):
            pass

    name, before = options.signal or ("", 0)
    sleep(seconds - before)
    if name:
        report(SignalRanks(name))
    sleep(min(before, seconds))
    report(EndRun(f"the time limit of {seconds} s is reached ({source})", TIME_LIMIT))


def _await_requests(job: JobContext, options: Options, report: Send) -> None:
    """Removing a file tells its writer that the launcher has acted on it."""
    time.sleep(1)
    for _ in polling(math.inf, 2, 1, 2):
        with suppress(OSError), Chirp(job.sandbox) as chirp:
            names = chirp.names(str(options.job_folder)) if options.batch else [CANCEL_FILE]
            if CANCEL_FILE in names:
                chirp.unlink(f"{options.job_folder}/{CANCEL_FILE}")
                return report(EndRun("the job is cancelled", CANCELLED))
            if REQUEUE_FILE in names:
                chirp.set(REQUEUES, str(job.number(REQUEUES) + 1))
                chirp.set(REQUEUED_RUN, chirp.get("ShadowBday"))
                report(EndRun("the job is requeued", CANCELLED))
                chirp.unlink(f"{options.job_folder}/{REQUEUE_FILE}")
            if SIGNAL_FILE in names:
                text = chirp.read(f"{options.job_folder}/{SIGNAL_FILE}")
                chirp.unlink(f"{options.job_folder}/{SIGNAL_FILE}")
                with suppress(ValueError, TypeError):
                    report(SignalScript(*json.loads(text or b"")))
    return None
