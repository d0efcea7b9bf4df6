"""The explanation of each finding: explanations/ID.md, whose first line says in brief what it means."""

from __future__ import annotations

from difflib import get_close_matches
from pathlib import Path

from condor_dedicated.util.errors import Problem

_FOLDER = Path(__file__).parent


def finding_ids() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.md"))


def known_id(text: str) -> str:
    ids = finding_ids()
    if text.lower() in ids:
        return text.lower()
    near = get_close_matches(text.lower(), ids, 1)
    hint = f"did you mean {near[0]}?" if near else "condor-dedicated explain lists them."
    raise Problem(f"no finding is called {text!r}; {hint}")


def explanation(id: str) -> str:
    return (_FOLDER / f"{known_id(id)}.md").read_text(encoding="utf-8").strip()
