"""Storing a memory, and editing one."""

from typing import Annotated, ClassVar, Literal
from uuid import UUID

import msgspec

from memory_api.auth import sandboxes, scopes
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.fields import AnyCase
from memory_api.declarations.operation import (
    KEYS_AND_USERS,
    Audience,
    Tool,
    changes_content,
)
from memory_api.declarations.requests import (
    Attributed,
    Versioned,
    Write,
    about,
    nothing_to_change,
)
from memory_api.errors import NotFound, TooLarge
from memory_api.memories import changes
from memory_api.memories.changes import Written
from memory_api.memories.commands import ChangeMemory, Columns, SandboxLimits, StoreMemory
from memory_api.memories.filters import MemoryFilter
from memory_api.memories.reading import OneMemory
from memory_api.memories.similar import similar_to
from memory_api.search import indexing
from memory_api_common.replies.memories import Memory, Receipt, RememberedMemory

_MOVES: dict[str | None, Literal["edit", "delete", "activate"]] = {
    None: "edit", "deleted": "delete", "active": "activate",
}  # fmt: skip

_CONTENT = "The text, kept exactly. Its limit counts bytes of UTF-8."
_PATH = "Where it is filed, such as `people/ana`. Its words are not searched."
_BUCKET = "A label, which is its namespace in the read API. Its limit counts bytes of UTF-8."
_TYPE = "The kind of memory. A new one with `auto` is `semantic`."


class _Properties(Write, Attributed):
    scope: fields.Label | None = about(
        "A label that keeps projects apart, such as a repository's name. It is unrelated to a key's"
        " scopes. XMemo's projects have `tenant:project:{project_id}`.",
        None,
    )
    importance: fields.Fraction | None = about("From 0 to 1. It does not affect ranking.", None)
    confidence: fields.Fraction | None = about("From 0 to 1. It does not affect ranking.", None)
    metadata: fields.Metadata | None = about(
        "Any JSON object, within 65,536 bytes and 32 levels.", None
    )

    def columns(self) -> Json:
        return {
            name: value
            for name, value in self
            if value is not None
            and name in Columns.__struct_fields__
            and (name, value) != ("memory_type", "auto")
        }


class Remember(_Properties):
    # A memory that was meant for one user must not become everyone's.
    never_blank = Write.never_blank | {"user_id"}
    wants_similar: ClassVar[bool] = True

    content: fields.Content = about(_CONTENT)
    path: fields.Path | None = about(f"{_PATH} A new memory with none has `notes`.", None)
    bucket: fields.Bucket = about(_BUCKET, "default")
    user_id: fields.Name | None = about("The end user of your app whom it belongs to.", None)
    session_id: fields.Name | None = about("The conversation that it came from.", None)
    role: fields.Role | None = about("Who said it, if it is a message.", None)
    memory_type: fields.MemoryType = about(_TYPE, "auto")
    provenance: fields.AnyJson = about(
        "Any JSON about where it came from, within the limits of `metadata`.", None
    )
    created_at: fields.Moment | None = about("Its original time, with an offset. Else now.", None)
    expires_at: fields.Moment | None = about("With an offset. After it, no search gives it.", None)
    semantic_key: fields.Line | None = about(
        "Names one memory of a bucket, scope and user. Writing it again makes the next version.",
        None,
    )
    supersedes: UUID | None = about(
        "The id of a memory whose fact this one replaces. That one leaves recall, and stays in the"
        " history. This one takes its `user_id`.",
        None,
    )
    dedupe: bool = about(
        "Gives the memory with the same content, path, bucket, scope, user, session and expiry, if"
        " there is one, and adds any new metadata to it. A credential that cannot read is given"
        " only what it wrote in the last ten minutes.",
        False,
    )

    def asked(self) -> Json:
        """What a retry must have in common with it."""
        return self.columns() | ({"supersedes": self.supersedes} if self.supersedes else {})


class _RememberNew(Remember):
    # A host that retries a call sends nothing else to know it by.
    dedupe: bool = True


@changes_content(
    {"POST /remember": "remember"},
    scope=scopes.WRITE,
    audience=KEYS_AND_USERS | Audience.TEMPORARY_AGENTS,
    status=201,
    errors=[NotFound],
    example={"content": "Ana prefers green tea", "path": "people/ana"},
    tools=[
        Tool(
            "remember",
            "Remember",
            "Save a fact, preference or decision that will matter in later conversations. Use it"
            " when the user asks you to remember something, or states something lasting. Save one"
            " self-contained statement for each call, and never a password or key. If it"
            " replaces a fact that was true before, name that memory in supersedes."
            " The result lists similar memories. If one of them is no longer true, call"
            " update_memory on the new memory with supersedes set to it.",
            [
                "content",
                "path",
                "supersedes",
                "memory_type",
                "importance",
                "scope",
                "user_id",
                "session_id",
                "team_id",
            ],
            effect="adds",
            request=_RememberNew,
            present=changes.briefly,
        )
    ],
)
def remember(access: Access, request: Remember) -> RememberedMemory | Receipt:
    """Store a memory.

    It can be recalled as soon as this returns. To retry safely, give an `idempotency_key`. The
    status is 200 if `outcome` says that the memory was already there.
    """
    is_temporary = access.caller.is_temporary
    if is_temporary:
        _require_room_in_a_sandbox(request)
    in_a_sandbox = SandboxLimits(sandboxes.MOST_MEMORIES, sandboxes.EARLIER_VERSIONS_KEPT)
    storing = StoreMemory(
        Columns(**request.columns()),
        indexing.memory(request.content),
        request.dedupe,
        sandboxes.MOST_JSON_BYTES if is_temporary else fields.MOST_MERGED_METADATA_BYTES,
        _text(request.supersedes),
        in_a_sandbox if is_temporary else None,
    )
    writing = access.writing(request.idempotency_key, request.asked(), guesses_at=scopes.READ)
    written = store.run(Written, "remember", access.owner, writing, storing)
    if writing.cannot_read:
        return changes.receipt(written.memory, path=request.path, outcome=written.outcome)
    similar = (
        similar_to(access.owner, written.memory, storing.indexed) if request.wants_similar else []
    )
    stored = msgspec.structs.asdict(written.memory)
    return RememberedMemory(**stored, outcome=written.outcome, similar=similar)


