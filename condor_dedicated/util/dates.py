"""Dates as Slurm's commands take them, in local time."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_DAYS = {"yesterday": -1, "today": 0, "midnight": 0, "tomorrow": 1}
_CLOCKS = ("%H:%M", "%H:%M:%S")
_FORMS = (
    "%Y-%m-%d",
    "%m/%d/%y",
    *(day + clock for day in ("%Y-%m-%dT", "%Y-%m-%d ", "%m/%d/%y-") for clock in _CLOCKS),
    *(f"%Y-%m-%dT{clock}%z" for clock in _CLOCKS),
)
_YEAR_3000 = 32_503_680_000  # Windows prints no later date


def parse_date(text: str, now: float) -> int:
    """Seconds since 1970. A day stands for its start. Raises ValueError."""
    seconds = _seconds(text.strip(), now)
    if seconds is None or not 0 <= seconds < _YEAR_3000:
        examples = "2027-01-31, 2027-01-31T08:00, 08:00, today, yesterday or now-7days"
        raise ValueError(f"{text!r} is not a date such as {examples}")
    return int(seconds)


def date_text(seconds: float) -> str:
    """In a form that `parse_date` takes."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))


def _seconds(text: str, now: float) -> float | None:
    word, today = text.lower(), datetime.fromtimestamp(now).date()
    if found := re.fullmatch(r"now(?:([+-][0-9]{1,12}) ?([a-z]*))?", word):
        size = next((size for unit, size in _UNITS.items() if unit.startswith(found[2] or "")), None)
        return None if size is None else now + int(found[1] or 0) * size
    if word in _DAYS:
        text = str(today + timedelta(days=_DAYS[word]))
    elif re.fullmatch("[0-9]+:[0-9:]+", word):
        text = f"{today}T{word}"
    for form in _FORMS:
        with suppress(ValueError, OverflowError, OSError):
            return datetime.strptime(text, form).timestamp()
    return None
