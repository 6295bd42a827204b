"""State, events, reminders and snapshots are memories, each kind with its own type and paths."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.requests import Attributed, InSpace, Write, about
from memory_api.memories.filters import MemoryFilter, exactly
from memory_api.memories.reading import ListMemories, list_memories
from memory_api.memories.writing import Remember, remember
from memory_api_common.replies.fields import Id, Reply, Time
from memory_api_common.replies.memories import Memory

Fields = dict[str, Any]

LONGEST_LIFE_SECONDS = 366 * 86_400


class NewNote(Write, Attributed):
    never_blank = Write.never_blank | {"user_id"}

    bucket: fields.Bucket = about("As for any memory. Its limit counts bytes.", "default")
    scope: fields.Label | None = about("A label that keeps projects apart.", None)
    user_id: fields.Name | None = about("The end user whom it belongs to.", None)
    session_id: fields.Name | None = about("The conversation that it came from.", None)
    metadata: fields.Metadata | None = about("As for any memory.", None)
    path: fields.Path | None = about("Kept in `metadata`, since the path says what it is.", None)


class AmongNotes(InSpace):
    never_blank = never_null = frozenset({"user_id"})

    bucket: fields.PathFilter | None = about("Only this bucket, as for any memory.", None)
    scope: fields.PathFilter | None = about(
        "Only this scope label, such as a project's name.", None
    )
    user_id: fields.Name | None = about("Only this end user's.", None)

    def labels(self) -> Fields:
        return self.model_dump(include={"bucket", "scope", "user_id"}, exclude_none=True)


class Saved(Reply):
    id: Annotated[Id, Meta(description="The memory's.")]
    expires_at: Time | None


class _RememberNote(Remember):
    wants_similar = False

    retried_as: Fields

    def asked(self) -> Fields:
        return self.retried_as


class _ListNotes(ListMemories):
    wants_total = False

    without_scope: bool = False

    def filter(self) -> MemoryFilter:
        return replace(super().filter(), without_scope=self.without_scope)


def save(
    access: Access,
    request: NewNote,
    columns: Fields,
    ttl_seconds: int = 0,
    unasked: Fields | None = None,
) -> Saved:
    """`unasked` is metadata that the server worked out, and that may differ in a retry."""
    labels = request.model_dump(
        include={*NewNote.model_fields} - {*Write.model_fields}, exclude_none=True
    )
    given = (request.metadata or {}) | ({"path": request.path} if request.path else {})
    end = datetime.now(UTC) + timedelta(seconds=ttl_seconds) if ttl_seconds else None
    rest = {
        "metadata": given | columns.get("metadata", {}) | (unasked or {}),
        "expires_at": end,
        "idempotency_key": request.idempotency_key,
        "retried_as": labels | columns | {"ttl_seconds": ttl_seconds},
    }
    stored = within(access, remember, labels | columns | rest, _RememberNote)
    # A caller who cannot read gets only a receipt.
    asked_end = end.isoformat().replace("+00:00", "Z") if end else None
    return Saved(stored.id, getattr(stored, "expires_at", asked_end))


def newest(access: Access, wanted: Fields, limit: int, *, lent: str | None = None) -> list[Memory]:
    if not limit:
        return []
    given = {name: value for name, value in wanted.items() if value is not None}
    return list(within(access, list_memories, given | {"limit": limit}, _ListNotes, lent).memories)


def beside(note: Memory | NewNote) -> Fields:
    """Selects exactly this one's bucket, scope and user. To a filter, none would mean any."""
    return {
        "bucket": exactly(note.bucket),
        "scope": note.scope and exactly(note.scope),
        "without_scope": note.scope is None,
        "user_id": note.user_id,
        "without_user": note.user_id is None,
    }
