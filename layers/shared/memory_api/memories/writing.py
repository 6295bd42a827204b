"""Storing a memory, and editing one."""

from typing import Annotated, Literal
from uuid import UUID

import msgspec
from pydantic import field_validator
from pydantic_core import PydanticCustomError

from memory_api.auth import sandboxes, scopes
from memory_api.auth.caller import Surface
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.fields import MOST_METADATA_BYTES, AnyCase
from memory_api.declarations.operation import Access, Audience, Tool, operation
from memory_api.declarations.requests import (
    Attributed,
    Versioned,
    Write,
    about,
    nothing_to_change,
    unprocessable,
)
from memory_api.errors import NotFound, TooLarge
from memory_api.memories import changes
from memory_api.memories.reading import OneMemory
from memory_api.memories.replies import Memory, Receipt, RememberedMemory
from memory_api.memories.similar import similar_to
from memory_api.search import indexing

_NOT_COLUMNS = {
    "team_id", "memory_id", "dedupe", "idempotency_key", "status", "merge_metadata", "supersedes",
    "expected_version",
}  # fmt: skip

_CONTENT = "The text, kept exactly. Its limit counts bytes of UTF-8."
_PATH = "Where it is filed, such as `people/ana`. Its words are not searched."
_BUCKET = "A label, which is its namespace in the read API. Its limit counts bytes of UTF-8."
_TYPE = "The kind of memory. A new one with `auto` is `semantic`."


class _Properties(Write, Attributed):
    scope: fields.Label | None = about(
        "A label, unrelated to a key's scopes. A project's is `tenant:project:{project_id}`.", None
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
            and name not in _NOT_COLUMNS
            and (name, value) != ("memory_type", "auto")
        }


class Remember(_Properties):
    # A memory that was meant for one user must not become everyone's.
    never_blank = Write.never_blank | {"user_id"}

    content: fields.Content = about(_CONTENT)
    path: fields.Path = about(_PATH)
    bucket: fields.Bucket = about(_BUCKET, "default")
    user_id: fields.Name | None = about("The end user of your app whom it belongs to.", None)
    session_id: fields.Name | None = about("The conversation that it came from.", None)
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
        " there is one. A credential that cannot read is given only what it wrote in the last"
        " ten minutes.",
        False,
    )


class _RememberNew(Remember):
    # A host that retries a call sends nothing else to know it by.
    dedupe: bool = True

    @field_validator("semantic_key")
    @classmethod
    def _overwrites_nothing(cls, key: str) -> str:
        raise PydanticCustomError(
            "not_in_mcp", "This tool only adds. Use supersedes, or update_memory, to replace a fact"
        )


@operation(
    {"POST /remember": "remember"},
    scope=scopes.WRITE,
    budget="memory_write",
    audience=Audience.KEYS_AND_TEMPORARY_AGENTS,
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
    caller = access.caller
    in_sandbox = caller.surfaces == Surface.SANDBOX
    if in_sandbox and len(request.content.encode()) > sandboxes.MOST_CONTENT_BYTES:
        raise TooLarge(
            f"a temporary agent's memory holds {sandboxes.MOST_CONTENT_BYTES} bytes at most"
        )
    columns = request.columns()
    superseding = {"supersedes": request.supersedes} if request.supersedes else {}
    write: Json = superseding | {
        "columns": columns,
        "indexed": indexing.memory(request.content),
        "dedupe": request.dedupe,
        "in_sandbox": in_sandbox,
    }
    if caller.most_memories is not None:
        write["most_memories"] = caller.most_memories

    written = changes.write("remember", access, write, request, columns | superseding)
    assert written.memory is not None
    sandboxes.keep_alive(caller)
    if scopes.READ in caller.scopes:
        similar = similar_to(access.owner, written.memory, write["indexed"])
        stored = msgspec.structs.asdict(written.memory)
        return RememberedMemory(**stored, outcome=written.outcome, similar=similar)
    return changes.receipt(written.memory, path=request.path, outcome=written.outcome)


class UpdateMemory(_Properties, Versioned, OneMemory):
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
        if self.expires_at == "never":
            columns["expires_at"] = None
        if self.content is None:
            # Attribution says who wrote the text.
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


@operation(
    {"PATCH /memories/{id}": "updateMemory"},
    scope=scopes.UPDATE,
    scopes_for=UpdateMemory.scopes_needed,
    budget="memory_write",
    errors=[NotFound],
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
    target = request.id
    action = {"deleted": "delete", "active": "restore", None: "edit"}[request.status]
    columns = request.columns()
    if not (columns or request.status or request.supersedes):
        raise nothing_to_change()
    asked = columns | {"action": action, "merge": request.merge_metadata}
    # A deleted memory cannot be edited, except by the request that restores it.
    wanted = {} if action == "restore" else {"readable": True}
    change: Json = {"id": target, "action": action, "filter": wanted, "columns": columns}
    if request.supersedes:
        change["supersedes"] = asked["supersedes"] = request.supersedes
    if request.content:
        change["indexed"] = indexing.memory(request.content)
    if request.metadata is not None and request.merge_metadata:
        change["merged_metadata"] = columns.pop("metadata")
        change["most_metadata_bytes"] = fields.MOST_MERGED_METADATA_BYTES
    try:
        return changes.as_allowed(access, changes.change_one(access, request, change, asked))
    except store.Refused:
        message = f"Merged metadata must be at most {MOST_METADATA_BYTES} bytes"
        problem = {"loc": ["body", "metadata"], "msg": message, "type": "too_long"}
        raise unprocessable(problem) from None
