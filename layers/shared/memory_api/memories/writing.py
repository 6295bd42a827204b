"""Storing a memory, and changing, forgetting or restoring one."""

from typing import Annotated, Literal, Self

import msgspec
from pydantic import AfterValidator, AliasChoices, model_validator
from pydantic_core import PydanticCustomError

from memory_api.auth import sandboxes, scopes
from memory_api.auth.caller import Surface
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.fields import MOST_METADATA_BYTES, AnyCase
from memory_api.declarations.operation import Access, Audience, Tool, operation
from memory_api.declarations.requests import Attributed, Write, about, unprocessable
from memory_api.errors import Conflict, NotFound, TooLarge
from memory_api.memories.filters import ByLabels
from memory_api.memories.reading import OneMemory
from memory_api.memories.replies import (
    ForgetMode,
    Memory,
    Outcome,
    Receipt,
    RememberedMemory,
    Writer,
)
from memory_api.search import indexing

REDACTED = "[redacted]"

_NOT_COLUMNS = {"team_id", "memory_id", "dedupe", "idempotency_key", "status", "merge_metadata"}
# Everything that could quote the text.
_CLEARED_BY_REDACTION: Json = {"metadata": {}} | dict.fromkeys(
    ("provenance", "semantic_key", "status_reason")
)
_FORGET_SCOPES = {
    "soft_delete": scopes.DELETE,
    "redact": scopes.REDACT,
    "hard_delete": scopes.HARD_DELETE,
}

_CONTENT = "The text, kept exactly. Its limit counts bytes of UTF-8."
_PATH = "Where it is filed, such as `people/ana`. Its words are not searched."
_BUCKET = "A label, which is its namespace in the read API. Its limit counts bytes of UTF-8."
_TYPE = "The kind of memory. A new one with `auto` is `semantic`."


class _Written(msgspec.Struct):
    outcome: Outcome
    # None once it is erased.
    memory: Memory | None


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
    dedupe: bool = about(
        "Gives the memory with the same content, path, bucket, scope, user, session and expiry, if"
        " there is one. It has no effect for a credential that cannot read.",
        False,
    )


class _RememberNew(Remember):
    # It would overwrite a memory, and the tool is marked as destroying nothing.
    semantic_key: None = None


