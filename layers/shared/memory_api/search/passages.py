"""Cuts a long text into pieces that are ranked or quoted by themselves."""

from collections.abc import Iterator

_BREAKS = (("\n\n",), ("\n", ". ", "? ", "! ", "\u3002", "\uff01", "\uff1f"), (" ",))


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
