"""Undoes what mail programs and web pages do to pasted text, and notices what cannot be undone."""

from __future__ import annotations

import html
import quopri
import re
from itertools import islice

from condor_dedicated.snapshot import schedlog

_QUOTE_MARKS = re.compile(r"^(?:[ \t\xa0]*>(?!=))+[ \xa0]?", re.MULTILINE)
_PADDING = re.compile(r"^[ \t\xa0]+|(?<=[^=] )\xa0+|(?<!\xa0)\xa0+(?= )")
_LINK = re.compile(
    r" ?<mailto:[^<>|\s]*>| ?\[mailto:[^\]\s]*\]|<mailto:[^<>|\s]*\|([^<>\s]*)>"
    r"|\[([^\][\s]*)\]\((?:mailto:|https?://)[^()\s]*\)|(?<=\w) ?<https?://[^<>\s]*>"
)
_CURLY = "\u201c\u201d\u201e\u201f\xab\xbb"
_STRAIGHT = str.maketrans({**dict.fromkeys(_CURLY, '"'), **dict.fromkeys("\u2018\u2019\u201a", "'")})
_DASH = re.compile(r"(?<!\S)[\u2013\u2014]")
# No tool prints these, and no mistake in a configuration puts them there.
_CURLED_AD = re.compile(
    rf"^[ \t]*(?:(?:MyType|Machine|Name|Cmd) = |<a n=|[{_CURLY}]\w+(?=[{_CURLY}]:))[{_CURLY}]", re.MULTILINE
)
_ADDRESS = re.compile(r"(?<![\w.:|@-])(?!DedicatedScheduler@)[\w.-]+@[\w-]+\.[\w.-]+\\?[\"<]", re.IGNORECASE)

_NARROWEST = 50  # no program wraps a line that is shorter
_WIDEST = 2000
_SAMPLE = 1 << 20  # characters; text that is wrapped at all is wrapped this early
_TOOL_OUTPUT = re.compile(
    r'^[ \t]*(?:(?:MyType|ClusterId|Activity) =|"(?:MyType|ClusterId|Activity|written_by)":|<a n='
    r"|# (?:condor_config_val \$|from (?:/|[A-Z]:|<)))",
    re.MULTILINE,
)
_RECORD = re.compile(r'\s*(?:[A-Za-z_][\w.]* =(?: |$)|\{?"\w+":|<a n=|# condor_config_val \$)')
_OTHER_OUTPUT = re.compile(
    r"\s*(?:$|#|[\]\[{}],?$|</?c(?:lassads)?>|\[?[\w.-]+@\S+.*[$#%] |[$%] |```|\w+ @=)"
)
_OPEN_END = re.compile(r"(?:[-+*&|,=<?:]| >|\s/)\s*$")
_NO_PROSE = re.compile(r"\s*(?:[&|=!<>?:+*(/\"$]|- |[A-Z_\d, ]{4,}$)")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def unquoted(text: str) -> str:
    """`text` without a mail's transfer encoding, its `> ` marks and its no-break spaces."""
    if re.search(r"^[> ]*\w+ =3D ", text[:_SAMPLE], re.MULTILINE):
        text = quopri.decodestring(text.encode(errors="replace")).decode(errors="replace")
    if re.search(r"^(?:&gt;|&nbsp;| )*(?:MyType|Name) = &quot;", text[:_SAMPLE], re.MULTILINE):
        text = html.unescape(text)
    if "\xa0" in text:
        text = "\n".join(_spaced(line) if "\xa0" in line else line for line in text.split("\n"))
    return _QUOTE_MARKS.sub("", text) if re.search(r"\n[ \t]*>", "\n" + text) else text


def _spaced(line: str) -> str:
    """In a value, a no-break space that pads nothing is the user's own, and may be the fault."""
    return _PADDING.sub(lambda run: " " * len(run[0]), line) if " = " in line else line.replace("\xa0", " ")


def is_curled(text: str) -> bool:
    """Whether it is certain that the quotes were curled after a tool printed the text."""
    return not text.isascii() and _CURLED_AD.search(text) is not None


def straightened(text: str) -> str:
    """`text` with plain quotes and dashes. A line that still has a straight quote was left alone."""
    if text.isascii():
        return text
    lines = text.split("\n")
    return "\n".join(line if '"' in line else _DASH.sub("-", line.translate(_STRAIGHT)) for line in lines)


