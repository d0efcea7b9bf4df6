"""Options that several commands share."""

import enum
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Optional

import typer

from condor_dedicated.diagnosis.explanations import finding_ids

Handler = Callable[..., None]


def option(kind: Any, flags: str, metavar: Optional[str], help: str, **more: Any) -> Any:
    """The annotation of a parameter that is None unless one of `flags` is given."""
    return Annotated[Optional[kind], typer.Option(*flags.split(), metavar=metavar, help=help, **more)]


def taking(options: Mapping[str, Any], **defaults: object) -> Callable[[Handler], Handler]:
    """Give a command these options before its own. It gets them by their keys, in its `**` parameter."""

    def declare(command: Handler) -> Handler:
        *own, rest = signature(command).parameters.values()
        kind = rest.KEYWORD_ONLY
        parameters = [Parameter(n, kind, default=defaults.get(n), annotation=options[n]) for n in options]
        parameters += [parameter.replace(kind=kind) for parameter in own]
        setattr(command, "__signature__", Signature(parameters))  # noqa: B010
        return command

    return declare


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
