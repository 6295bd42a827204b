"""Making, reading, renaming and deleting knowledge bases."""

import time
from typing import Literal
from uuid import UUID

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import ById
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, changes_content, operation
from memory_api.declarations.requests import InSpace, Write, about, nothing_to_change
from memory_api.errors import NotFound
from memory_api.knowledge.paging import Paged
from memory_api.knowledge.storing import BASE, ListKnowledge, SaveBase, write
from memory_api_common.replies.knowledge import Deleted, KnowledgeBase, KnowledgeBases

# No batch starts after this, so that the last one ends within the function's own time.
DELETING_SECONDS = 4


class OneBase(InSpace):
    path_id = "knowledge_base_id"

    knowledge_base_id: UUID = about("The knowledge base's id.")


class CreateKnowledgeBase(Write):
    name: fields.Name = about("The base's name.")
    description: fields.Note | None = about("What the base holds.", None)


@changes_content(
    {"POST /knowledge-bases": "createKnowledgeBase"},
    scope=scopes.KNOWLEDGE_WRITE,
    status=201,
    errors=[NotFound],
    example={"name": "Handbook", "description": "How the team works"},
)
def create_base(access: Access, request: CreateKnowledgeBase) -> KnowledgeBase:
    """Create a knowledge base.

    Knowledge is not part of the read API's feed.
    """
    base = SaveBase(None, request.name, request.description)
    return write(KnowledgeBase, "create_knowledge_base", access, request, base, BASE)


class ListKnowledgeBases(Paged):
    include_archived: bool = about("Has no effect, since a base cannot be archived.", False)


@operation(
    {"GET /knowledge-bases": "listKnowledgeBases"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
)
def list_bases(access: Access, request: ListKnowledgeBases) -> KnowledgeBases:
    """List knowledge bases.

    The oldest comes first.
    """
    shape = list[tuple[int, KnowledgeBase]]
    bases = store.look_up(
        shape, "list_knowledge_bases", access.owner, ListKnowledge(*request.place())
    )
    return KnowledgeBases(*request.page(bases))


@operation(
    {"GET /knowledge-bases/{id}": "getKnowledgeBase"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
)
def get_base(access: Access, request: OneBase) -> KnowledgeBase:
    """Read a knowledge base.

    Its items are listed apart.
    """
    wanted = ById(request.knowledge_base_id, access.only_user)
    return store.look_up(KnowledgeBase, "get_knowledge_base", access.owner, wanted, what=BASE)


class UpdateKnowledgeBase(OneBase, Write):
    never_blank = Write.never_blank | {"description"}

    name: fields.Name | None = about("The base's new name.", None)
    description: Literal[""] | fields.Note | None = about(
        "What the base holds. An empty one removes it.", None
    )


@changes_content(
    {"PATCH /knowledge-bases/{id}": "updateKnowledgeBase"},
    scope=scopes.KNOWLEDGE_WRITE,
    example={"name": "Staff handbook"},
)
def update_base(access: Access, request: UpdateKnowledgeBase) -> KnowledgeBase:
    """Rename or describe a knowledge base.

    Only the given fields change.
    """
    if request.name is None and request.description is None:
        raise nothing_to_change()
    edit = SaveBase(request.knowledge_base_id, request.name, request.description)
    base = write(KnowledgeBase, "edit_knowledge_base", access, request, edit, BASE)
    if scopes.KNOWLEDGE_READ not in access.caller.scopes:
        base.name, base.description = request.name or "", request.description or None
    return base


class DeleteKnowledgeBase(OneBase, Write):
    pass


@changes_content(
    {"DELETE /knowledge-bases/{id}": "deleteKnowledgeBase"}, scope=scopes.KNOWLEDGE_WRITE
)
def delete_base(access: Access, request: DeleteKnowledgeBase) -> Deleted:
    """Erase a knowledge base and its items.

    This cannot be undone. A large base takes several calls: repeat it until `has_more` is false.
    """
    target, stops_at = ById(request.knowledge_base_id, None), time.monotonic() + DELETING_SECONDS
    while True:
        has_more = write(bool, "erase_knowledge_base", access, request, target, BASE)
        if not has_more or time.monotonic() >= stops_at:
            return Deleted(str(request.knowledge_base_id), has_more)
