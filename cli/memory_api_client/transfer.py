"""Moving memories and knowledge in and out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

import msgspec

from memory_api.transfer.replies import BadLine, Exported, Imported
from memory_api_client.agent_routes import AgentRoutes, known
from memory_api_client.arguments import Exact, RowDefaults

Row = Mapping[str, object] | str

# The most that the server counts as one write.
PAGE_LINES = 1000
PAGE_CHARACTERS = 512 * 1024
# No record is this long, and a request with one would be refused whole.
LONGEST_LINE_BYTES = 5_000_000
LARGEST_EXPORT_PAGE = 5000

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Transfer:
    def __init__(self, routes: AgentRoutes) -> None:
        self._routes = routes

    def dump(
        self, *, history: bool = True, knowledge: bool = True, **filters: Unpack[Exact]
    ) -> Iterator[str]:
        """All that the owner stored, as lines of JSON that `load` takes."""
        values = known(filters, Exact, include_history=history, include_knowledge=knowledge)
        cursor: int | None = 0
        while cursor is not None:
            place = {"cursor": cursor, "limit": LARGEST_EXPORT_PAGE}
            page = self._routes.call(Exported, "POST", "/memories/export", values | place)
            yield from page.jsonl.split("\n")[:-1]
            cursor = page.next_cursor

    def load(
        self, rows: Iterable[Row], *, dry_run: bool = False, **defaults: Unpack[RowDefaults]
    ) -> Imported:
        """Imports dicts, or lines of JSON. Bad rows are in `errors`, and the rest are stored."""
        total = Imported(0, 0, 0, [], None)
        for page in self.load_pages(rows, dry_run=dry_run, **defaults):
            total.imported += page.imported
            total.updated += page.updated
            total.skipped += page.skipped
            total.errors += page.errors
        return total

    def load_pages(
        self, rows: Iterable[Row], *, dry_run: bool = False, **defaults: Unpack[RowDefaults]
    ) -> Iterator[Imported]:
        """The same, a page at a time. Each `next_cursor` is how many rows are done."""
        values = known(defaults, RowDefaults, dry_run=dry_run, limit=PAGE_LINES)
        done = 0
        for lines, refused in _pages(rows):
            while lines:
                page = Imported(0, 0, 0, [], None)
                if any(lines):
                    sent = values | {"jsonl": "\n".join(lines)}
                    page = self._routes.call(Imported, "POST", "/memories/import", sent)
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
        line, cause = _line(row)
        if len(lines) == PAGE_LINES or (lines and size + len(line) > PAGE_CHARACTERS):
            yield lines, refused
            lines, refused, size = [], [], 0
        lines.append(line)
        size += len(line) + 1
        if cause:
            refused.append(BadLine(number, cause))
    yield lines, refused


def _line(row: Row) -> tuple[str, str | None]:
    try:
        line = row.strip().replace("\n", " ") if isinstance(row, str) else _encode(row).decode()
        if len(_encode(line)) > LONGEST_LINE_BYTES:
            return "", f"The row is over {LONGEST_LINE_BYTES} bytes"
    except (TypeError, ValueError, RecursionError) as error:
        return "", f"The row cannot be written as JSON: {error}"
    return line, None
