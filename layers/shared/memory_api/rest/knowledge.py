"""Routes about knowledge bases."""

from memory_api.content import knowledge, requests
from memory_api.rest.operation import Operation
from memory_api.web.endpoint import Route

ROUTES: dict[str, Route] = {
    "POST /knowledge/search": Operation(
        knowledge.search, requests.SearchKnowledge, "memory_search"
    ),
    "GET /knowledge-bases": Operation(knowledge.list_bases, requests.ListKnowledgeBases),
    "POST /knowledge-bases": Operation(
        knowledge.create_base, requests.CreateKnowledgeBase, "memory_write", status=201
    ),
    "POST /knowledge-bases/{id}/items": Operation(
        knowledge.create_item,
        requests.CreateKnowledgeItem,
        "memory_write",
        id_name="knowledge_base_id",
        status=201,
    ),
    "GET /knowledge-items/{id}": Operation(
        knowledge.get_item, requests.GetKnowledgeItem, id_name="knowledge_item_id"
    ),
    "GET /knowledge-items/{id}/revisions/{revision_id}": Operation(
        knowledge.get_revision, requests.GetKnowledgeRevision, id_name="knowledge_item_id"
    ),
}
