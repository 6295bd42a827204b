"""Knowledge bases: documents to search and cite."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Unpack

from memory_api.knowledge.replies import (
    Deleted,
    KnowledgeBase,
    KnowledgeBases,
    KnowledgeItem,
    KnowledgeItems,
    KnowledgeRevision,
    Passage,
    Passages,
)
from memory_api_client.agent_routes import AgentRoutes, known, segment
from memory_api_client.arguments import ItemEdit, ItemFilters, NewItem

LARGEST_PAGE = 100


class Knowledge:
    def __init__(self, routes: AgentRoutes, page_size: int) -> None:
        self._routes = routes
        self._page_size = min(page_size, LARGEST_PAGE)

    def bases(self) -> Iterator[KnowledgeBase]:
        return self._all(KnowledgeBases, "GET", "/knowledge-bases", {})

    def create_base(self, name: str, description: str | None = None) -> KnowledgeBase:
        values = {"name": name, "description": description}
        return self._routes.write(KnowledgeBase, "POST", "/knowledge-bases", values)

    def base(self, knowledge_base_id: str) -> KnowledgeBase:
        return self._routes.call(KnowledgeBase, "GET", _base(knowledge_base_id))

    def update_base(
        self, knowledge_base_id: str, *, name: str | None = None, description: str | None = None
    ) -> KnowledgeBase:
        values = {"name": name, "description": description}
        return self._routes.write(KnowledgeBase, "PATCH", _base(knowledge_base_id), values)

    def delete_base(self, knowledge_base_id: str) -> None:
        """Erases it and its items for good."""
        while self._routes.write(Deleted, "DELETE", _base(knowledge_base_id), {}).has_more:
            pass

    def items(
        self, knowledge_base_id: str, **filters: Unpack[ItemFilters]
    ) -> Iterator[KnowledgeItem]:
        """Oldest first. You may change or delete each as it comes, and miss no other."""
        path = f"{_base(knowledge_base_id)}/items"
        return self._all(KnowledgeItems, "GET", path, known(filters, ItemFilters))

    def add(
        self,
        knowledge_base_id: str,
        title: str,
        content: str,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[NewItem],
    ) -> KnowledgeItem:
        path = f"{_base(knowledge_base_id)}/items"
        values = known(fields, NewItem, title=title, content=content)
        return self._routes.write(KnowledgeItem, "POST", path, values, idempotency_key)

    def update(self, knowledge_item_id: str, **changes: Unpack[ItemEdit]) -> KnowledgeItem:
        """`status="published"` publishes a draft. Old text is not kept."""
        values = known(changes, ItemEdit)
        return self._routes.write(KnowledgeItem, "PATCH", _item(knowledge_item_id), values)

    def delete(self, knowledge_item_id: str, *, expected_version: int | None = None) -> None:
        """Erases it for good."""
        values = {"expected_version": expected_version}
        self._routes.write(Deleted, "DELETE", _item(knowledge_item_id), values)

    def search(
        self,
        query: str,
        knowledge_base_id: str | None = None,
        *,
        match: Literal["both", "words"] | None = None,
    ) -> Iterator[Passage]:
        """Each matching item's best passage, best first. Pages are fetched as they are needed."""
        values = {"query": query, "knowledge_base_id": knowledge_base_id, "match": match}
        return self._all(Passages, "POST", "/knowledge/search", values)

    def item(self, knowledge_item_id: str) -> KnowledgeItem:
        return self._routes.call(KnowledgeItem, "GET", _item(knowledge_item_id))

    def read(self, knowledge_item_id: str, revision_id: str | None = None) -> str:
        """The whole text of a revision, by default the current one."""
        revision = segment(revision_id or self.item(knowledge_item_id).current_revision_id)
        path = f"{_item(knowledge_item_id)}/revisions/{revision}"
        return self._routes.call(KnowledgeRevision, "GET", path).canonical_content

    def _all(
        self,
        reply: type[KnowledgeBases | KnowledgeItems | Passages],
        method: str,
        path: str,
        values: Mapping[str, object],
    ) -> Iterator[Any]:
        cursor = None
        while True:
            place = {"limit": self._page_size, "cursor": cursor}
            page = self._routes.call(reply, method, path, {**values, **place})
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return


def _base(knowledge_base_id: str) -> str:
    return f"/knowledge-bases/{segment(knowledge_base_id)}"


def _item(knowledge_item_id: str) -> str:
    return f"/knowledge-items/{segment(knowledge_item_id)}"
