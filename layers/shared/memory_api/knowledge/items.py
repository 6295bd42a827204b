"""Adding, reading, editing and deleting the documents of a knowledge base."""

from typing import Annotated, Literal
from uuid import UUID

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.operation import Access, operation
from memory_api.declarations.requests import (
    Attributed,
    InSpace,
    Versioned,
    Write,
    about,
    nothing_to_change,
)
from memory_api.errors import NotFound
from memory_api.knowledge.bases import OneBase
from memory_api.knowledge.paging import Paged
from memory_api.knowledge.replies import Deleted, KnowledgeItem, KnowledgeItems, KnowledgeRevision
from memory_api.knowledge.storing import found, write
from memory_api.search import indexing

ItemStatus = Annotated[Literal["draft", "published"], fields.AnyCase]

_TITLE = "The item's title, which is searched with its text."
_STATUS = "Only a published item is searched."
_USER = "The end user whom it is about. Erasing that user erases it. Search is not limited by it."


def passages_of(title: str, content: str, status: str, *, at_once: bool = True) -> list[Json]:
    return indexing.item(title, content, at_once=at_once) if status == "published" else []


class CreateKnowledgeItem(OneBase, Write, Attributed):
    never_blank = Write.never_blank | {"user_id"}

    title: fields.Line = about(_TITLE)
    content: fields.KnowledgeContent = about("The document's text.")
    status: ItemStatus = about(_STATUS, "published")
    user_id: fields.Name | None = about(_USER, None)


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

    It can be searched as soon as this returns, unless it is a draft.
    """
    columns = request.model_dump(exclude={"team_id", "idempotency_key", "knowledge_base_id"})
    item = {
        "columns": columns | {"base": request.knowledge_base_id},
        "passages": passages_of(request.title, request.content, request.status),
    }
    made = write(KnowledgeItem, "create_knowledge_item", access, request, item)
    return _as_allowed(access, found(made, "knowledge base"), columns)


class ListKnowledgeItems(OneBase, Paged):
    never_blank = frozenset({"user_id"})

    user_id: fields.Name | None = about("Only the items with this `user_id`.", None)
    status: ItemStatus | None = about("Only drafts, or only published items.", None)


@operation(
    {"GET /knowledge-bases/{id}/items": "listKnowledgeItems"},
    scope=scopes.KNOWLEDGE_READ,
    errors=[NotFound],
)
def list_items(access: Access, request: ListKnowledgeItems) -> KnowledgeItems:
    """List a base's items, without their text.

    The oldest comes first. Deleting items meanwhile makes it skip none of the others.
    """
    wanted = {"id": request.knowledge_base_id, "user_id": request.user_id, "status": request.status}
    shape = list[tuple[int, KnowledgeItem]]
    items = store.run(shape, "list_knowledge_items", access.owner, wanted | request.place())
    return KnowledgeItems(*request.page(found(items, "knowledge base")))


class OneItem(InSpace):
    path_id = "knowledge_item_id"

    knowledge_item_id: UUID = about("The item's id.")


@operation(
    {"GET /knowledge-items/{id}": "getKnowledgeItem"},
    scope=scopes.KNOWLEDGE_READ,
    errors=[NotFound],
)
def get_item(access: Access, request: OneItem) -> KnowledgeItem:
    """Read an item's details.

    Its text is in its revision.
    """
    wanted = {"id": request.knowledge_item_id}
    item = store.look_up(KnowledgeItem, "get_knowledge_item", access.owner, wanted)
    return found(item, "knowledge item")


class GetKnowledgeRevision(OneItem):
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

    A citation's `offset` and `length`, sent as `offset` and `limit_chars`, give its passage. Only
    the current revision is kept.
    """
    text = store.look_up(KnowledgeRevision, "get_knowledge_revision", access.owner, dict(request))
    revision = found(text, "revision")
    if (end := request.offset + request.limit_chars) < revision.total_chars:
        revision.next_offset = end
    return revision


class ChangeKnowledgeItem(OneItem, Versioned):
    pass


class UpdateKnowledgeItem(ChangeKnowledgeItem):
    never_blank = Write.never_blank | {"user_id"}

    title: fields.Line | None = about(_TITLE, None)
    content: fields.KnowledgeContent | None = about("The whole new text.", None)
    status: ItemStatus | None = about(_STATUS, None)
    user_id: fields.Name | None = about(_USER, None)


@operation(
    {"PATCH /knowledge-items/{id}": "updateKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    budget="memory_write",
    errors=[NotFound],
    example={"status": "published"},
)
def update_item(access: Access, request: UpdateKnowledgeItem) -> KnowledgeItem:
    """Edit, publish or withdraw an item.

    Only the given fields change. New text replaces the old for good.
    """
    edited = {"title", "content", "status", "user_id"}
    if not (columns := request.model_dump(include=edited, exclude_none=True)):
        raise nothing_to_change()
    return _edit(access, request, {"columns": columns})


class ReplaceKnowledgeContent(ChangeKnowledgeItem):
    never_blank = frozenset({"canonical_content"})

    canonical_content: fields.KnowledgeContent = about("The whole new text.")
    expected_current_revision_id: UUID | None = about(
        "The `current_revision_id` that you last read. If it has changed, that is a 409.", None
    )


@operation(
    {"PUT /knowledge-items/{id}/content": "replaceKnowledgeContent"},
    scope=scopes.KNOWLEDGE_WRITE,
    budget="memory_write",
    errors=[NotFound],
    example={"canonical_content": "The kitchen has jasmine tea and coffee."},
)
def replace_content(access: Access, request: ReplaceKnowledgeContent) -> KnowledgeItem:
    """Replace an item's text.

    The old text is not kept.
    """
    columns = {"content": request.canonical_content}
    expected = request.expected_current_revision_id
    return _edit(access, request, {"columns": columns, "expected_revision": expected})


@operation(
    {"DELETE /knowledge-items/{id}": "deleteKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    budget="memory_write",
    errors=[NotFound],
)
def delete_item(access: Access, request: ChangeKnowledgeItem) -> Deleted:
    """Erase an item.

    This cannot be undone.
    """
    target = {"id": request.knowledge_item_id, "expected_version": request.expected_version}
    found(write(bool, "erase_knowledge_item", access, request, target), "knowledge item")
    return Deleted(str(request.knowledge_item_id), has_more=False)


class _Source(msgspec.Struct):
    version: int
    title: str
    content: str
    status: str


def _edit(access: Access, request: ChangeKnowledgeItem, edit: Json) -> KnowledgeItem:
    """The index is made here from the whole item, so an edit that overtakes this one is a 409."""
    target, columns = {"id": request.knowledge_item_id}, edit["columns"]
    old = store.look_up(_Source, "get_knowledge_source", access.owner, target)
    new = msgspec.structs.asdict(found(old, "knowledge item")) | columns
    edit |= target | {
        "passages": passages_of(new["title"], new["content"], new["status"]),
        "based_on": new["version"],
        "expected_version": request.expected_version,
    }
    item = write(KnowledgeItem, "edit_knowledge_item", access, request, edit)
    return _as_allowed(access, found(item, "knowledge item"), columns)


def _as_allowed(access: Access, item: KnowledgeItem, given: Json) -> KnowledgeItem:
    """A caller who cannot read is told none of an item's words but those that it gave."""
    if scopes.KNOWLEDGE_READ in access.caller.scopes:
        return item
    own = {name: given.get(name) for name in ("user_id", *Attributed.model_fields)}
    return msgspec.structs.replace(item, title=given.get("title", ""), **own)
