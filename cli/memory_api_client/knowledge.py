"""Knowledge bases: documents to search and cite."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from memory_api.knowledge.replies import (
    KnowledgeBase,
    KnowledgeBases,
    KnowledgeItem,
    KnowledgeRevision,
    Passage,
    Passages,
)
from memory_api_client.agent_routes import AgentRoutes, segment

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

    def add(
        self,
        knowledge_base_id: str,
        title: str,
        content: str,
        *,
        status: Literal["draft", "published"] = "published",
        idempotency_key: str | None = None,
    ) -> KnowledgeItem:
        path = f"/knowledge-bases/{segment(knowledge_base_id)}/items"
        values = {"title": title, "content": content, "status": status}
        return self._routes.write(KnowledgeItem, "POST", path, values, idempotency_key)

    def search(self, query: str, knowledge_base_id: str | None = None) -> Iterator[Passage]:
        """Each matching item's best passage, best first. Pages are fetched as they are needed."""
        values = {"query": query, "knowledge_base_id": knowledge_base_id}
        return self._all(Passages, "POST", "/knowledge/search", values)

    def item(self, knowledge_item_id: str) -> KnowledgeItem:
        path = f"/knowledge-items/{segment(knowledge_item_id)}"
        return self._routes.call(KnowledgeItem, "GET", path)

    def read(self, knowledge_item_id: str, revision_id: str | None = None) -> str:
        """The whole text of a revision, by default the current one."""
        revision = segment(revision_id or self.item(knowledge_item_id).current_revision_id)
        path = f"/knowledge-items/{segment(knowledge_item_id)}/revisions/{revision}"
        return self._routes.call(KnowledgeRevision, "GET", path).canonical_content

    def _all(
        self,
        reply: type[KnowledgeBases | Passages],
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
