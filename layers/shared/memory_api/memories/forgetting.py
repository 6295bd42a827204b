"""Deleting, redacting, erasing and restoring memories: one by its id, or all that match."""

import time
from typing import Annotated, Literal, Self

import msgspec
from pydantic import AfterValidator, AliasChoices, model_validator
from pydantic_core import PydanticCustomError

from memory_api.auth import scopes
from memory_api.auth.spaces import may
from memory_api.db import store
from memory_api.db.commands import Writing
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.fields import AnyCase
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, changes_content
from memory_api.declarations.requests import Versioned, Write, about
from memory_api.errors import Unfinished
from memory_api.memories import changes
from memory_api.memories.changes import Written
from memory_api.memories.commands import ChangeMemory, Columns, ForgetMany, ForgetOne, Forgetting
from memory_api.memories.filters import AnyStatus, ByLabels, InPeriod, MemoryFilter
from memory_api.memories.reading import OneMemory
from memory_api.search import indexing
from memory_api_common.replies.memories import ForgetMode, Forgotten, Memory, Receipt

REDACTED = "[redacted]"

# No batch starts after this, so that the last one ends within the function's own time.
FORGETTING_SECONDS = 6

_FORGET_SCOPES = {
    "soft_delete": scopes.DELETE,
    "redact": scopes.REDACT,
    "hard_delete": scopes.HARD_DELETE,
}


class _Reasoned(ByLabels, Write):
    reason: fields.Note | None = about(
        "Why, in a few words. It is kept as `status_reason`, except by a redaction or an erasure.",
        None,
    )

    def tests_what_is_held(self) -> bool:
        """Whether these filters match would tell a caller what a memory holds."""
        return bool(self.metadata or self.semantic_key)

    def with_reading(self, scope: str) -> list[str]:
        return [scope] + [scopes.READ] * self.tests_what_is_held()


class _Forgetting(_Reasoned):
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

    def scopes_needed(self) -> list[str]:
        return self.with_reading(_FORGET_SCOPES[self.mode])

    def how(self) -> Forgetting:
        if self.mode == "hard_delete":
            return Forgetting("erase")
        if self.mode == "soft_delete":
            return Forgetting("delete", reason=self.reason)
        indexed = indexing.memory(self.replacement_content or "")
        return Forgetting("redact", None, self.replacement_content or REDACTED, indexed)

    def writing(self, access: Access, asked: Json, guesses_at: str | None = None) -> Writing:
        # A full space can still forget, but must not use a replacement to get round its quota.
        within_quota = bool(self.replacement_content)
        return access.writing(
            self.idempotency_key, asked, guesses_at=guesses_at, within_quota=within_quota
        )


class _Batch(msgspec.Struct):
    outcome: Literal["updated", "replayed", "unfinished"]
    # None once it is erased.
    memory: Memory | None


class ForgetMemory(_Forgetting, Versioned, OneMemory):
    pass


_SoftOrHard = Annotated[Literal["soft", "hard"], AnyCase, AfterValidator(lambda m: f"{m}_delete")]


class _ForgetAsXmemo(ForgetMemory):
    """The names that XMemo's tool has."""

    memory_id: str = about("The memory's id.", validation_alias=AliasChoices("memory_id", "target"))
    mode: _SoftOrHard = about("soft or hard.", "soft", validate_default=True)  # type: ignore[assignment]


class _Redact(ForgetMemory):
    mode: Literal["redact"] = "redact"


