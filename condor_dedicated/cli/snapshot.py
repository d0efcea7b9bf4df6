"""`snapshot`: save everything that doctor needs."""

import sys
from typing import Annotated

import typer

from condor_dedicated.cli.options import NameOption, PatientTimeoutOption, PoolOption
from condor_dedicated.cli.output import failing_with, note, progress
from condor_dedicated.cli.streams import COULD_NOT_TELL


def snapshot(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to save it; - for standard output.")
    ],
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace users, hosts, addresses and paths.")
    ] = False,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: PatientTimeoutOption = None,
) -> None:
    """Save everything that doctor needs, to diagnose elsewhere or send to someone.

    The file holds no claim id, token, job environment or argument list. It exits 0 when the file is saved,
    and 3 when it is not, or when neither the collector nor a schedd answered.

    \b
    Examples:
      condor-dedicated snapshot -o pool.json
      condor-dedicated snapshot --anonymize -o pool.json
      condor-dedicated doctor --from pool.json
    """
    from condor_dedicated.snapshot.anonymize.rewrite import anonymized
    from condor_dedicated.snapshot.live.collector_log import with_collector_log
    from condor_dedicated.snapshot.saved.snapshot_file import to_text
    from condor_dedicated.util.files import save_text
    from condor_dedicated.util.text import count, listing
    from condor_dedicated.workflow import SnapshotSource

    with failing_with(COULD_NOT_TELL):
        source = SnapshotSource(pool, name, timeout or 10, patient=not timeout)
        with progress() as step:
            taken = with_collector_log(source.tools, source.snapshot(progress=step))
        shown = anonymized(taken) if anonymize else taken
        if output == "-":
            sys.stdout.write(to_text(shown))
        else:
            save_text(output, to_text(shown))
    for gap in taken.gaps:
        note(f"not collected: {gap.what}: {gap.why}")
    if "slots" in shown.partial - taken.partial:
        note(f"warning: {shown.gaps[-1].why}")
    if output != "-":
        parts = {"slot": taken.slots, "job ad": taken.jobs}
        held = listing(count(len(ads), noun) for noun, ads in parts.items() if ads is not None)
        note(f"Saved {held or 'what little could be seen'} in {output}")
    if taken.slots is None and taken.jobs is None:
        raise typer.Exit(COULD_NOT_TELL)
