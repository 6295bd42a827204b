"""Writing, recalling and changing memories, with their text."""

from collections.abc import Iterator, Mapping
from typing import Unpack
from urllib.parse import quote

from memory_api.memories.replies import (
    Context,
    ForgetMode,
    Memory,
    MemoryList,
    ProjectContext,
    Recalled,
    Receipt,
)
from memory_api_client.agent_routes import AgentRoutes, segment
from memory_api_client.arguments import Edit, Listing, NewMemory, Question
from memory_api_client.errors import ConfigurationError


class Content:
    def __init__(self, routes: AgentRoutes, page_size: int) -> None:
        self._routes = routes
        self._page_size = page_size

    def remember(
        self,
        content: str,
        path: str,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[NewMemory],
    ) -> Receipt:
        """Stored once however often it is retried. Your own key extends that across calls."""
        values = _known(fields, NewMemory, content=content, path=path)
        return self._routes.write(Receipt, "POST", "/remember", values, idempotency_key)

    def recall(self, query: str, *, limit: int = 10, **filters: Unpack[Question]) -> Recalled:
        """The memories that best answer a question, best first."""
        values = _known(filters, Question, query=query, limit=limit)
        return self._routes.call(Recalled, "GET", "/recall", values)

    def search(self, query: str, *, limit: int = 10, **filters: Unpack[Question]) -> Recalled:
        values = _known(filters, Question, query=query, limit=limit)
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
        values = _known(filters, Question, query=query, include_knowledge=include_knowledge)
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
        values = _known(filters, Listing, path_prefix=path_prefix, limit=self._page_size)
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
        values = _known(changes, Edit)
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
    ) -> Receipt:
        """Only a soft delete can be restored."""
        path = f"/memories/{segment(memory_id)}/forget"
        values = {"mode": mode, "reason": reason, "replacement_content": replacement_content}
        return self._routes.write(Receipt, "POST", path, values)

    def restore(self, memory_id: str, *, reason: str | None = None) -> Receipt:
        path = f"/memories/{segment(memory_id)}/restore"
        return self._routes.write(Receipt, "POST", path, {"reason": reason})


def _known(given: Mapping[str, object], shape: type, **more: object) -> dict[str, object]:
    if unknown := sorted(given.keys() - shape.__annotations__.keys()):
        raise TypeError(
            f"unexpected keyword {unknown[0]!r}; choose from {', '.join(shape.__annotations__)}"
        )
    if given.get("user_id", "") is None:
        # Left out, it would select everyone's memories, or store one user's as no one's.
        raise ConfigurationError("user_id is None. Give one, or leave the argument out.")
    return {**given, **more}
