"""Takes apart one text, which may hold several tools' output with prompts and prose between them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.json_form import parse_json
from condor_dedicated.classads.long_form import Attribute, Attributes, with_strings_joined
from condor_dedicated.classads.xml_form import parse_xml
from condor_dedicated.snapshot import schedlog
from condor_dedicated.snapshot.ad_types import KINDS, kind_named, kind_of
from condor_dedicated.snapshot.model import LogLine
from condor_dedicated.snapshot.saved import selection
from condor_dedicated.snapshot.saved.summary import COMPLAINT
from condor_dedicated.util.text import shortened

_DOCUMENT = re.compile(r'\[\s*(?:\{\s*"|\]\s*?$)|\{\s*"|<\?xml|<classads', re.MULTILINE)
_SUMMARY = re.compile(r"# (?:condor_config_val \$CondorVersion|from (?:/|[A-Za-z]:|<))")
_COMMAND = re.compile(r"(?:^|[$#%>+] *|sudo )(?:\S*[/\\])?(condor_(?:status|q|config_val))(?:\.exe)?\b(.*)")
_PROMPT = re.compile(
    r"\[?[\w.-]+@([\w.-]+)[^=\"]{0,200}?[$#%>](?: |$)|(?:PS )?[A-Z]:\\[^>]*>|PS ?>|[$%+](?: |$)"
)
_BANNER = re.compile(r"-- (?:Schedd|Submitter)|[-=*#~`_]{3}|#|Total for ")
_ASSIGNMENT = re.compile(r"[A-Za-z_][\w.]* *=")
# What people quote from SchedLog, without its time stamp and perhaps inside a sentence.
_QUOTED_LOG = re.compile(
    r"Found \d+ potential dedicated resources"
    r"|Skipping job \d+\.\d+ because it requests more nodes \(\d+\) than exist in the pool \(\d+\)",
    re.IGNORECASE,
)
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[\d;?]*[A-Za-z]|\][^\x07\x1b\n]*\x07)")
_LONGEST_PROMPT = 1000
_LONGEST_AD = 1 << 20  # characters. A longer one is read line by line


@dataclass
class LongAd:
    """The lines of one `-long` ad."""

    first: int
    last: int = 0
    sources: dict[str, str] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)
    closed: bool = False  # by a blank line, as the tools close every ad
    after_log: bool = False


@dataclass
class Summary:
    """The lines of one host's `condor_config_val -summary`."""

    prompt_host: str | None
    lines: list[str] = field(default_factory=list)
    cut: int | None = None  # the line in which the text breaks off


@dataclass
class Transcript:
    """The tools' output in one text, by kind."""

    blocks: list[LongAd] = field(default_factory=list)
    ads: list[Ad] = field(default_factory=list)  # from JSON and XML
    broken: list[tuple[str | None, int]] = field(default_factory=list)  # their damage: kind and line
    summaries: list[Summary] = field(default_factory=list)
    log: list[LogLine] = field(default_factory=list)
    silent: set[str] = field(default_factory=set)  # kinds that a command asked for, and got no output
    selected: dict[str, str] = field(default_factory=dict)  # kind: the command that asked for only some
    blank: bool = True  # it holds nothing but space, banners and empty documents


def read_transcript(text: str) -> Transcript:
    text = _TERMINAL_CODES.sub("", text) if "\x1b" in text else text
    return _TranscriptReader(with_strings_joined(text.replace("\0", ""))).read()


