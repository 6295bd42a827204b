"""Writing, recalling and changing memories, with their text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Unpack
from urllib.parse import quote

from memory_api.memories.replies import (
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
from memory_api_client.agent_routes import AgentRoutes, known, segment
from memory_api_client.arguments import (
    Conversation,
    Edit,
    Listing,
    Message,
    NewMemory,
    Question,
    Selection,
)


class Content:
    def __init__(self, routes: AgentRoutes, page_size: int) -> None:
        self._routes = routes
        self._page_size = page_size

    def remember(
        self,
        content: str,
        path: str | None = None,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[NewMemory],
    ) -> Remembered:
        """Stored once however often it is retried. Your own key extends that across calls."""
        values = known(fields, NewMemory, content=content, path=path)
        return self._routes.write(Remembered, "POST", "/remember", values, idempotency_key)

    def add_messages(
        self,
        messages: Sequence[Message],
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[Conversation],
    ) -> StoredMessages:
        """A conversation's turns, in order and repeats included. All are stored, or none."""
        values = known(fields, Conversation, messages=messages)
        return self._routes.write(StoredMessages, "POST", "/messages", values, idempotency_key)

    def recall(
        self, query: str, *, limit: int = 10, explain: bool = False, **filters: Unpack[Question]
    ) -> Recalled:
        """The memories that best answer a question, best first."""
        values = known(filters, Question, query=query, limit=limit, explain=explain)
        return self._routes.call(Recalled, "GET", "/recall", values)

    def search(
        self, query: str, *, limit: int = 10, explain: bool = False, **filters: Unpack[Question]
    ) -> Recalled:
        values = known(filters, Question, query=query, limit=limit, explain=explain)
        return self._routes.call(Recalled, "GET", "/memories/search", values)

    def context(
        self,
        query: str,
        *,
        max_items: int | None = None,
        max_tokens: int | None = None,
        include_knowledge: bool = False,
        **filters: Unpack[Question],
    ) -> Context:
        """What answers a question, as text for a prompt."""
        budget = {"max_items": max_items, "max_tokens": max_tokens}
        values = known(filters, Question, query=query, include_knowledge=include_knowledge)
        return self._routes.call(Context, "POST", "/recall/context", values | budget)

    def project_context(
        self,
        project_id: str,
        query: str | None = None,
        *,
        max_items: int | None = None,
        max_tokens: int | None = None,
    ) -> ProjectContext:
        """Of the memories whose `scope` is `tenant:project:<project_id>`."""
        path = f"/projects/{quote(project_id.strip(), safe='')}/context"
        values = {"durable_query": query, "max_items": max_items, "max_tokens": max_tokens}
        return self._routes.call(ProjectContext, "POST", path, values)

    def list(self, path_prefix: str | None = None, **filters: Unpack[Listing]) -> Iterator[Memory]:
        """Newest first. You may change or erase each memory as it comes, and miss no other."""
        values = known(filters, Listing, path_prefix=path_prefix, limit=self._page_size)
        # In order of updates, a memory that you edit can come again.
        given: set[str] = set()
        while True:
            page = self._routes.call(MemoryList, "GET", "/memories", values)
            yield from (memory for memory in page.memories if memory.id not in given)
            given.update(memory.id for memory in page.memories)
            if page.next_cursor is None:
                return
            values["cursor"] = page.next_cursor

    def get(self, memory_id: str) -> Memory:
        return self._routes.call(Memory, "GET", f"/memories/{segment(memory_id)}")

    def update(self, memory_id: str, **changes: Unpack[Edit]) -> Receipt:
        """`expires_at=None` removes the expiry. The server takes any other null as no change."""
        values = known(changes, Edit)
        if values.get("expires_at", "") is None:
            values["expires_at"] = "never"
        return self._routes.write(Receipt, "PATCH", f"/memories/{segment(memory_id)}", values)

    def forget(
        self,
        memory_id: str,
        mode: ForgetMode = "soft_delete",
        *,
        reason: str | None = None,
        replacement_content: str | None = None,
        expected_version: int | None = None,
    ) -> Receipt:
        """Only a soft delete can be restored."""
        path = f"/memories/{segment(memory_id)}/forget"
        values = {"mode": mode, "reason": reason, "replacement_content": replacement_content}
        expected = {"expected_version": expected_version}
        return self._routes.write(Receipt, "POST", path, values | expected)

    def restore(self, memory_id: str, *, reason: str | None = None) -> Receipt:
        path = f"/memories/{segment(memory_id)}/restore"
        return self._routes.write(Receipt, "POST", path, {"reason": reason})

    def forget_matching(
        self,
        mode: ForgetMode = "soft_delete",
        *,
        dry_run: bool = False,
        reason: str | None = None,
        on_batch: Callable[[Forgotten], None] | None = None,
        **filters: Unpack[Selection],
    ) -> Forgotten:
        """Forgets all that match, batch by batch. `on_batch` gets the counts so far."""
        values = known(filters, Selection, mode=mode, dry_run=dry_run, reason=reason)
        total = Forgotten(0, 0, has_more=True)
        while total.has_more:
            batch = self._routes.write(Forgotten, "POST", "/memories/forget", values)
            items = total.knowledge_count + batch.knowledge_count
            total = Forgotten(total.count + batch.count, items, batch.has_more)
            if on_batch:
                on_batch(total)
        return total

    def history(self, memory_id: str) -> Iterator[MemoryVersion]:
        """Its versions, and then those of the memories that it superseded, newest first."""
        path, cursor = f"/memories/{segment(memory_id)}/history", None
        while True:
            page = self._routes.call(History, "GET", path, {"cursor": cursor})
            yield from page.versions
            if (cursor := page.next_cursor) is None:
                return

    def stats(
        self, group_by: str | None = None, *, top_n: int | None = None, **filters: Unpack[Selection]
    ) -> MemoryStats:
        """Counts, and the storage in use. `group_by` is such as "user_id,status"."""
        values = known(filters, Selection, group_by=group_by, top_n=top_n)
        return self._routes.call(MemoryStats, "GET", "/memories/stats", values)
