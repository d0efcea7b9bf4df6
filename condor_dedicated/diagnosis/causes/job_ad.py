"""Causes that lie in the job alone, whatever the pool."""

from __future__ import annotations

import re

from condor_dedicated.condor.codes import HELD, MPI_UNIVERSE, SPOOLING
from condor_dedicated.condor.submit_file import ENCODING
from condor_dedicated.diagnosis import fixes
from condor_dedicated.diagnosis.model.jobs import Job
from condor_dedicated.diagnosis.model.pool import Pool
from condor_dedicated.diagnosis.registry import Results, Stage, rule
from condor_dedicated.diagnosis.results import Fix, error, warning
from condor_dedicated.snapshot.attributes import Needs

# By HoldReasonCode: what happened, and what to do before releasing the job.
_ON_PURPOSE = {
    1: ("it was put on hold with condor_hold", "Release it when it should run."),
    15: ("it was submitted on hold", "Release it when it should run."),
    16: ("its input is still being spooled", "It is released when the upload ends."),
}
_NOT_TO_RELEASE = (SPOOLING, 32, 33)  # the schedd would hold it again at once
_FAILURES = {
    3: ("its own periodic_hold or on_exit_hold came true", "Change that expression, or what set it off."),
    5: ("one of its policy expressions is undefined", "Correct the expression that the reason names."),
    6: (
        "a node could not start the executable",
        "Check its path, its #! line, and that it is built for the nodes.",
    ),
    7: ("a node could not open its output file", "Create the folder, or make it writable."),
    8: ("a node could not open its input file", "Put the file in place, or make it readable."),
    9: ("a node could not stream its output", "Create the folder, or make it writable."),
    10: ("a node could not stream its input", "Put the file in place, or make it readable."),
    12: ("its output could not be transferred", "Every node must create each of transfer_output_files."),
    13: ("its input could not be transferred", "Put the file in place, or correct transfer_input_files."),
    14: ("its working folder cannot be reached", "Correct initialdir, or set should_transfer_files = yes."),
    19: ("a host's prepare hook failed", "Have the administrator mend that hook, or drain the host."),
    20: ("it missed its deferral_time", "Give it a later time, or a deferral_window."),
    21: ("an execute node's policy put it on hold", "Stay within the limit that the reason names."),
    22: ("its log file cannot be written", "Create the folder of the log, or make it writable."),
    23: ("it has no account to run under on a node", "Store the user's credential, or drop run_as_owner."),
    26: ("the schedd's SYSTEM_PERIODIC_HOLD came true", "Stay within the limit that the reason names."),
    32: ("its input is larger than MAX_TRANSFER_INPUT_MB", "Send less, or have the limit raised."),
    33: ("its output is larger than MAX_TRANSFER_OUTPUT_MB", "Bring back less, or have the limit raised."),
    34: ("a node used more memory or disk than it requested", "Raise the request with condor_qedit."),
    45: ("a node could not start its container", "Check the image, and Apptainer on that host."),
    46: ("it ran longer than allowed_job_duration", "Raise the limit with condor_qedit."),
    47: ("it ran longer than allowed_execute_duration", "Raise the limit with condor_qedit."),
}


@rule("job-held", Stage.JOB, Needs(jobs="HoldReason"))
def job_held(pool: Pool, job: Job) -> Results:
    if job.status != HELD:
        return
    proc = next((proc for proc in job.procs if "HoldReason" in proc), job.ad)
    code = proc.integer("HoldReasonCode") or 0
    reason = proc.string("HoldReason") or "the job's ad gives none"
    summary, advice = {**_ON_PURPOSE, **_FAILURES}.get(code, (reason, "Deal with what the reason names."))
    fix = Fix(advice, () if code in _NOT_TO_RELEASE else fixes.on_job(pool, job, "condor_release"))
    if "Cannot expand $$" in reason and not job.serial:
        summary = "it uses a $$() that its slots cannot fill in"
        fix = Fix(
            "Give that $$() a default, as in $$(Name:value), "
            "or have the slots advertise the attribute. Then submit "
            "it again, and remove this one. Do not release it: that can crash the schedd."
        )
    hosts = re.findall(r"^Error from (?:starter on )?slot\S*@([\w.-]*\w)", reason)
    severity = warning if code in _ON_PURPOSE else error
    yield severity(summary, [f"HoldReason (code {code}): {reason}"], fix, hosts)


@rule("invalid-job", Stage.JOB)
def invalid_job(pool: Pool, job: Job) -> Results:
    universe = job.ad.integer("JobUniverse")
    size = job.size_attribute
    if encoding := job.ad.string(ENCODING):
        evidence = [f"It is saved as {encoding.upper().replace('-SIG', ' with a byte-order mark')}."]
        fix = Fix("Save it as plain ASCII or UTF-8, with no byte-order mark.")
        yield error("condor_submit cannot read the submit file", evidence, fix)
    elif universe == MPI_UNIVERSE:
        evidence = ["condor_submit accepts universe = mpi, but nothing runs it any more."]
        fix = Fix("Submit it again with universe = parallel.")
        yield error("it is in the mpi universe, which is gone", evidence, fix)
    elif job.serial:
        if "machine_count" not in job.unused_commands and "MachineCount" not in job.ad:
            return
        evidence = ["Outside the parallel universe, machine_count is ignored, and the job gets one slot."]
        fix = Fix("Add universe = parallel to the submit file.")
        yield error("it is not in the parallel universe", evidence, fix)
    elif (nodes := min((n for p in job.procs if (n := p.integer(size)) is not None), default=1)) < 1:
        evidence = [f"{size} = {nodes}", 'condor_submit reads a quoted machine_count, such as "2", as 0.']
        fix = Fix("Submit it again with a plain number, such as machine_count = 2.")
        yield error(f"it asks for {nodes} nodes", evidence, fix)
