"""doctor in this process, and strict readers of the two monitoring formats."""

import re

from typer.testing import CliRunner

from condor_dedicated.cli.main import app

_DATUM = r"([a-z_]+)=(U|[0-9]+)s?;;;0"


def doctor(*arguments):
    return CliRunner().invoke(app, ["doctor", *map(str, arguments)], catch_exceptions=False)


def plugin(text):
    """The state, the message and the performance data of a plug-in's output."""
    found = re.fullmatch(rf"DEDICATED ([A-Z]+) - ([ -{{}}~]+) \|((?: {_DATUM})+)\n", text)
    assert found and len(text) <= 1024, text
    return found[1], found[2], dict(re.findall(_DATUM, found[3]))


def samples(text):
    """Values by series, without the prefix that all must have."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    pairs = [re.fullmatch(r"condor_dedicated_(\S+) ([0-9]+)", line).groups() for line in lines]
    assert len(dict(pairs)) == len(pairs)
    return {series: int(value) for series, value in pairs}
