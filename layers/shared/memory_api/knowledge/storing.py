"""What the routines behind knowledge take, and how its writes are made."""

from typing import TypeVar
from uuid import UUID

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations.access import Access
from memory_api.declarations.requests import Write
from memory_api.search.indexing import IndexedPassage

T = TypeVar("T")

BASE, ITEM = "knowledge base", "knowledge item"


class SaveBase(Command, frozen=True):
    """In an edit, None changes nothing, and an empty description removes it."""

    id: UUID | None
    name: str | None
    description: str | None


class ListKnowledge(Command, frozen=True):
    from_number: int
    most: int
    base: UUID | None = None
    user_id: str | None = None
    status: str | None = None
    only_user: str | None = None


class CreateItem(Command, frozen=True):
    base: UUID
    passages: list[IndexedPassage]
    title: str
    content: str
    status: str
    user_id: str | None
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None


class EditItem(Command, frozen=True):
    id: UUID
    passages: list[IndexedPassage]
    # The version that the passages were made from.
    based_on: int
    expected_version: int | None
    expected_revision: UUID | None
    title: str | None = None
    content: str | None = None
    status: str | None = None
    user_id: str | None = None


class EraseItem(Command, frozen=True):
    id: UUID
    expected_version: int | None


class ReadRevision(Command, frozen=True):
    id: UUID
    only_user: str | None
    revision_id: UUID
    start: int
    characters: int


def write(
    reply: type[T], routine: str, access: Access, request: Write, command: Command, what: str
) -> T:
    """Patient, because a short request can take a long text out of the index."""
    asked = request.model_dump(exclude={"team_id", "idempotency_key"}) | {"routine": routine}
    writing = access.writing(request.idempotency_key, asked, guesses_at=scopes.KNOWLEDGE_READ)
    return store.run(reply, routine, access.owner, writing, command, what=what, patient=True)
