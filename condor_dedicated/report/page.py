"""Lines of styled text. Nothing in them is taken for markup or for a terminal's commands."""

from __future__ import annotations

import textwrap

from rich.console import Console
from rich.text import Text

from condor_dedicated.util.text import one_line

WIDEST = 100


def console() -> Console:
    return Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


class Page:
    """A page of text, wrapped to one width."""

    def __init__(self, width: int = WIDEST) -> None:
        self.width = max(40, min(width, WIDEST))
        self._lines: list[Text] = []

    def line(self, *parts: str | tuple[str, str]) -> None:
        """One line, never wrapped, of plain parts and (text, style) pairs."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        line = Text.assemble(*((one_line(text), style) for text, style in styled))
        line.rstrip()
        self._lines.append(line)

    def prose(self, text: str, indent: int = 0, style: str = "", hang: int = 0) -> None:
        wrapped = textwrap.wrap(
            one_line(text),
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in wrapped:
            self.line((line, style))

    def gap(self) -> None:
        if self._lines and self._lines[-1].plain:
            self.line()

    @property
    def text(self) -> Text:
        text = Text("\n").join(self._lines)
        text.rstrip()
        return text
