"""The parts of the manual that the program makes. To rebuild them: python -m tests.manual"""

import io
from pathlib import Path

from rich.console import Console

from condor_dedicated.diagnosis.explanations import explanation, finding_ids
from condor_dedicated.report.page import WIDEST, Page
from condor_dedicated.report.text import write_report
from condor_dedicated.workflow import SnapshotSource, diagnose_pool

ROOT = Path(__file__).parents[1]
_INTRODUCTION = """\
# Findings

What each id in [doctor's report](doctor.md) means. `condor-dedicated explain ID` prints the same text.
This page is made from it, by `python -m tests.manual`.
"""
# rich's own template fetches a font from the web.
_SVG = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; line-height: {line_height}px; }}
.{unique_id}-title {{ font-size: 18px; font-weight: bold; font-family: sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def findings_page():
    texts = {id: explanation(id) for id in finding_ids()}
    rows = "".join(f"| [`{id}`](#{id}) | {text.splitlines()[0]} |\n" for id, text in texts.items())
    sections = "".join(f"\n## {id}\n\n{text}\n" for id, text in texts.items())
    return f"{_INTRODUCTION}\n| Id | In brief |\n|---|---|\n{rows}{sections}"


def demo_page():
    page = Page()
    write_report(page, diagnose_pool(SnapshotSource(demo=True)))
    return page.text


def demo_picture():
    console = Console(file=io.StringIO(), record=True, width=WIDEST, force_terminal=True)
    console.print(demo_page())
    return console.export_svg(title="condor-dedicated doctor --demo", code_format=_SVG, unique_id="doctor")


if __name__ == "__main__":
    (ROOT / "docs/findings.md").write_text(findings_page(), encoding="utf-8")
    (ROOT / "docs/doctor.svg").write_text(demo_picture(), encoding="utf-8")
