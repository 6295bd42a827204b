"""Knowledge bases: documents to search and cite."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack

from memory_api_client.agent_routes import AgentRoutes, given, segment
from memory_api_common.replies.knowledge import (
    Deleted,
    KnowledgeBase,
    KnowledgeBases,
    KnowledgeItem,
    KnowledgeItems,
    KnowledgeRevision,
    Passage,
    Passages,
)

if TYPE_CHECKING:
    from memory_api_client import keywords

LARGEST_PAGE = 100


class AsyncKnowledge:
    def __init__(self, routes: AgentRoutes) -> None:
        self._routes = routes
        self._page_size = min(routes.page_size, LARGEST_PAGE)

    def bases(self) -> AsyncIterator[KnowledgeBase]:
        return self._all(KnowledgeBases, "GET", "/knowledge-bases", {})

    async def create_base(self, name: str, description: str | None = None) -> KnowledgeBase:
        values = {"name": name, "description": description}
        return await self._routes.write(KnowledgeBase, "POST", "/knowledge-bases", values)

    async def base(self, knowledge_base_id: str) -> KnowledgeBase:
        return await self._routes.call(KnowledgeBase, "GET", _base(knowledge_base_id))

    async def update_base(
        self, knowledge_base_id: str, *, name: str | None = None, description: str | None = None
    ) -> KnowledgeBase:
        values = {"name": name, "description": description}
        return await self._routes.write(KnowledgeBase, "PATCH", _base(knowledge_base_id), values)

    async def delete_base(self, knowledge_base_id: str) -> None:
        """Erases it and its items for good."""
        while (await self._routes.write(Deleted, "DELETE", _base(knowledge_base_id), {})).has_more:
            pass

    def items(
        self, knowledge_base_id: str, **filters: Unpack[keywords.ListKnowledgeItems]
    ) -> AsyncIterator[KnowledgeItem]:
        """Oldest first. You may change or delete each as it comes, and miss no other."""
        path = f"{_base(knowledge_base_id)}/items"
        return self._all(KnowledgeItems, "GET", path, given(filters))

    async def add(
        self,
        knowledge_base_id: str,
        title: str,
        content: str,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[keywords.CreateKnowledgeItem],
    ) -> KnowledgeItem:
        path = f"{_base(knowledge_base_id)}/items"
        values = given(fields, title=title, content=content)
        return await self._routes.write(KnowledgeItem, "POST", path, values, idempotency_key)

    async def update(
        self, knowledge_item_id: str, **changes: Unpack[keywords.UpdateKnowledgeItem]
    ) -> KnowledgeItem:
        """`status="published"` publishes a draft. Old text is not kept."""
        values = given(changes)
        return await self._routes.write(KnowledgeItem, "PATCH", _item(knowledge_item_id), values)

    async def delete(self, knowledge_item_id: str, *, expected_version: int | None = None) -> None:
        """Erases it for good."""
        values = {"expected_version": expected_version}
        await self._routes.write(Deleted, "DELETE", _item(knowledge_item_id), values)

    def search(
        self,
        query: str,
        knowledge_base_id: str | None = None,
        *,
        match: Literal["both", "words"] | None = None,
    ) -> AsyncIterator[Passage]:
        """Each matching item's best passage, best first. Pages are fetched as they are needed."""
        values = {"query": query, "knowledge_base_id": knowledge_base_id, "match": match}
        return self._all(Passages, "POST", "/knowledge/search", values)

    async def item(self, knowledge_item_id: str) -> KnowledgeItem:
        return await self._routes.call(KnowledgeItem, "GET", _item(knowledge_item_id))

    async def read(self, knowledge_item_id: str, revision_id: str | None = None) -> str:
        """The whole text of a revision, by default the current one."""
        revision = segment(revision_id or (await self.item(knowledge_item_id)).current_revision_id)
        path = f"{_item(knowledge_item_id)}/revisions/{revision}"
        return (await self._routes.call(KnowledgeRevision, "GET", path)).canonical_content

    async def _all(
        self,
        reply: type[KnowledgeBases | KnowledgeItems | Passages],
        method: str,
        path: str,
        values: Mapping[str, object],
    ) -> AsyncIterator[Any]:
        asked = dict(**values, limit=self._page_size)
        async for page in self._routes.pages(reply, method, path, asked):
            for item in page.items:
                yield item


def _base(knowledge_base_id: str) -> str:
    return f"/knowledge-bases/{segment(knowledge_base_id)}"


def _item(knowledge_item_id: str) -> str:
    return f"/knowledge-items/{segment(knowledge_item_id)}"
