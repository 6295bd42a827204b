"""Writing, recalling and changing memories, with their text."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Literal, Unpack
from urllib.parse import quote

import msgspec

from memory_api_client.agent_routes import AgentRoutes, segment
from memory_api_client.content_models import (
    Context,
    Edit,
    Filters,
    NewMemory,
    ProjectContext,
    Question,
    Recalled,
    Receipt,
    StoredMemory,
)


class _Listing(msgspec.Struct):
    memories: list[StoredMemory]
    next_offset: int | None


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
        key = (idempotency_key or "").strip() or str(uuid.uuid4())
        values = _known(fields, NewMemory, content=content, path=path, idempotency_key=key)
        return self._routes.call(Receipt, "POST", "/remember", values)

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

    def list(
        self, path_prefix: str | None = None, **filters: Unpack[Filters]
    ) -> Iterator[StoredMemory]:
        """Newest first. It pages by offset, so a deletion meanwhile can hide another memory."""
        values = _known(filters, Filters, path_prefix=path_prefix, limit=self._page_size)
        # A memory stored meanwhile pushes one that was already given onto the next page.
        given: set[str] = set()
        offset: int | None = 0
        while offset is not None:
            page = self._routes.call(_Listing, "GET", "/memories", values | {"offset": offset})
            yield from (memory for memory in page.memories if memory.id not in given)
            given.update(memory.id for memory in page.memories)
            offset = page.next_offset

    def get(self, memory_id: str) -> StoredMemory:
        return self._routes.call(StoredMemory, "GET", f"/memories/{segment(memory_id)}")

    def update(self, memory_id: str, **changes: Unpack[Edit]) -> Receipt:
        """`expires_at=None` removes the expiry. The server takes any other null as no change."""
        values = _known(changes, Edit)
        if values.get("expires_at", "") is None:
            values["expires_at"] = "never"
        return self._routes.call(Receipt, "PATCH", f"/memories/{segment(memory_id)}", values)

    def forget(
        self,
        memory_id: str,
        mode: Literal["soft_delete", "redact", "hard_delete"] = "soft_delete",
        *,
        reason: str | None = None,
        replacement_content: str | None = None,
    ) -> Receipt:
        """Only a soft delete can be restored."""
        path = f"/memories/{segment(memory_id)}/forget"
        values = {"mode": mode, "reason": reason, "replacement_content": replacement_content}
        # A repeat of one that worked would be answered "not found". So would a restore's.
        return self._routes.call(Receipt, "POST", path, values, repeatable=False)

    def restore(self, memory_id: str, *, reason: str | None = None) -> Receipt:
        path = f"/memories/{segment(memory_id)}/restore"
        return self._routes.call(Receipt, "POST", path, {"reason": reason}, repeatable=False)


def _known(given: Mapping[str, object], shape: type, **more: object) -> dict[str, object]:
    # The server ignores a name that it does not know, so a misspelled filter would select all.
    if unknown := sorted(given.keys() - shape.__annotations__.keys()):
        raise TypeError(
            f"unexpected keyword {unknown[0]!r}; choose from {', '.join(shape.__annotations__)}"
        )
    return {**given, **more}
