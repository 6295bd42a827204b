"""Adding, reading, editing and deleting the documents of a knowledge base."""

from typing import Annotated, Literal
from uuid import UUID

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import ById
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, changes_content, operation
from memory_api.declarations.requests import (
    Attributed,
    InSpace,
    Versioned,
    Write,
    about,
    nothing_to_change,
)
from memory_api.knowledge.bases import OneBase
from memory_api.knowledge.paging import Paged
from memory_api.knowledge.storing import (
    BASE,
    ITEM,
    CreateItem,
    EditItem,
    EraseItem,
    ListKnowledge,
    ReadRevision,
    write,
)
from memory_api.search import indexing
from memory_api.search.indexing import IndexedPassage
from memory_api_common.replies.knowledge import (
    Deleted,
    KnowledgeItem,
    KnowledgeItems,
    KnowledgeRevision,
)

ItemStatus = Annotated[Literal["draft", "published"], fields.AnyCase]

_TITLE = "The item's title, which is searched with its text."
_STATUS = "Only a published item is searched."
_USER = "The end user whom it is about. Erasing them erases it, and other users' searches omit it."


def passages_of(
    title: str, content: str, status: str, *, at_once: bool = True
) -> list[IndexedPassage]:
    return indexing.item(title, content, at_once=at_once) if status == "published" else []


class CreateKnowledgeItem(OneBase, Write, Attributed):
    never_blank = Write.never_blank | {"user_id"}

    title: fields.Line = about(_TITLE)
    content: fields.KnowledgeContent = about("The document's text.")
    status: ItemStatus = about(_STATUS, "published")
    user_id: fields.Name | None = about(_USER, None)