@changes_content(
    {"POST /memories/{id}/forget": "forgetMemory"},
    scope=scopes.DELETE,
    scopes_for=_Forgetting.scopes_needed,
    audience=KEYS_AND_USERS,
    example={"mode": "soft_delete", "reason": "No longer true"},
    tools=[
        Tool(
            "forget",
            "Forget a memory",
            "Delete a memory when the user asks you to. A soft delete hides it, and only a"
            " connection that may restore can undo that. A hard delete destroys it for good: use it"
            " only if the user says so.",
            ["memory_id", "mode", "reason", "team_id"],
            effect="destroys",
            request=_ForgetAsXmemo,
        ),
        Tool("forget_memory", "Forget a memory", "", request=_ForgetAsXmemo, is_listed=False),
        Tool("redact_memory", "Redact a memory", "", request=_Redact, is_listed=False),
    ],
)
def forget_memory(access: Access, request: ForgetMemory) -> Receipt:
    """Delete, redact or erase a memory.

    `soft_delete` hides it until it is restored. `redact` replaces its text, and clears its metadata
    and history. `hard_delete` removes it. These two do the same to the memories that it superseded,
    and need `memory:redact` and `memory:hard_delete` in place of the scope below. If that takes
    more than one request, the reply is a 503, and the next request goes on from there.
    """
    how = request.how()
    wanted = request.labels("readable" if how.move == "delete" else None)
    command = ForgetOne(request.id, wanted, request.expected_version, how)
    # Not the reason or the filters, which could quote the text.
    asked = {"id": request.id, "action": how.move, "content": request.replacement_content}
    writing = request.writing(access, asked, None if how.move == "erase" else scopes.READ)
    stops_at = time.monotonic() + FORGETTING_SECONDS
    while True:
        batch = store.run(
            _Batch, "forget_one", access.owner, writing, command, patient=how.move != "delete"
        )
        if batch.outcome != "unfinished":
            break
        if time.monotonic() >= stops_at:
            raise Unfinished("Part of this memory's long history is gone. Send the request again")
    if batch.memory:
        return changes.receipt(batch.memory, mode=request.mode)
    return Receipt(request.id, request.id, "erased", mode=request.mode)


class ForgetMatching(_Forgetting, InPeriod):
    # A filter that was lost on the way would widen what is forgotten.
    never_null = frozenset({*InPeriod.model_fields, "status", "dry_run"} - {"team_id"})
    never_blank = never_null

    status: AnyStatus = about("Only memories in this state.", "all")
    dry_run: bool = about("Counts all that match, and changes nothing.", False)

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not self.selection(self.status).is_narrow():
            raise PydanticCustomError("no_filter", "Give a filter that is not a wildcard")
        return self


@changes_content(
    {"POST /memories/forget": "forgetMatching"},
    scope=scopes.DELETE,
    scopes_for=_Forgetting.scopes_needed,
    audience=KEYS_AND_USERS,
    example={"user_id": "ana", "dry_run": True},
)
def forget_matching(access: Access, request: ForgetMatching) -> Forgotten:
    """Delete, redact or erase the memories that match.

    Each call does one batch: repeat it until `has_more` is false. The modes need the same scopes as
    for one memory. `hard_delete` with `user_id` as its only filter also erases that user's
    knowledge items, and needs `knowledge:write` if there are any.
    """
    wanted = request.selection(request.status)
    is_one_user = request.mode == "hard_delete" and wanted == MemoryFilter(user_id=request.user_id)
    command = ForgetMany(
        wanted,
        request.how(),
        request.dry_run,
        request.user_id if is_one_user else None,
        is_one_user and may(access.caller, scopes.KNOWLEDGE_WRITE, request.team_id),
    )
    asked: Json = msgspec.to_builtins(wanted)
    # A hash of `asked` outlives the memories. So it leaves out the values of any filter that could
    # quote their text.
    asked |= dict.fromkeys(
        asked.keys() & {"metadata", "metadata_test", "row_test", "semantic_key"}, True
    )
    # With the key mixed in, the stored hash cannot confirm a guess at who was erased.
    asked |= {"forget": request.mode, "status": request.status, "key": request.idempotency_key}
    writing = request.writing(access, asked)
    return store.run(Forgotten, "forget_many", access.owner, writing, command, patient=True)


class RestoreMemory(_Reasoned, Versioned, OneMemory):
    pass


@changes_content(
    {"POST /memories/{id}/restore": "restoreMemory"},
    scope=scopes.RESTORE,
    scopes_for=lambda request: request.with_reading(scopes.RESTORE),
    audience=KEYS_AND_USERS,
    example={"reason": "Deleted by mistake"},
    tools=[
        Tool(
            "restore_memory",
            "Restore a memory",
            "Bring back a memory that was soft-deleted or superseded.",
            ["memory_id", "reason", "team_id"],
            effect="adds",
            present=changes.briefly,
        )
    ],
)
def restore_memory(access: Access, request: RestoreMemory) -> Memory | Receipt:
    """Bring back a soft-deleted or superseded memory.

    A memory that is both is only undeleted. Any other is a 404. If another has taken its semantic
    key since, it is a 409.
    """
    columns = Columns(status_reason=request.reason)
    change = ChangeMemory(
        request.id, request.labels("restorable"), request.expected_version, "restore", columns
    )
    asked = {"id": request.id, "action": "restore"}
    writing = access.writing(request.idempotency_key, asked, guesses_at=scopes.READ)
    written = store.run(Written, "change_memory", access.owner, writing, change)
    return changes.as_allowed(access, written.memory)
