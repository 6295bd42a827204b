"""Knowledge bases: documents that agents search and cite. They are not part of the feed."""

from memory_api.auth import scopes
from memory_api.auth.caller import Caller
from memory_api.auth.spaces import authorize
from memory_api.content import ranking, store, terms
from memory_api.content.passages import passages
from memory_api.content.requests import (
    CreateKnowledgeBase,
    CreateKnowledgeItem,
    GetKnowledgeItem,
    GetKnowledgeRevision,
    ListKnowledgeBases,
    Paged,
    SearchKnowledge,
)
from memory_api.content.store import Json
from memory_api.errors import NotFound

LONGEST_PASSAGE = 1200


def create_base(caller: Caller, request: CreateKnowledgeBase) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_WRITE, request.team_id)
    base: Json = store.run("create_knowledge_base", owner, dict(request))
    return base


def list_bases(caller: Caller, request: ListKnowledgeBases) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_READ, request.team_id)
    page = {"limit": request.limit + 1, "offset": int(request.cursor)}
    return _page(store.look_up("list_knowledge_bases", owner, page), request)


def create_item(caller: Caller, request: CreateKnowledgeItem) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_WRITE, request.team_id)
    pieces = passages(request.content, LONGEST_PASSAGE) if request.status == "published" else ()
    indexed = [
        {
            "start": start,
            "content": text,
            "indexed": terms.document(f"{request.title}\n{text}")._asdict(),
        }
        for start, text in pieces
    ]
    item = store.run("create_knowledge_item", owner, dict(request, passages=indexed))
    return _found(item, "knowledge base")


def get_item(caller: Caller, request: GetKnowledgeItem) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_READ, request.team_id)
    return _found(store.look_up("get_knowledge_item", owner, dict(request)), "knowledge item")


def get_revision(caller: Caller, request: GetKnowledgeRevision) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_READ, request.team_id)
    revision = _found(store.look_up("get_knowledge_revision", owner, dict(request)), "revision")
    end = request.offset + request.limit_chars
    return revision | {"next_offset": end if end < revision["total_chars"] else None}


def search(caller: Caller, request: SearchKnowledge) -> Json:
    owner = authorize(caller, scopes.KNOWLEDGE_READ, request.team_id)
    hits = ranking.rank_knowledge(
        owner,
        ranking.words_of(request.query),
        request.knowledge_base_id,
        request.limit + 1,
        int(request.cursor),
        request.threshold,
    )
    if hits is None:
        raise NotFound("knowledge base not found")
    return _page(hits, request)


def _page(one_more: list[Json], request: Paged) -> Json:
    following = str(int(request.cursor) + request.limit) if len(one_more) > request.limit else None
    return {"items": one_more[: request.limit], "next_cursor": following}


def _found(reply: Json | None, what: str) -> Json:
    if reply is None:
        raise NotFound(f"{what} not found")
    return reply