def _require_room_in_a_sandbox(request: Remember) -> None:
    text, json = sandboxes.MOST_CONTENT_BYTES, sandboxes.MOST_JSON_BYTES
    if len(request.content.encode()) > text:
        raise TooLarge(f"a temporary agent's memory holds {text} bytes at most")
    try:
        fields.storable_json([request.metadata, request.provenance], json)
    except ValueError:
        message = f"a temporary agent's metadata and provenance hold {json} bytes at most"
        raise TooLarge(message) from None


def _text(memory_id: UUID | None) -> str | None:
    return str(memory_id) if memory_id else None


class UpdateMemory(_Properties, Versioned, OneMemory):
    never_null = frozenset({"user_id"})
    never_blank = Write.never_blank | never_null

    user_id: fields.Name | None = about("It is a 404 unless the memory is this user's.", None)
    content: fields.Content | None = about("The whole new text. Its limit counts bytes.", None)
    path: fields.Path | None = about(_PATH, None)
    bucket: fields.Bucket | None = about(_BUCKET, None)
    memory_type: fields.MemoryType | None = about(_TYPE, None)
    supersedes: UUID | None = about(
        "The id of a memory whose fact this one replaces, such as one of its `similar`. It needs"
        " `memory:delete`.",
        None,
    )
    status: Annotated[Literal["active", "deleted"], AnyCase] | None = about(
        "Deletes or restores it, which needs `memory:delete` or `memory:restore`.", None
    )
    expires_at: fields.MomentOrNever | None = about("With an offset. `never` removes it.", None)
    merge_metadata: bool = about(
        "Whether `metadata` is merged with the old at its top level, or replaces it.", True
    )

    def columns(self) -> Json:
        columns = super().columns()
        columns.pop("user_id", None)
        if self.expires_at == "never":
            columns["expires_at"] = None
        if self.content is None:
            # These come in headers with every request, and edit nothing by themselves.
            for name in Attributed.model_fields:
                columns.pop(name, None)
        return columns

    def scopes_needed(self) -> list[str]:
        for_status = {"deleted": [scopes.DELETE], "active": [scopes.RESTORE], None: []}[self.status]
        return (
            [scopes.DELETE] * bool(self.supersedes)
            + for_status
            + [scopes.UPDATE] * bool(self.columns() or not self.status)
        )


@changes_content(
    {"PATCH /memories/{id}": "updateMemory"},
    scope=scopes.UPDATE,
    audience=KEYS_AND_USERS,
    scopes_for=UpdateMemory.scopes_needed,
    example={"content": "Ana prefers jasmine tea"},
    tools=[
        Tool(
            "update_memory",
            "Update a memory",
            "Correct a memory that is wrong. New content replaces the old text, which stays in"
            " memory_history. Or give only supersedes, to retire an older memory that this one"
            " replaces.",
            [
                "memory_id",
                "content",
                "supersedes",
                "path",
                "memory_type",
                "expected_version",
                "team_id",
            ],
            effect="destroys",
            repeatable=False,
            present=changes.briefly,
        )
    ],
)
def update_memory(access: Access, request: UpdateMemory) -> Memory | Receipt:
    """Change a memory.

    Only the given fields change, and the history keeps what they were. Giving the values that it
    has makes no new version.
    """
    target, move, columns = request.id, _MOVES[request.status], request.columns()
    if not (columns or request.status or request.supersedes):
        raise nothing_to_change()
    change = ChangeMemory(
        target,
        # A deleted memory cannot be edited, except by the request that restores it.
        MemoryFilter(user_id=request.user_id, status=None if move == "activate" else "readable"),
        request.expected_version,
        move,
        Columns(**columns),
        merges_metadata=request.metadata is not None and request.merge_metadata,
        indexed=indexing.memory(request.content) if request.content else None,
        supersedes=_text(request.supersedes),
    )
    asked = columns | {
        "id": change.id,
        "action": move.replace("activate", "restore"),
        "merge": request.merge_metadata,
    }
    writing = access.writing(
        request.idempotency_key,
        asked | ({"supersedes": request.supersedes} if request.supersedes else {}),
        guesses_at=scopes.READ if columns else None,
        within_quota=bool(columns),
    )
    written = store.run(Written, "change_memory", access.owner, writing, change)
    return changes.as_allowed(access, written.memory)