def has_links(text: str) -> bool:
    """Whether links were added to its addresses.

    A line that was copied from a mail into a configuration has one too, but then other addresses have none.
    """
    if "mailto:" not in text:
        return False
    linked = re.search(r"mailto:(?!DedicatedScheduler@)", text, re.IGNORECASE)
    return bool(linked or not _ADDRESS.search(text))


def unlinked(text: str) -> str:
    return _LINK.sub(lambda link: link[1] or link[2] or "", text)


class WrappedLine(Exception):
    """The error for a line that cannot be joined again for certain. It holds the line's number."""


def unwrapped(text: str) -> str:
    """`text` with the lines of a log joined again. Raises WrappedLine.

    Whether a break in an ad or a setting stands for a space cannot be told, and a guess would change a name.
    """
    sample = text[:_SAMPLE].split("\n")
    if _TOOL_OUTPUT.search(text, 0, _SAMPLE):  # not a script or a note that lies beside the dumps
        _refuse_wrapped_values(sample)
    width = max((len(line) for line in sample if schedlog.is_logged(line)), default=0)
    if not _wrapped_log(sample, width):
        return text
    lines = text.split("\n")
    wrapped = _wrapped_log(lines, width)
    firsts = [parts[0] for parts in wrapped.values()]
    # A terminal breaks every line in the same column, and a mail program between words.
    by_column = len(firsts) > 1 and {width} == set(map(len, firsts))
    for start, parts in wrapped.items():
        spaced, closed_up = " ".join(part.strip() for part in parts), "".join(parts)
        in_a_word = any(_may_split_a_word(*pair, width, by_column) for pair in zip(parts, parts[1:]))
        if schedlog.relevant(closed_up) and (in_a_word or not schedlog.relevant(spaced)):
            raise WrappedLine(start + 1)
        lines[start : start + len(parts)] = [spaced, *[""] * (len(parts) - 1)]
    return "\n".join(lines)


def _may_split_a_word(part: str, rest: str, width: int, by_column: bool) -> bool:
    before, after = part.split()[-1], rest.split()[0]
    if len(part) == width and not (before.isdigit() and after.isalpha()):
        return by_column or not (before + after).isalnum()
    return re.search(r"\w-$", part) is not None


def _wrapped_log(lines: list[str], width: int) -> dict[int, list[str]]:
    """Each line of a log that goes on in others because a word did not fit: its index, and its parts."""
    wrapped: dict[int, list[str]] = {}
    start = None
    for index, line in enumerate(lines if width else ()):
        if schedlog.is_logged(line):
            start = index
        elif start is None or _RECORD.match(line) or _OTHER_OUTPUT.match(line[:_WIDEST]):
            start = None
        elif len(lines[index - 1]) + 1 + len(line.split()[0]) > max(width, _NARROWEST):
            wrapped.setdefault(start, [lines[start]]).append(line)
        else:
            start = None
    return wrapped


def _refuse_wrapped_values(lines: list[str]) -> None:
    block_end = None  # of a setting that has several lines in its own right
    for number, (line, following) in enumerate(zip(lines, islice(lines, 1, None)), 1):
        if block_end:
            block_end = None if line.strip() == block_end else block_end
        elif block := re.match(r"\s*[\w.]+ *@=(\w*)", line):
            block_end = f"@{block[1]}"
        elif not _RECORD.match(following) and _RECORD.match(line) and _goes_on(line, following):
            raise WrappedLine(number)


def _goes_on(line: str, following: str) -> bool:
    if len(line) > _WIDEST or (line.endswith("\\") and not line.count('"') % 2):  # continued by its author
        return False
    if _OTHER_OUTPUT.match(following[:_WIDEST]) or schedlog.is_logged(following):
        return False
    if len(line) + len(following.split()[0]) < _NARROWEST:
        return False
    code = _STRING.sub("0", line).strip()
    if code.startswith("<a n="):
        return line.count("<s>") + line.count("<e>") > line.count("</s>") + line.count("</e>")
    if code.startswith(("0:", "{0:")):  # JSON may break anywhere but in a string
        return '"' in code
    if code.startswith("#"):
        return not code.endswith("$")
    unclosed = '"' in code or code.count("(") + code.count("{") > code.count(")") + code.count("}")
    return bool(unclosed or _OPEN_END.search(code) or _NO_PROSE.match(following))
