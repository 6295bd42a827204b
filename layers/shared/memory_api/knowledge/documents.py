"""Making and reading knowledge bases and their items."""

from typing import Annotated, Literal, TypeVar
from uuid import UUID

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.declarations import fields
from memory_api.declarations.operation import Access, operation
from memory_api.declarations.requests import Attributed, InSpace, Write, about
from memory_api.errors import NotFound
from memory_api.knowledge.paging import Paged
from memory_api.knowledge.replies import (
    KnowledgeBase,
    KnowledgeBases,
    KnowledgeItem,
    KnowledgeRevision,
)
from memory_api.search import indexing

T = TypeVar("T")

_NOT_STORED = {"team_id", "idempotency_key"}


class CreateKnowledgeBase(Write):
    name: fields.Name = about("The base's name.")
    description: fields.Note | None = about("What the base holds.", None)


@operation(
    {"POST /knowledge-bases": "createKnowledgeBase"},
    scope=scopes.KNOWLEDGE_WRITE,
    budget="memory_write",
    status=201,
    example={"name": "Handbook", "description": "How the team works"},
)
def create_base(access: Access, request: CreateKnowledgeBase) -> KnowledgeBase:
    """Create a knowledge base.

    Knowledge is not part of the read API's feed.
    """
    base, key = request.model_dump(exclude=_NOT_STORED), request.idempotency_key
    made = store.write(KnowledgeBase, "create_knowledge_base", access.owner, base, key, base)
    return _found(made, "knowledge base")


class ListKnowledgeBases(Paged):
    include_archived: bool = about("Has no effect, since a base cannot be archived.", False)


@operation({"GET /knowledge-bases": "listKnowledgeBases"}, scope=scopes.KNOWLEDGE_READ)
def list_bases(access: Access, request: ListKnowledgeBases) -> KnowledgeBases:
    """List knowledge bases.

    The oldest comes first.
    """
    page = {"limit": request.limit + 1, "offset": int(request.cursor)}
    bases = store.look_up(list[KnowledgeBase], "list_knowledge_bases", access.owner, page)
    return KnowledgeBases(*request.page(bases or []))


class CreateKnowledgeItem(Write, Attributed):
    path_id = "knowledge_base_id"

    knowledge_base_id: UUID = about("The knowledge base's id.")
    title: fields.Line = about("The item's title, which is searched with its text.")
    content: fields.KnowledgeContent = about("The document's text.")
    status: Annotated[Literal["draft", "published"], fields.AnyCase] = about(
        "Only a published item is searched.", "published"
    )


@operation(
    {"POST /knowledge-bases/{id}/items": "createKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    budget="memory_write",
    status=201,
    errors=[NotFound],
    example={"title": "Tea breaks", "content": "The kitchen has green tea and coffee."},
)
def create_item(access: Access, request: CreateKnowledgeItem) -> KnowledgeItem:
    """Add a document to a base.

    An item cannot be edited or deleted afterwards.
    """
    item, key = request.model_dump(exclude=_NOT_STORED), request.idempotency_key
    is_searched = request.status == "published"
    write = item | {
        "passages": indexing.item(request.title, request.content) if is_searched else []
    }
    made = store.write(KnowledgeItem, "create_knowledge_item", access.owner, write, key, item)
    return _found(made, "knowledge base")


class GetKnowledgeItem(InSpace):
    path_id = "knowledge_item_id"

    knowledge_item_id: UUID = about("The item's id.")


@operation(
    {"GET /knowledge-items/{id}": "getKnowledgeItem"},
    scope=scopes.KNOWLEDGE_READ,
    errors=[NotFound],
)
def get_item(access: Access, request: GetKnowledgeItem) -> KnowledgeItem:
    """Read an item's details.

    Its text is in its revision.
    """
    item = store.look_up(KnowledgeItem, "get_knowledge_item", access.owner, dict(request))
    return _found(item, "knowledge item")


class GetKnowledgeRevision(GetKnowledgeItem):
    revision_id: UUID = about("The item's `current_revision_id`, or a citation's `revision_id`.")
    offset: int = about("The first character to give, from 0.", 0, ge=0, le=500_000)
    limit_chars: int = about("The most characters to give.", 500_000, ge=1, le=500_000)


@operation(
    {"GET /knowledge-items/{id}/revisions/{revision_id}": "getKnowledgeRevision"},
    scope=scopes.KNOWLEDGE_READ,
    errors=[NotFound],
)
def get_revision(access: Access, request: GetKnowledgeRevision) -> KnowledgeRevision:
    """Read an item's text.

    A citation's `offset` and `length`, sent as `offset` and `limit_chars`, give its passage.
    """
    found = store.look_up(KnowledgeRevision, "get_knowledge_revision", access.owner, dict(request))
    revision = _found(found, "revision")
    if (end := request.offset + request.limit_chars) < revision.total_chars:
        revision.next_offset = end
    return revision


def _found(reply: T | None, what: str) -> T:
    if reply is None:
        raise NotFound(f"{what} not found")
    return reply
