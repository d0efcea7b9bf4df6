"""condor-dedicated explain"""

from typing import Annotated, Optional

import typer

from condor_dedicated.cli.options import Format, FormatOption, complete_finding
from condor_dedicated.cli.output import failing_with, say, say_json
from condor_dedicated.diagnosis.explanations import explanation, finding_ids, known_id


def explain(
    id: Annotated[
        Optional[str],
        typer.Argument(metavar="[ID]", autocompletion=complete_finding, help="Left out: list them all."),
    ] = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Say what a finding means.

    \b
    Examples:
      condor-dedicated explain
      condor-dedicated explain scheduler-name-mismatch
    """
    with failing_with(3, format is Format.JSON):
        texts = {name: explanation(name) for name in ([known_id(id)] if id else finding_ids())}
    briefs = {name: text.partition("\n")[0] for name, text in texts.items()}
    if format is Format.JSON:
        entries = [{"id": name, "summary": briefs[name], "text": text} for name, text in texts.items()]
        say_json({"schema": 1, "findings": entries})
    elif id:
        say("\n\n".join(next(iter(texts.items()))))
    else:
        say("\n".join(f"{name:<28} {brief}" for name, brief in briefs.items()))
