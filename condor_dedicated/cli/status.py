"""condor-dedicated status"""

from typing import Annotated

import typer

from condor_dedicated.cli.options import (
    DemoOption,
    Format,
    FormatOption,
    FromOption,
    NameOption,
    PatientTimeoutOption,
    PoolOption,
)
from condor_dedicated.cli.output import note, progress, say_json
from condor_dedicated.cli.streams import COULD_NOT_TELL
from condor_dedicated.util.errors import Problem


def status(
    everything: Annotated[
        bool, typer.Option("--all", help="Give every job and every host a line, however many there are.")
    ] = False,
    saved: FromOption = None,
    demo: DemoOption = False,
    format: FormatOption = Format.TEXT,
    pool: PoolOption = None,
    name: NameOption = None,
    timeout: PatientTimeoutOption = None,
) -> None:
    """Say whether the dedicated scheduler is working, and who has which cores.

    It changes nothing, and needs no privileges. Exit status: 0 working, 2 not working, 3 could not tell.

    \b
    Examples:
      condor-dedicated status
      condor-dedicated status --pool cm.example.org --all
      condor-dedicated status --from pool.json --format json
    """
    from condor_dedicated.diagnosis.status import PoolStatus
    from condor_dedicated.workflow import SnapshotSource, failure, pool_status

    if demo and saved:
        raise typer.BadParameter("--demo and --from exclude each other")
    try:
        with progress() as step:
            overview = pool_status(
                SnapshotSource(pool, name, timeout or 10, tuple(saved or ()), demo, patient=not timeout), step
            )
    except (Problem, OSError) as problem:
        note(f"condor-dedicated: {problem}")
        if format is Format.TEXT:
            raise typer.Exit(COULD_NOT_TELL) from None
        overview = PoolStatus(failure(problem))

    if format is Format.JSON:
        from condor_dedicated.report.documents import status_document

        say_json(status_document(overview))
    else:
        from condor_dedicated.report.page import Page, console
        from condor_dedicated.report.status import WIDTH, write_status

        screen = console()
        page = Page(min(screen.width, WIDTH) if screen.is_terminal else WIDTH)
        write_status(page, overview, everything)
        screen.print(page.text)
    raise typer.Exit(overview.exit_status)