@changes_content(
    {"POST /knowledge-bases/{id}/items": "createKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    audience=KEYS_AND_USERS,
    status=201,
    example={"title": "Tea breaks", "content": "The kitchen has green tea and coffee."},
)
def create_item(access: Access, request: CreateKnowledgeItem) -> KnowledgeItem:
    """Add a document to a base.

    It can be searched as soon as this returns, unless it is a draft.
    """
    columns = request.model_dump(exclude={"team_id", "idempotency_key", "knowledge_base_id"})
    passages = passages_of(request.title, request.content, request.status)
    item = CreateItem(request.knowledge_base_id, passages, **columns)
    made = write(KnowledgeItem, "create_knowledge_item", access, request, item, BASE)
    return _as_allowed(access, made, columns)


class ListKnowledgeItems(OneBase, Paged):
    never_blank = frozenset({"user_id"})

    user_id: fields.Name | None = about("Only the items with this `user_id`.", None)
    status: ItemStatus | None = about("Only drafts, or only published items.", None)


@operation(
    {"GET /knowledge-bases/{id}/items": "listKnowledgeItems"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
)
def list_items(access: Access, request: ListKnowledgeItems) -> KnowledgeItems:
    """List a base's items, without their text.

    The oldest comes first. Deleting items meanwhile makes it skip none of the others.
    """
    # An end user also reads the items that have no user.
    user_id = None if access.only_user else request.user_id
    wanted = ListKnowledge(
        *request.place(), request.knowledge_base_id, user_id, request.status, access.only_user
    )
    shape = list[tuple[int, KnowledgeItem]]
    items = store.run(shape, "list_knowledge_items", access.owner, wanted, what=BASE)
    return KnowledgeItems(*request.page(items))


class OneItem(InSpace):
    path_id = "knowledge_item_id"

    knowledge_item_id: UUID = about("The item's id.")


@operation(
    {"GET /knowledge-items/{id}": "getKnowledgeItem"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
)
def get_item(access: Access, request: OneItem) -> KnowledgeItem:
    """Read an item's details.

    Its text is in its revision.
    """
    wanted = ById(request.knowledge_item_id, access.only_user)
    return store.look_up(KnowledgeItem, "get_knowledge_item", access.owner, wanted, what=ITEM)


class GetKnowledgeRevision(OneItem):
    revision_id: UUID = about("The item's `current_revision_id`, or a citation's `revision_id`.")
    offset: int = about("The first character to give, from 0.", 0, ge=0, le=500_000)
    limit_chars: int = about("The most characters to give.", 500_000, ge=1, le=500_000)


@operation(
    {"GET /knowledge-items/{id}/revisions/{revision_id}": "getKnowledgeRevision"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
)
def get_revision(access: Access, request: GetKnowledgeRevision) -> KnowledgeRevision:
    """Read an item's text.

    A citation's `offset` and `length`, sent as `offset` and `limit_chars`, give its passage. Only
    the current revision is kept.
    """
    part = (request.revision_id, request.offset, request.limit_chars)
    wanted = ReadRevision(request.knowledge_item_id, access.only_user, *part)
    revision = store.look_up(
        KnowledgeRevision, "get_knowledge_revision", access.owner, wanted, what="revision"
    )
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


@changes_content(
    {"PATCH /knowledge-items/{id}": "updateKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    audience=KEYS_AND_USERS,
    example={"status": "published"},
)
def update_item(access: Access, request: UpdateKnowledgeItem) -> KnowledgeItem:
    """Edit, publish or withdraw an item.

    Only the given fields change. New text replaces the old for good.
    """
    edited = {"title", "content", "status", "user_id"}
    if not (columns := request.model_dump(include=edited, exclude_none=True)):
        raise nothing_to_change()
    return _edit(access, request, columns)


class ReplaceKnowledgeContent(ChangeKnowledgeItem):
    never_blank = frozenset({"canonical_content"})

    canonical_content: fields.KnowledgeContent = about("The whole new text.")
    expected_current_revision_id: UUID | None = about(
        "The `current_revision_id` that you last read. If it has changed, that is a 409.", None
    )


@changes_content(
    {"PUT /knowledge-items/{id}/content": "replaceKnowledgeContent"},
    scope=scopes.KNOWLEDGE_WRITE,
    audience=KEYS_AND_USERS,
    example={"canonical_content": "The kitchen has jasmine tea and coffee."},
)
def replace_content(access: Access, request: ReplaceKnowledgeContent) -> KnowledgeItem:
    """Replace an item's text.

    The old text is not kept.
    """
    columns = {"content": request.canonical_content}
    return _edit(access, request, columns, request.expected_current_revision_id)


@changes_content(
    {"DELETE /knowledge-items/{id}": "deleteKnowledgeItem"},
    scope=scopes.KNOWLEDGE_WRITE,
    audience=KEYS_AND_USERS,
)
def delete_item(access: Access, request: ChangeKnowledgeItem) -> Deleted:
    """Erase an item.

    This cannot be undone.
    """
    target = EraseItem(request.knowledge_item_id, request.expected_version)
    write(bool, "erase_knowledge_item", access, request, target, ITEM)
    return Deleted(str(request.knowledge_item_id), has_more=False)


class _Source(msgspec.Struct):
    version: int
    title: str
    content: str
    status: str


def _edit(
    access: Access, request: ChangeKnowledgeItem, columns: Json, revision: UUID | None = None
) -> KnowledgeItem:
    """The index is made here from the whole item, so an edit that overtakes this one is a 409."""
    target = ById(request.knowledge_item_id, access.only_user)
    old = store.look_up(_Source, "get_knowledge_source", access.owner, target, what=ITEM)
    new = msgspec.structs.asdict(old) | columns
    passages = passages_of(new["title"], new["content"], new["status"])
    edit = EditItem(target.id, passages, old.version, request.expected_version, revision, **columns)
    item = write(KnowledgeItem, "edit_knowledge_item", access, request, edit, ITEM)
    return _as_allowed(access, item, columns)


def _as_allowed(access: Access, item: KnowledgeItem, given: Json) -> KnowledgeItem:
    """A caller who cannot read is told none of an item's words but those that it gave."""
    if scopes.KNOWLEDGE_READ in access.caller.scopes:
        return item
    own = {name: given.get(name) for name in ("user_id", *Attributed.model_fields)}
    return msgspec.structs.replace(item, title=given.get("title", ""), **own)
