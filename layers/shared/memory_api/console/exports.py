"""Downloading all that agents stored, or what matches a filter. A large one is in parts."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from memory_api.auth import scopes
from memory_api.console.imports import MOST_UPLOAD_BYTES
from memory_api.console.selection import Selection
from memory_api.console.visit import Visit
from memory_api.db.record_cursors import number_in
from memory_api.errors import BadRequest, TooLarge
from memory_api.transfer import exporting
from memory_api.web.messages import Response
from memory_api_common.replies.transfer import Exported

# So that the console can import each part again, even if it has grown a little since.
PART_BYTES = MOST_UPLOAD_BYTES * 7 // 8
SURVEY_SECONDS = 20
_LARGEST_PAGE = 5000


def download(visit: Visit) -> Response:
    """One part if the address names it. Else the whole, or a page that lists the parts."""
    if "part" in visit.query:
        return _part(visit)
    starts, size, first = [0], 0, []
    ends_at = time.monotonic() + SURVEY_SECONDS
    for cursor, page in _pages(visit, 0):
        if time.monotonic() > ends_at:
            raise TooLarge("There is too much for a browser. Run `memory-api export --content`.")
        size += (length := len(page.jsonl.encode()))
        if size > PART_BYTES and cursor:
            starts.append(cursor)
            size = length
        if len(starts) == 1:
            first.append(page.jsonl)
    if len(starts) == 1:
        return _file(first, "")
    return visit.page(
        "export_parts", spans=list(pairwise([*starts, None])), chosen=Selection(visit).chosen
    )


def _part(visit: Visit) -> Response:
    try:
        number, start, end = (int(visit.query.get(name, 0)) for name in ("part", "start", "end"))
    except ValueError:
        raise BadRequest("That is not the address of a part.") from None
    pages, size = [], 0
    for _, page in _pages(visit, start):
        pages.append(page.jsonl)
        if (size := size + len(page.jsonl.encode())) > 2 * PART_BYTES:
            raise TooLarge("This part has grown since it was listed. Start the export again.")
        # A page may run past the end, which does no harm: an import skips what it has seen.
        if end and number_in(page.next_cursor or end) >= number_in(end):
            break
    return _file(pages, f"-part-{number:02}")


def _pages(visit: Visit, cursor: int | None) -> Iterator[tuple[int, Exported]]:
    selection = Selection(visit)
    wanted = selection.labels() | ({"status": selection.status} if "show" in visit.query else {})
    # Knowledge has a user, and none of a memory's other labels.
    has_knowledge = wanted.keys() <= {"user_id", "status"} and wanted.get("status", "all") == "all"
    while cursor is not None:
        page = visit.run(
            exporting.export_memories,
            cursor=cursor,
            limit=_LARGEST_PAGE,
            include_history=True,
            include_knowledge=has_knowledge and visit.can(scopes.KNOWLEDGE_READ),
            **wanted,
        )
        yield cursor, page
        cursor = page.next_cursor


def _file(pages: list[str], ending: str) -> Response:
    name = f"memories-{datetime.now(UTC):%Y-%m-%d}{ending}.jsonl"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response("".join(pages), 200, "application/jsonl; charset=utf-8", headers)
