"""Cuts a long text into pieces that are ranked or quoted by themselves."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MOST_SECTIONS = 2000
LONGEST_HEADING = 100

_BREAKS = (("\n\n",), ("\n", ". ", "? ", "! ", "\u3002", "\uff01", "\uff1f"), (" ",))
_LINE = rf"[^\r\n]{{1,{LONGEST_HEADING}}}"
_SHORT_LINE = r"\w[^\r\n.,!?;|\u3002]{1,60}"
# A block of code; or a heading that is marked, underlined, bold, or a short line by itself.
_HEADING = re.compile(
    r"^```(?s:.*?)(?:^```|\Z)"
    rf"|^(?P<marks>#{{1,6}}) +(?P<marked>{_LINE})\r?$"
    rf"|^(?P<underlined>{_LINE})\r?\n(?P<line>={{3,}}|-{{3,}}) *\r?$"
    rf"|^\*\*(?P<bold>[^*\r\n]{{1,{LONGEST_HEADING}}})\*\*:? *\r?$"
    rf"|(?:\A|(?<=\n\n)|(?<=\n\r\n))(?P<alone>{_SHORT_LINE})"
    rf"(?=(?P<over_another>\r?\n\r?\n{_SHORT_LINE})?\r?\n\s*[^\n]{{61}})",
    re.MULTILINE,
)
_PARAGRAPH = re.compile(r"\S.*?(?:\n[ \r]*\n\s*|\Z)", re.DOTALL)


class Section(NamedTuple):
    start: int
    text: str
    # With those that it is under, as in "Projects > Otter".
    heading: str


def sections(text: str) -> list[Section]:
    """They cover the whole text. A heading with nothing under it goes with the next one."""
    found, start, body_start = [], 0, 0
    trail: dict[int, str] = {}
    for match in _HEADING.finditer(text):
        if not (name := match["marked"] or match["underlined"] or match["bold"] or match["alone"]):
            continue
        if text[body_start : match.start()].strip():
            if match.start() - start < len(text) // MOST_SECTIONS:
                continue
            found.append(Section(start, text[start : match.start()], " > ".join(trail.values())))
            start = match.start()
        unmarked = 7 if match["bold"] or match["over_another"] else 8
        underlined = {"=": 1, "-": 2}.get((match["line"] or " ")[0])
        level = len(match["marks"] or "") or underlined or unmarked
        trail = {n: each for n, each in trail.items() if n < level} | {level: name.strip(" #*:")}
        body_start = match.end()
    return [*found, Section(start, text[start:], " > ".join(trail.values()))]


def paragraphs(text: str, longest: int) -> Iterator[tuple[int, str]]:
    """Like `passages`, but a short paragraph is never lost in a long one's piece."""
    start = end = 0
    for paragraph in _PARAGRAPH.finditer(text):
        if end > start and paragraph.end() - start > longest // 2:
            yield from ((start + at, piece) for at, piece in passages(text[start:end], longest))
            start = end
        end = paragraph.end()
    yield from ((start + at, piece) for at, piece in passages(text[start:], longest))


def passages(text: str, longest: int) -> Iterator[tuple[int, str]]:
    """Each piece with its offset. It ends with a paragraph if it can, or a sentence, or a word."""
    start = 0
    while start < len(text):
        end = start + longest
        if end < len(text):
            end = _last_break(text, start + longest // 2, end)
        yield start, text[start:end]
        start = end


def _last_break(text: str, earliest: int, latest: int) -> int:
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, earliest, latest)) >= 0]
        if ends:
            return max(ends)
    return latest
