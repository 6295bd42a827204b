"""Writing, recalling and changing memories, with their text."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack
from urllib.parse import quote

from memory_api_client.agent_routes import AgentRoutes, given, segment
from memory_api_client.feed import PAGE_SIZE
from memory_api_common.replies.memories import (
    Context,
    ForgetMode,
    Forgotten,
    History,
    Memory,
    MemoryList,
    MemoryStats,
    MemoryVersion,
    ProjectContext,
    Recalled,
    Receipt,
    Remembered,
    StoredMessages,
)

if TYPE_CHECKING:
    from memory_api_client import keywords


class OfUser(TypedDict, total=False):
    # Confines the call to this end user. Anyone else's memory is then `NotFound`.
    user_id: str


class AsyncContent:
    def __init__(self, routes: AgentRoutes) -> None:
        self._routes = routes
        self._page_size = min(routes.page_size, PAGE_SIZE)

    async def remember(
        self,
        content: str,
        path: str | None = None,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[keywords.Remember],
    ) -> Remembered:
        """Stored once however often it is retried. Your own key extends that across calls."""
        values = given(fields, content=content, path=path)
        return await self._routes.write(Remembered, "POST", "/remember", values, idempotency_key)

    async def add_messages(
        self,
        messages: Sequence[keywords.Message],
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[keywords.AddMessages],
    ) -> StoredMessages:
        """A conversation's turns, in order and repeats included. All are stored, or none."""
        values = given(fields, messages=messages)
        return await self._routes.write(
            StoredMessages, "POST", "/messages", values, idempotency_key
        )

    async def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        explain: bool = False,
        **filters: Unpack[keywords.Recall],
    ) -> Recalled:
        """The memories that best answer a question, best first."""
        values = given(filters, query=query, limit=limit, explain=explain)
        return await self._routes.call(Recalled, "GET", "/recall", values)

    # The server has both names for one operation.
    search = recall

    async def context(
        self,
        query: str,
        *,
        max_items: int | None = None,
        max_tokens: int | None = None,
        include_knowledge: bool = False,
        **filters: Unpack[keywords.Recall],
    ) -> Context:
        """What answers a question, as text for a prompt."""
        budget = {"max_items": max_items, "max_tokens": max_tokens}
        values = given(filters, query=query, include_knowledge=include_knowledge)
        return await self._routes.call(Context, "POST", "/recall/context", values | budget)

    async def project_context(
        self,
        project_id: str,
        query: str | None = None,
        *,
        max_items: int | None = None,
        max_tokens: int | None = None,
        **user: Unpack[OfUser],
    ) -> ProjectContext:
        """Of the memories whose `scope` is `tenant:project:<project_id>`."""
        path = f"/projects/{quote(project_id.strip(), safe='')}/context"
        values = {"durable_query": query, "max_items": max_items, "max_tokens": max_tokens}
        return await self._routes.call(ProjectContext, "POST", path, values | given(user))

    async def list(
        self, path_prefix: str | None = None, **filters: Unpack[keywords.ListMemories]
    ) -> AsyncIterator[Memory]:
        """Newest first. You may change or erase each memory as it comes, and miss no other."""
        values = given(filters, path_prefix=path_prefix, limit=self._page_size)
        # A list can be in order of updates, and a memory that is edited then comes again.
        seen: set[str] = set()
        async for page in self._routes.pages(MemoryList, "GET", "/memories", values):
            for memory in page.memories:
                if memory.id not in seen:
                    seen.add(memory.id)
                    yield memory

    async def get(self, memory_id: str, **user: Unpack[OfUser]) -> Memory:
        return await self._routes.call(Memory, "GET", _memory(memory_id), given(user))

    async def update(self, memory_id: str, **changes: Unpack[keywords.UpdateMemory]) -> Receipt:
        """`expires_at=None` removes the expiry."""
        values = given(changes)
        if changes.get("expires_at", "") is None:
            values["expires_at"] = "never"
        return await self._routes.write(Receipt, "PATCH", _memory(memory_id), values)

    async def forget(
        self,
        memory_id: str,
        mode: ForgetMode = "soft_delete",
        *,
        reason: str | None = None,
        replacement_content: str | None = None,
        expected_version: int | None = None,
        **user: Unpack[OfUser],
    ) -> Receipt:
        """Only a soft delete can be restored."""
        values = given(user, mode=mode, reason=reason, replacement_content=replacement_content)
        values["expected_version"] = expected_version
        return await self._routes.write(Receipt, "POST", f"{_memory(memory_id)}/forget", values)

    async def restore(
        self, memory_id: str, *, reason: str | None = None, **user: Unpack[OfUser]
    ) -> Receipt:
        values = given(user, reason=reason)
        return await self._routes.write(Receipt, "POST", f"{_memory(memory_id)}/restore", values)

    async def forget_matching(
        self,
        mode: ForgetMode = "soft_delete",
        *,
        dry_run: bool = False,
        reason: str | None = None,
        on_batch: Callable[[Forgotten], None] | None = None,
        **filters: Unpack[keywords.ForgetMatching],
    ) -> Forgotten:
        """Forgets all that match, batch by batch. `on_batch` gets the counts so far."""
        values = given(filters, mode=mode, dry_run=dry_run, reason=reason)
        total = Forgotten(0, 0, has_more=True)
        while total.has_more:
            batch = await self._routes.write(Forgotten, "POST", "/memories/forget", values)
            items = total.knowledge_count + batch.knowledge_count
            total = Forgotten(total.count + batch.count, items, batch.has_more)
            if on_batch:
                on_batch(total)
        return total

    async def history(self, memory_id: str, **user: Unpack[OfUser]) -> AsyncIterator[MemoryVersion]:
        """Its versions, and then those of the memories that it superseded, newest first."""
        path = f"{_memory(memory_id)}/history"
        async for page in self._routes.pages(History, "GET", path, given(user)):
            for version in page.versions:
                yield version

    async def stats(
        self,
        group_by: str | None = None,
        *,
        top_n: int | None = None,
        **filters: Unpack[keywords.GetStats],
    ) -> MemoryStats:
        """Counts, and the storage in use. `group_by` is such as "user_id,status"."""
        values = given(filters, group_by=group_by, top_n=top_n)
        return await self._routes.call(MemoryStats, "GET", "/memories/stats", values)


def _memory(memory_id: str) -> str:
    return f"/memories/{segment(memory_id)}"
