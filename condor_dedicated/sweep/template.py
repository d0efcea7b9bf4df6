"""Words of a command in which {name} stands for a task's value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from condor_dedicated.jobs.model.spec import InvalidOption
from condor_dedicated.util.text import listing

# A shell's ${NAME} is no placeholder, unless a parameter has that name.
_LIKE_A_NAME = r"(?<!\$)\{([^\W\d][\w-]*)\}"
_DOUBLED = r"\{(\{[^\W\d][\w -]*\})\}"


def placeholders(words: Iterable[str]) -> list[str]:
    """The names that the words seem to ask for, before the parameters are known."""
    pattern = f"{_DOUBLED}|{_LIKE_A_NAME}"
    return list(dict.fromkeys(name for word in words for _, name in re.findall(pattern, word) if name))


class Template:
    """One word, as `parts`: plain text, and the positions in `names` of the values between."""

    def __init__(self, word: str, names: Sequence[str]) -> None:
        known = "|".join(map(re.escape, names))
        self.parts: list[str | int] = []
        pieces = re.split(rf"{_DOUBLED}|\{{({known})\}}|{_LIKE_A_NAME}", word)
        for position, piece in enumerate(pieces):
            if piece and position % 4 == 3:
                raise InvalidOption(
                    f"{{{piece}}} is no parameter; the sweep has {listing(names, 10)}. "
                    f"To pass on the braces themselves, write {{{{{piece}}}}}"
                )
            if piece:
                self.parts.append(names.index(piece) if position % 4 == 2 else piece)
        self.positions = [part for part in self.parts if isinstance(part, int)]

    def fill(self, values: Sequence[str]) -> str:
        """Braces in the values stay as they are."""
        return "".join([part if isinstance(part, str) else values[part] for part in self.parts])
