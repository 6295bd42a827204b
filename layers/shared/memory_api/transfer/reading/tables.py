"""CSV with a header, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TextIO

from memory_api.transfer import names
from memory_api.transfer.reading.rows import LONGEST_LINE, Options, Row, Unreadable, lines_of

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# For a file of one column, whose text may hold any of those.
NO_SEPARATOR = "\x1f"
HEADER_WITHIN_LINES = 50
MOST_COLUMNS = 1000
# Notion's first column, when no other holds the text.
TITLES = ("name", "title")
_RULE = re.compile(r"[-=_`~*]{3,}")


class _Header(NamedTuple):
    """A line that may be the header, as a title or a row can say "note" too. The least is best."""

    doubt: int
    line: int
    narrowness: int
    separator: str
    cells: list[str]


def is_plainly_one(text: TextIO, options: Options) -> bool:
    """For a file that may be lines of text, one of which could be the word "note"."""
    top = _top(text)
    try:
        header = _header(top, options.text_column)
    except Unreadable:
        return bool(options.text_column)
    is_first = not "".join(top[: header.line - 1]).strip()
    # People put a space after a comma, and programs do not.
    is_wide = len(header.cells) > 1 and ", " not in top[header.line - 1]
    return (
        header.doubt == 0
        or bool(options.text_column)
        or (
            is_first
            and (is_wide or (len(header.cells) == 1 and header.doubt < 3) or header.doubt == 1)
        )
    )


def rows(text: TextIO, options: Options) -> Iterator[Row]:
    top = _top(text)
    header = _header(top, options.text_column)
    for number, line in enumerate(top[: header.line - 1], 1):
        if line.strip(f'{SEPARATORS} "\n'):
            options.remark(f"Line {number} is above the header, and is not imported.")
    columns = [cell.lower() or f"column {n}" for n, cell in enumerate(header.cells, 1)]
    if twice := next((name for name in columns if columns.count(name) > 1), None):
        raise Unreadable(f"The header on line {header.line} names {twice!r} twice.")

    if header.doubt == 3:
        options.remark(
            f"No column is named text, so each memory is its {header.cells[0]} and the rest."
        )

    reader = _reader(islice(lines_of(text), header.line, None), header.separator)
    start = header.line + 1
    try:
        for record in reader:
            cells, place = [cell.strip() for cell in record], f"line {start}"
            start = header.line + reader.line_num + 1
            if any(cells[len(columns) :]):
                yield Row(place, {}, "It has more cells than the header. Put its text in quotes")
            elif 0 < len(cells) < len(columns) and _RULE.fullmatch(cells[0]):
                yield Row(place, {}, "It is a rule or a fence, and not a row")
            elif any(cells) and cells != header.cells:
                values = dict(zip(columns, cells, strict=False))
                if header.doubt == 3:
                    values["content"] = _as_text(header.cells, cells)
                yield Row(place, values, identity=(columns, cells))
    except csv.Error as error:
        raise Unreadable(f"Line {start} has a stray or unclosed quote: {error}.") from None


def _top(text: TextIO) -> list[str]:
    csv.field_size_limit(LONGEST_LINE)
    top = list(islice(lines_of(text), HEADER_WITHIN_LINES))
    text.seek(0)
    return top


def _as_text(header: list[str], cells: list[str]) -> str:
    rest = zip(header[1:], cells[1:], strict=False)
    lines = (
        f"{name}: {cell}"
        for name, cell in rest
        if cell and names.field_named(name) not in names.TIMES
    )
    return "\n".join((cells[0], *lines)).strip()


def _header(top: list[str], text_column: str | None) -> _Header:
    candidates: list[_Header] = []
    too_wide = None
    for separator in SEPARATORS:
        widest_above = 1
        for number, line in enumerate(top, 1):
            with suppress(csv.Error):
                cells = [cell.strip() for cell in next(_reader(iter([line]), separator), [])]
                width = sum(map(bool, cells))
                if len(cells) > MOST_COLUMNS:
                    too_wide = f"Line {number} has over {MOST_COLUMNS:,} columns."
                doubt = _doubt(cells, text_column) if len(cells) <= MOST_COLUMNS else None
                is_a_row = doubt in (2, 3) and 1 < widest_above >= width
                if doubt is not None and not is_a_row:
                    used = separator if len(cells) > 1 else NO_SEPARATOR
                    candidates.append(_Header(doubt, number, -len(cells), used, cells))
                widest_above = max(widest_above, width)
    if not candidates:
        wanted = repr(text_column) if text_column else "content, memory or text"
        raise Unreadable(
            too_wide
            or f"No header in the first {HEADER_WITHIN_LINES} lines has a column named {wanted}."
            " Add a header, or name the text's column with --text-column."
        )
    return min(candidates)


def _doubt(cells: list[str], text_column: str | None) -> int | None:
    """0 if it names several of our columns, 1 if the text's by its own name, 2 if by another, and 3
    if it has only a title."""
    ours, plain = names.columns_of(cells), set(map(names.plain, cells))
    is_named = names.plain(text_column or "content") in plain
    if not is_named and (text_column or "content" not in ours):
        return 3 if cells and not text_column and cells[0].lower() in TITLES else None
    return 0 if ours.keys() - {"content"} else 1 if is_named else 2


def _reader(lines: Iterator[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
