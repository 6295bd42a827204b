"""Cuts any number of rows into the pages that the import operation takes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping

import msgspec

from memory_api_common.replies.transfer import BadLine, Imported

Row = Mapping[str, object] | str

# The most that the server counts as one write. An export's line has some 700 characters.
PAGE_LINES = 1000
PAGE_CHARACTERS = 1024 * 1024
# No record is this long, and a request with one would be refused whole.
LONGEST_LINE_BYTES = 5_000_000

_encode = msgspec.json.Encoder(decimal_format="number").encode


async def in_pages(
    rows: Iterable[Row], send: Callable[[str], Awaitable[Imported]]
) -> AsyncIterator[Imported]:
    """`send` imports one page of JSON Lines. Each `next_cursor` is how many rows are done."""
    done = 0
    for lines, refused in _pages(rows):
        while lines:
            page = Imported(0, 0, 0, [], None)
            if any(lines):
                page = await send("\n".join(lines))
            taken = page.next_cursor or len(lines)
            page.errors = [BadLine(done + bad.line, bad.message) for bad in page.errors]
            page.errors += [bad for bad in refused if done < bad.line <= done + taken]
            page.errors.sort(key=lambda bad: bad.line)
            lines = lines[taken:]
            done = page.next_cursor = done + taken
            yield page


def _pages(rows: Iterable[Row]) -> Iterator[tuple[list[str], list[BadLine]]]:
    """Lines, with a blank in the place of each row that cannot be sent."""
    lines: list[str] = []
    refused: list[BadLine] = []
    size = 0
    for number, row in enumerate(rows, 1):
        line, length, cause = _line(row)
        if len(lines) == PAGE_LINES or (lines and size + length > PAGE_CHARACTERS):
            yield lines, refused
            lines, refused, size = [], [], 0
        lines.append(line)
        size += length
        if cause:
            refused.append(BadLine(number, cause))
    yield lines, refused


def _line(row: Row) -> tuple[str, int, str | None]:
    """Its length is in bytes as sent, so that a page in any script also fits a request."""
    try:
        line = row.strip().replace("\n", " ") if isinstance(row, str) else _encode(row).decode()
        if (length := len(_encode(line))) <= LONGEST_LINE_BYTES:
            return line, length, None
        cause = f"The row is over {LONGEST_LINE_BYTES} bytes"
    except (TypeError, ValueError, RecursionError) as error:
        cause = f"The row cannot be written as JSON: {error}"
    return "", len('""'), cause