class _TranscriptReader:
    """One pass over the lines of a text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._transcript = Transcript()
        self._start = self._next = self._number = 0  # this line's offset, the next one's, this one's number
        self._tried = 0  # the offset up to which no whole ad is looked for again
        self._block: LongAd | None = None
        self._summary: Summary | None = None
        self._host: str | None = None  # in the last prompt
        self._asked: str | None = None  # the kind that the last command asked for, until any output comes
        self._listing: str | None = None  # the kind whose ads the last command prints, all of them
        self._in_log = False  # no blank line or prompt has come since a line of a log
        self._prose: list[str] = []
        self._whole: set[str] = set()  # kinds that a command asked for all of
        self._attributes = Attributes()

    def read(self) -> Transcript:
        attributes = self._attributes
        for line in self._lines():
            if not line.strip():
                if self._block:
                    self._block.closed = True
                self._block, self._in_log = None, False
            elif line[0].isdigit() and self._log(line):
                pass  # a log's lines never recur, so they stay out of `attributes`
            elif self._summary or (attribute := attributes[line]) is None:
                self._other(line.strip())
            else:
                name, source = attribute
                if self._block is None or name in self._block.sources:
                    self._block = self._open()
                    if self._take_whole(self._block):
                        continue
                self._block.sources[name] = source
                self._block.last = self._number
        # The schedd prints ads into its log, with no blank line after them.
        self._transcript.blocks = [
            block for block in self._transcript.blocks if block.closed or not block.after_log
        ]
        if not self._transcript.log:
            quoted = _QUOTED_LOG.findall(" ".join(" ".join(self._prose).split()))
            self._transcript.log = [LogLine("", message) for message in quoted]
        for kind in self._whole:
            self._transcript.selected.pop(kind, None)
        return self._transcript

    def _lines(self) -> Iterator[str]:
        text = self._text
        while self._next < len(text):
            self._start = self._next
            end = text.find("\n", self._start)
            self._next = len(text) if end < 0 else end + 1
            self._number += 1
            yield text[self._start : self._next].rstrip("\n")

    def _take_whole(self, block: LongAd) -> bool:
        """Take all up to the next blank line at once, if that is one ad as a tool printed it."""
        if self._start < self._tried:
            return False
        self._tried = self._text.find("\n\n", self._start, self._start + _LONGEST_AD)
        if self._tried < 0:
            self._tried = self._start + _LONGEST_AD
            return False
        lines = self._text[self._start : self._tried].split("\n")
        try:
            sources = dict(map(self._attributes.__getitem__, lines))  # type: ignore[arg-type]
        except TypeError:
            return False
        if len(sources) < len(lines):
            return False
        self._number += len(lines) - 1
        block.sources, block.last, self._next = sources, self._number, self._tried + 1
        return True

    def _open(self) -> LongAd:
        self._transcript.blocks.append(LongAd(self._number, after_log=self._in_log))
        self._saw_output()
        return self._transcript.blocks[-1]

    def _saw_output(self) -> None:
        if self._listing:
            self._whole.add(self._listing)
        self._block = self._summary = self._asked = None
        self._transcript.blank = self._in_log = False

    def _log(self, line: str) -> bool:
        if not schedlog.is_logged(line):
            return False
        self._saw_output()
        self._in_log = True
        if entry := schedlog.relevant(line):
            self._transcript.log.append(entry)
        return True

    def _other(self, line: str) -> None:
        start = self._text.find(line[0], self._start)
        if self._log(line):
            return
        if _DOCUMENT.match(self._text, start):
            self._document(start)
        elif _SUMMARY.match(line) or COMPLAINT.match(line):
            if self._summary is None or "$CondorVersion" in line:
                self._saw_output()
                self._summary = Summary(self._host)
                self._transcript.summaries.append(self._summary)
            self._summary.lines.append(line)
        elif not self._prompt(line[:_LONGEST_PROMPT]):
            self._stray(line)

    def _stray(self, line: str) -> None:
        if self._summary:
            self._summarized(self._summary, line)
        elif _BANNER.match(line):
            self._in_log = False
        elif self._block:
            self._block.unreadable.append(self._number)
        elif (_ASSIGNMENT.match(line) and not self._in_log) or self._starts_an_ad(line):
            self._block = self._open()
            self._block.unreadable.append(self._number)
        else:
            self._asked, self._transcript.blank = None, False
            self._prose.append(line)

    def _summarized(self, summary: Summary, line: str) -> None:
        if not self._text.endswith("\n") and self._next == len(self._text) and line.count('"') % 2:
            summary.cut = self._number
            return
        summary.lines.append(line)
        if line.startswith('MyType = "'):  # a dump follows the summary directly: take back its sorted lines
            taken: list[Attribute] = []
            while summary.lines and (attribute := self._attributes[summary.lines[-1]]):
                if taken and attribute[0] >= taken[-1][0]:
                    break
                taken.append(attribute)
                summary.lines.pop()
            self._block = self._open()
            self._block.sources.update(reversed(taken))

    def _starts_an_ad(self, line: str) -> bool:
        """Whether the text breaks off in the first word of an ad."""
        names = self._transcript.blocks[-1].sources if self._transcript.blocks else ()
        return self._next == len(self._text) and next(iter(names), "").startswith(line.rstrip(" =").lower())

    def _prompt(self, line: str) -> bool:
        prompt = _PROMPT.match(line)
        command = _COMMAND.search(line) if prompt or " = " not in line else None
        if not prompt and not command:
            return False
        if self._asked:
            self._transcript.silent.add(self._asked)
        self._block = self._summary = self._asked = self._listing = None
        self._host, self._in_log = prompt[1] if prompt else None, False
        if command and command[1] != "condor_config_val":
            kind = kind_named(" ".join([command[1], *re.findall(r" -\w+", command[2])]))
            if kind and selection.selects(kind, command[2], typed=bool(prompt)):
                if selection.prints_ads(command[2]):
                    self._transcript.selected[kind] = shortened(command[1] + command[2], 80)
            elif kind and prompt and not re.search("[>|]", command[2]):
                self._asked = kind
                self._listing = kind if selection.prints_ads(command[2]) else None
        return True

    def _document(self, start: int) -> None:
        dump = (parse_xml if self._text[start] == "<" else parse_json)(self._text, start)
        self._block = self._summary = None
        if dump.ads or dump.broken is not None:
            self._saw_output()
        self._transcript.ads += dump.ads
        if dump.broken is not None:
            kind = next((kind for kind in map(kind_of, dump.ads) if kind in KINDS), None)
            self._transcript.broken.append((kind, self._number + self._text.count("\n", start, dump.broken)))
        self._number += self._text.count("\n", start, dump.end) - 1
        self._next = dump.end
