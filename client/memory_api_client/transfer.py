"""Moving memories and knowledge in and out."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING, Unpack

from memory_api_client.agent_routes import AgentRoutes, given
from memory_api_common.import_pages import PAGE_LINES, Row, in_pages
from memory_api_common.replies.transfer import Exported, Imported

if TYPE_CHECKING:
    from memory_api_client import keywords

LARGEST_EXPORT_PAGE = 5000


class AsyncTransfer:
    def __init__(self, routes: AgentRoutes) -> None:
        self._routes = routes

    async def dump(
        self,
        *,
        history: bool = True,
        knowledge: bool = True,
        **filters: Unpack[keywords.ExportMemories],
    ) -> AsyncIterator[str]:
        """All that the owner stored, as lines of JSON that `load` takes."""
        values = given(filters, include_history=history, include_knowledge=knowledge)
        values["limit"] = LARGEST_EXPORT_PAGE
        async for page in self._routes.pages(Exported, "POST", "/memories/export", values):
            for line in page.jsonl.split("\n")[:-1]:
                yield line

    async def load(
        self,
        rows: Iterable[Row],
        *,
        dry_run: bool = False,
        **defaults: Unpack[keywords.ImportMemories],
    ) -> Imported:
        """Imports dicts, or lines of JSON. Bad rows are in `errors`, and the rest are stored."""
        total = Imported(0, 0, 0, [], None)
        async for page in self.load_pages(rows, dry_run=dry_run, **defaults):
            total.imported += page.imported
            total.updated += page.updated
            total.skipped += page.skipped
            total.errors += page.errors
        return total

    def load_pages(
        self,
        rows: Iterable[Row],
        *,
        dry_run: bool = False,
        **defaults: Unpack[keywords.ImportMemories],
    ) -> AsyncIterator[Imported]:
        """The same, a page at a time. Each `next_cursor` is how many rows are done."""
        values = given(defaults, dry_run=dry_run, limit=PAGE_LINES)

        async def send(jsonl: str) -> Imported:
            sent = values | {"jsonl": jsonl}
            return await self._routes.call(Imported, "POST", "/memories/import", sent)

        return in_pages(rows, send)