@operation(
    {"POST /remember": "remember"},
    scope=scopes.WRITE,
    budget="memory_write",
    audience=Audience.KEYS_AND_TEMPORARY_AGENTS,
    status=201,
    example={"content": "Ana prefers green tea", "path": "people/ana"},
    tools=[
        Tool(
            "remember",
            "Remember",
            "Save a fact, preference or decision that will matter in later conversations. Use it"
            " when the user asks you to remember something, or states something lasting. Save one"
            " self-contained statement for each call, and never a password or key.",
            ["content", "path", "memory_type", "importance", "user_id", "session_id", "team_id"],
            effect="adds",
            repeatable=False,
            request=_RememberNew,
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
    write = {
        "columns": columns,
        "indexed": indexing.memory(request.content),
        "dedupe": request.dedupe,
        "in_sandbox": in_sandbox,
    }
    if caller.most_memories is not None:
        write["most_memories"] = caller.most_memories

    written = _write("remember", access, write, request.idempotency_key, columns)
    assert written.memory is not None
    sandboxes.keep_alive(caller)
    if scopes.READ in caller.scopes:
        return RememberedMemory(**msgspec.structs.asdict(written.memory), outcome=written.outcome)
    return _receipt(written.memory, path=request.path, outcome=written.outcome)


class UpdateMemory(_Properties, OneMemory):
    content: fields.Content | None = about("The whole new text. Its limit counts bytes.", None)
    path: fields.Path | None = about(_PATH, None)
    bucket: fields.Bucket | None = about(_BUCKET, None)
    memory_type: fields.MemoryType | None = about(_TYPE, None)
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
        return for_status + [scopes.UPDATE] * bool(self.columns() or not self.status)


@operation(
    {"PATCH /memories/{id}": "updateMemory"},
    scope=scopes.UPDATE,
    scopes_for=UpdateMemory.scopes_needed,
    budget="memory_write",
    errors=[NotFound, Conflict],
    example={"content": "Ana prefers jasmine tea"},
    tools=[
        Tool(
            "update_memory",
            "Update a memory",
            "Correct a memory that is wrong or out of date. New content overwrites the old text,"
            " which cannot be brought back.",
            ["memory_id", "content", "path", "memory_type", "team_id"],
            effect="destroys",
            repeatable=False,
        )
    ],
)
def update_memory(access: Access, request: UpdateMemory) -> Memory | Receipt:
    """Change a memory.

    Only the given fields change. A request that changes nothing makes no new version.
    """
    action = {"deleted": "delete", "active": "restore", None: "edit"}[request.status]
    columns = request.columns()
    asked = columns | {"action": action, "merge": request.merge_metadata}
    # A deleted memory cannot be edited, except by the request that restores it.
    wanted = {"deleted": None if action == "restore" else False}
    change: Json = {"action": action, "filter": wanted, "columns": columns}
    if request.content:
        change["indexed"] = indexing.memory(request.content)
    if request.metadata is not None and request.merge_metadata:
        change["merged_metadata"] = columns.pop("metadata")
        # PostgreSQL counts a space after each comma and colon.
        change["most_metadata_bytes"] = MOST_METADATA_BYTES * 3 // 2
    try:
        return _as_allowed(access, _change(access, request, change, asked))
    except store.Refused:
        message = f"Merged metadata must be at most {MOST_METADATA_BYTES} bytes"
        problem = {"loc": ["body", "metadata"], "msg": message, "type": "too_long"}
        raise unprocessable(problem) from None


class RestoreMemory(ByLabels, Write, OneMemory):
    reason: fields.Note | None = about(
        "Why, in a few words. It is kept as `status_reason`, except by a redaction or an erasure.",
        None,
    )


class ForgetMemory(RestoreMemory):
    mode: Annotated[ForgetMode, AnyCase] = about(
        "How to forget. `redact` and `hard_delete` cannot be undone.", "soft_delete"
    )
    replacement_content: fields.Content | None = about(
        "With `redact` only, the text that stays. `[redacted]` if absent.", None
    )

    @model_validator(mode="after")
    def _replacement_is_for_redaction(self) -> Self:
        # Or a caller who left out the mode would believe that the text was gone.
        if self.replacement_content and self.mode != "redact":
            raise PydanticCustomError("mode_mismatch", "replacement_content needs mode redact")
        return self


_SoftOrHard = Annotated[Literal["soft", "hard"], AnyCase, AfterValidator(lambda m: f"{m}_delete")]


class _ForgetAsXmemo(ForgetMemory):
    """The names that XMemo's tool has."""

    memory_id: str = about("The memory's id.", validation_alias=AliasChoices("memory_id", "target"))
    mode: _SoftOrHard = about("soft or hard.", "soft", validate_default=True)  # type: ignore[assignment]


@operation(
    {"POST /memories/{id}/forget": "forgetMemory"},
    scope=scopes.DELETE,
    scopes_for=lambda request: [_FORGET_SCOPES[request.mode]],
    budget="memory_write",
    errors=[NotFound],
    example={"mode": "soft_delete", "reason": "No longer true"},
    tools=[
        Tool(
            "forget",
            "Forget a memory",
            "Delete a memory when the user asks you to. A soft delete can be undone with"
            " restore_memory. A hard delete destroys it for good: use it only if the user says so.",
            ["memory_id", "mode", "reason", "team_id"],
            effect="destroys",
            request=_ForgetAsXmemo,
        )
    ],
)
def forget_memory(access: Access, request: ForgetMemory) -> Receipt:
    """Delete, redact or erase a memory.

    `soft_delete` hides it until it is restored. `redact` replaces its text and clears its metadata,
    and `hard_delete` removes it: these two need `memory:redact` and `memory:hard_delete` in place
    of the scope below.
    """
    change: Json = {"filter": request.labels(deleted=None), "action": "erase"}
    if request.mode == "soft_delete":
        change["filter"]["deleted"] = False
        change |= {"action": "delete", "columns": {"status_reason": request.reason}}
    elif request.mode == "redact":
        content = request.replacement_content or REDACTED
        change |= {"action": "redact", "columns": _CLEARED_BY_REDACTION | {"content": content}}
        change["indexed"] = indexing.memory(request.replacement_content or "")
    # Not the reason or the filters, which could quote the text.
    asked = {"action": change["action"], "content": request.replacement_content}
    if memory := _change(access, request, change, asked):
        return _receipt(memory, mode=request.mode)
    return Receipt(request.id, request.id, "erased", mode=request.mode)


@operation(
    {"POST /memories/{id}/restore": "restoreMemory"},
    scope=scopes.RESTORE,
    budget="memory_write",
    errors=[NotFound, Conflict],
    example={"reason": "Deleted by mistake"},
    tools=[
        Tool(
            "restore_memory",
            "Restore a memory",
            "Bring back a memory that was soft-deleted.",
            ["memory_id", "reason", "team_id"],
            effect="adds",
        )
    ],
)
def restore_memory(access: Access, request: RestoreMemory) -> Memory | Receipt:
    """Bring back a soft-deleted memory.

    Any other memory is a 404. If another has taken its semantic key since, it is a 409.
    """
    change = {
        "action": "restore",
        "filter": request.labels(deleted=True),
        "columns": {"status_reason": request.reason},
    }
    return _as_allowed(access, _change(access, request, change, {"action": "restore"}))


def _change(
    access: Access, request: UpdateMemory | RestoreMemory, change: Json, asked: Json
) -> Memory | None:
    target = {"id": request.id}
    key = request.idempotency_key
    return _write("change_memory", access, change | target, key, asked | target).memory


def _write(routine: str, access: Access, write: Json, key: str | None, asked: Json) -> _Written:
    caller, owner = access
    member = None if owner == caller.owner else caller.owner
    write = write | {"written_by": Writer(caller.key_id, caller.oauth_client_id, member)}
    holds_a_guess = write.get("columns") or "merged_metadata" in write
    if holds_a_guess and scopes.READ not in caller.scopes:
        write["cannot_read"] = True
    if written := store.write(_Written, routine, owner, write, key, asked):
        return written
    raise NotFound("memory not found")


def _as_allowed(access: Access, memory: Memory | None) -> Memory | Receipt:
    """The right to change a memory is not the right to read it."""
    assert memory is not None
    return memory if scopes.READ in access.caller.scopes else _receipt(memory)


def _receipt(
    memory: Memory,
    path: str | None = None,
    outcome: Outcome | None = None,
    mode: ForgetMode | None = None,
) -> Receipt:
    return Receipt(memory.id, memory.id, memory.status, memory.version, path, outcome, mode)
