"""CSV with a header, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TextIO

from memory_api.transfer import names
from memory_api_cli.reading.rows import Options, Row, Unreadable

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
# For a file of one column, whose text may hold any of those.
NO_SEPARATOR = "\x1f"
HEADER_WITHIN_LINES = 50
LONGEST_CELL = 6_000_000
_RULE = re.compile(r"[-=_`~*]{3,}")


class _Header(NamedTuple):
    """In the order that picks the best: a title is one cell, and comes before the header."""

    is_one_cell: bool
    line: int
    narrowness: int
    separator: str
    cells: list[str]


def rows(text: TextIO, options: Options) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_CELL)
    top = list(islice(text, HEADER_WITHIN_LINES))
    header = _header(top, options.text_column)
    for number, line in enumerate(top[: header.line - 1], 1):
        if line.strip(f'{SEPARATORS} "\n'):
            options.remark(f"Line {number} is above the header, and is not imported.")
    columns = [cell.lower() or f"column {n}" for n, cell in enumerate(header.cells, 1)]
    if twice := next((name for name in columns if columns.count(name) > 1), None):
        raise Unreadable(f"The header on line {header.line} names {twice!r} twice.")

    text.seek(0)
    reader = _reader(islice(text, header.line, None), header.separator)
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
                yield Row(place, dict(zip(columns, cells, strict=False)))
    except csv.Error as error:
        raise Unreadable(f"Line {start} has a stray or unclosed quote: {error}.") from None


def _header(top: list[str], text_column: str | None) -> _Header:
    candidates = []
    for number, line in enumerate(top, 1):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                cells = [cell.strip() for cell in next(_reader(iter([line]), separator), [])]
                if _names_the_text(cells, text_column):
                    width = sum(map(bool, cells))
                    used = separator if len(cells) > 1 else NO_SEPARATOR
                    candidates.append(_Header(width == 1, number, -len(cells), used, cells))
    if not candidates:
        wanted = repr(text_column) if text_column else "content, memory or text"
        raise Unreadable(
            f"No header in the first {HEADER_WITHIN_LINES} lines has a column named {wanted}."
            " Add a header, or name the text's column with --text-column."
        )
    return min(candidates)


def _names_the_text(cells: list[str], text_column: str | None) -> bool:
    if text_column:
        return names.plain(text_column) in map(names.plain, cells)
    return "content" in names.columns_of(cells)


def _reader(lines: Iterator[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
