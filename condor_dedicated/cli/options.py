"""Options that several commands share."""

import enum
from typing import Annotated, Optional

import typer

from condor_dedicated.diagnosis.explanations import finding_ids


class Format(str, enum.Enum):
    """A form of output."""

    TEXT = "text"
    JSON = "json"


def _name(value: Optional[str]) -> Optional[str]:
    if value is not None and (not value or value.startswith("-") or not value.isprintable()):
        raise typer.BadParameter(f"{value!r} is not a name")
    return value


def _seconds(value: Optional[float]) -> Optional[float]:
    if value is not None and not 0 < value <= 86400:
        raise typer.BadParameter("give more than 0 seconds and at most 86400")
    return value


PoolOption = Annotated[
    Optional[str],
    typer.Option("--pool", "-pool", metavar="HOST[:PORT]", callback=_name, help="The collector to ask."),
]
NameOption = Annotated[
    Optional[str],
    typer.Option("--name", "-name", metavar="SCHEDD", callback=_name, help="The schedd to ask."),
]
TimeoutOption = Annotated[
    float,
    typer.Option("--timeout", metavar="SECONDS", callback=_seconds, help="How long to wait for HTCondor."),
]
PatientTimeoutOption = Annotated[
    Optional[float],
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        callback=_seconds,
        help="How long to wait for HTCondor. Default: 10, and 60 for a schedd that is seen to be planning.",
    ),
]
FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="The form of the output.")
]
FromOption = Annotated[
    Optional[list[str]],
    typer.Option(
        "--from",
        metavar="PATH",
        help="Read a snapshot or saved output: a file, a folder, or - for stdin. Repeatable.",
    ),
]
DemoOption = Annotated[bool, typer.Option("--demo", help="Read a bundled recording of a real, broken pool.")]


def complete_finding(incomplete: str) -> list[str]:
    return [id for id in finding_ids() if id.startswith(incomplete)]
