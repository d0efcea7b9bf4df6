"""Replaces names and addresses in text, always in the same way.

A name is replaced label by label, so a short name stays the start of its full name. Spellings that differ in
letter case alone still do so afterwards.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

_SINFUL = r"<(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:]+\]):\d+\?[^>\s]*>?"
_IPV4 = r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"
_IPV6 = r"(?<![\w:])[\da-fA-F]{0,4}(?::[\da-fA-F]{0,4}){2,7}(?![\w:])"
_PIECE = re.compile(rf"(?P<sinful>{_SINFUL})|(?P<address>{_IPV4}|{_IPV6})|[\w-]+")
_FIRST_ADDRESS = {4: ipaddress.ip_address("10.0.0.1"), 6: ipaddress.ip_address("fd00::1")}


class Aliases:
    """The replacement for each name and address."""

    def __init__(self, roles: Mapping[str, str]) -> None:
        self._aliases: dict[str, str] = {}
        for role in set(roles.values()):
            words = sorted((word for word in roles if roles[word] == role), key=_natural)
            width = len(str(len(words)))  # so that hosts sort as they did
            self._aliases |= {word: f"{role}{number:0{width}}" for number, word in enumerate(words, 1)}
        self._spellings: dict[str, dict[str, int]] = {}
        self._addresses: dict[object, str] = {}

    def rename(self, text: str) -> str:
        return _PIECE.sub(self._piece, text)

    def _piece(self, piece: re.Match[str]) -> str:
        if piece["sinful"]:
            address = piece[0].partition("?")[0]
            socket = re.search(r"sock=\w+", piece[0])
            return f"{self.rename(address)}{'?' + socket[0] if socket else ''}>"
        if piece["address"]:
            return self._address(piece[0])
        word = piece[0]
        return "-".join(map(self._compound, [word] if word.lower() in self._aliases else word.split("-")))

    def _compound(self, word: str) -> str:
        return "_".join(map(self._word, [word] if word.lower() in self._aliases else word.split("_")))

    def _word(self, word: str) -> str:
        alias = self._aliases.get(word.lower())
        if alias is None or word == word.lower():
            return alias or word
        if word == word.upper():
            return alias.upper()
        spellings = self._spellings.setdefault(alias, {})
        capitals = spellings.setdefault(word, len(spellings) + 1)
        return "".join(letter.upper() if capitals >> at & 1 else letter for at, letter in enumerate(alias))

    def _address(self, text: str) -> str:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:  # a time of day, say
            return text
        if address.is_loopback or address.is_unspecified:
            return text
        return self._addresses.setdefault(
            address, str(_FIRST_ADDRESS[address.version] + len(self._addresses))
        )


def _natural(word: str) -> list[tuple[int, str]]:
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", word)]
