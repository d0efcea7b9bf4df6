"""Serial tasks as one job factory: the schedd makes each job from a line of `items` when it has room."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from condor_dedicated.jobs.model.sweep_folder import Task
from condor_dedicated.launcher.shared.interface import CHECKPOINTED, TIME_LIMIT, parse_time
from condor_dedicated.sweep.spec import StagedSweep
from condor_dedicated.sweep.submit_file import (
    TASK_NAME,
    common_commands,
    either,
    inputs_from,
    path_text,
    submit_text,
)
from condor_dedicated.sweep.task_script import CHECKPOINT, WORKDIR, UnixScript, WindowsScript
from condor_dedicated.util.platform import Platform

_MOST_IDLE = 200
# Only an item's last field can have these, so the others get macros. One of a bare space would be stripped.
_MACROS = {"comma": ",", "space": "$(nothing) $(nothing)", "tab": "$(nothing)\t$(nothing)"}
_AS_MACROS = str.maketrans({",": "$(comma)", " ": "$(space)", "\t": "$(tab)"})
# By itself a shadow notices that its host is gone only by TCP's keepalive, after 7 to 17 minutes.
# So the task's script calls it every 20 s, and sets the attribute for as long as it does.
_LEASE = 150  # seconds
_SILENT = (
    "CondorDedicatedHeartbeat == ShadowBday && JobStatus == 2 && (LastSuspensionTime ?: 0) == 0 "
    "&& TransferringOutput =!= true && time() - LastJobLeaseRenewal > JobLeaseDuration"
)
# The collector lists a host for 15 minutes after it has gone, and the negotiator would match a task with it
# again and again. So a slot must have reported within UPDATE_INTERVAL's 300 s, and since it lost this task.
# Only the negotiator sets SubmitterUserPrio: the schedd's copy of a slot's ad gets old on a live host too.
_LOST_IT = (  # vacated by the rule above, or the shadow could not reconnect
    "member(VacateReasonCode, {1000, 1008}) && splitSlotName(LastRemoteHost)[1] == TARGET.Machine "
    "&& TARGET.LastHeardFrom < LastVacateTime"
)
_STILL_THERE = (
    "(SubmitterUserPrio =!= undefined && TARGET.Offline =!= true "
    f"&& (time() - TARGET.LastHeardFrom > 360 || ({_LOST_IT}))) =!= true"
)
# How Windows ends programs at a logoff or shutdown, before HTCondor knows of it.
_SHUTDOWN_CODES = (0xC000013A, 0xC000026B, 0x40010004)
_TRIES_AFTER_SHUTDOWN = 5


def write_serial(
    sweep: StagedSweep, tasks: Sequence[Task], folder: Path, submission: Path
) -> tuple[Path, Path]:
    """Returns the file to submit, and one with a single task for doctor."""
    spec, job = sweep.spec, sweep.spec.job
    windows = job.platform is Platform.WINDOWS
    script = (WindowsScript if windows else UnixScript)(sweep, submission)
    commands, start = common_commands(sweep, folder, submission, _LEASE), folder / tasks[0].name
    for name in ("+ParallelShutdownPolicy", "arguments"):
        commands.pop(name, None)
    # task.sh gives 128 + N for a program's signal, so a signal that ends the job was aimed at the script.
    codes = ", ".join(str(signed) for code in _SHUTDOWN_CODES for signed in {code, code - (code >> 31 << 32)})
    shut_down = f"member(ExitCode, {{{codes}}})" if windows else "ExitBySignal"
    common = inputs_from(start, [*script.helpers, *sweep.common_inputs])
    commands |= {
        "executable": path_text(script.path),
        script.command: "$(task_values)",
        f"+{TASK_NAME}": '"$(task_name)"',
        "initialdir": f"{path_text(folder)}/$(task_name)",
        "transfer_input_files": f"{common}, $(task_inputs)",
        "transfer_output_files": f"{WORKDIR}/",
        "+PeriodicVacate": either(_SILENT, commands.pop("periodic_vacate", None)),
        "on_exit_remove": f"({shut_down}) =!= true || NumJobCompletions > {_TRIES_AFTER_SHUTDOWN}",
    }
    if spec.checkpoint:
        commands |= {"checkpoint_exit_code": str(CHECKPOINTED), "transfer_checkpoint_files": CHECKPOINT}
    if windows and (limit := parse_time(job.time or "0")):
        late = f"JobStatus == 2 && time() - JobCurrentStartDate > {limit}"
        commands |= {
            "periodic_hold": either(late, commands.get("periodic_hold")),
            "periodic_hold_subcode": f"ifThenElse({late}, {TIME_LIMIT}, 0)",
            "periodic_hold_reason": f'ifThenElse({late}, "the time limit of {limit} s is reached", "")',
        }
    with (submission / "items").open("w", encoding="utf-8", newline="\n") as items:
        for task in tasks:
            own = sweep.own_inputs(task.values)
            listed, values = inputs_from(start, own) if own else "", script.values(task, own)
            items.write(f"{task.name.translate(_AS_MACROS)},{listed.translate(_AS_MACROS)},,{values}\n")
    sample = {"task_name": submission.parent.name, "task_inputs": listed, "task_values": values, **commands}
    (submission / "sample.sub").write_bytes(submit_text(sample).encode())
    commands["requirements"] = f"({commands.get('requirements', 'true')}) && ({_STILL_THERE})"
    commands["max_idle"] = str(_MOST_IDLE)
    if spec.max_running:
        commands["max_materialize"] = str(spec.max_running)
    queue = f"queue task_name, task_inputs, nothing, task_values from {path_text(submission / 'items')}"
    (submission / "job.sub").write_bytes(submit_text({**_MACROS, **commands}, queue).encode())
    return submission / "job.sub", submission / "sample.sub"
