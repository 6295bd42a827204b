"""Storing and listing the memories that these operations are made of."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta

from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.operation import Access
from memory_api.declarations.replies import Id, Reply, Time
from memory_api.declarations.requests import Attributed, InSpace, Write, about
from memory_api.memories import changes
from memory_api.memories.filters import ByLabels
from memory_api.memories.reading import Listed
from memory_api.memories.replies import Memory
from memory_api.search import indexing

LONGEST_LIFE_SECONDS = 366 * 86_400


class NewNote(Write, Attributed):
    never_blank = Write.never_blank | {"user_id"}

    bucket: fields.Bucket = about("As for any memory. Its limit counts bytes.", "default")
    scope: fields.Label | None = about("As for any memory.", None)
    user_id: fields.Name | None = about("The end user whom it belongs to.", None)
    session_id: fields.Name | None = about("The conversation that it came from.", None)
    metadata: fields.Metadata | None = about("As for any memory.", None)
    path: fields.Path | None = about("Kept in `metadata`, since the path says what it is.", None)


class AmongNotes(InSpace):
    never_blank = never_null = frozenset({"user_id"})

    bucket: fields.Name | None = about("Only this bucket. `%` or `*` means any.", None)
    scope: fields.Name | None = about("Only this scope label. `%` or `*` means any.", None)
    user_id: fields.Name | None = about("Only this end user's.", None)

    def labels(self) -> Json:
        given = self.model_dump(include={"bucket", "scope", "user_id"}, exclude_none=True)
        return ByLabels(**given).labels()


class Saved(Reply):
    id: Annotated[Id, Meta(description="The memory's.")]
    expires_at: Time | None


def save(
    access: Access,
    request: NewNote,
    columns: Json,
    ttl_seconds: int = 0,
    unasked: Json | None = None,
) -> Saved:
    """`unasked` are columns that a retry need not match."""
    labels = request.model_dump(
        include={*NewNote.model_fields} - {*Write.model_fields}, exclude_none=True
    )
    asked = labels | columns | {"ttl_seconds": ttl_seconds}
    end = datetime.now(UTC) + timedelta(seconds=ttl_seconds) if ttl_seconds else None
    own = columns | (unasked or {})
    stored = labels | own | {"expires_at": end}
    given = (request.metadata or {}) | ({"path": request.path} if request.path else {})
    stored["metadata"] = given | own.get("metadata", {})
    write = {
        "columns": stored,
        "indexed": indexing.memory(columns["content"]),
    }
    memory = changes.write("remember", access, write, request, asked).memory
    assert memory is not None
    return Saved(memory.id, memory.expires_at)


def newest(owner: str, wanted: Json, limit: int, order_by: str = "created_at") -> list[Memory]:
    listing = {
        "filter": wanted | {"deleted": False},
        "order_by": order_by,
        "limit": limit,
        "expired": False,
    }
    found = store.run(Listed[Memory], "list_memories", owner, listing)
    assert found is not None
    return found.memories
