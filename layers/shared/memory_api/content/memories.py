"""Writing a memory, and reading or changing one by its id."""

import hashlib
from uuid import UUID

import msgspec

from memory_api.auth import sandboxes, scopes
from memory_api.auth.caller import Caller, Surface
from memory_api.auth.spaces import authorize
from memory_api.content import filters, ranking, store, terms
from memory_api.content.fields import MOST_METADATA_BYTES
from memory_api.content.requests import (
    ExplainMemory,
    ForgetMemory,
    GetMemory,
    Remember,
    RestoreMemory,
    UpdateMemory,
    unprocessable,
)
from memory_api.content.store import Json
from memory_api.errors import BadRequest, Conflict, Forbidden, NotFound, TooLarge, Unauthenticated

REDACTED = "[redacted]"

_NOT_COLUMNS = {"team_id", "memory_id", "dedupe", "idempotency_key", "status", "merge_metadata"}
# A retry may come from another process of the same agent.
_MAY_DIFFER_IN_A_RETRY = ("agent_id", "agent_instance_id")
# Everything that could quote the text.
_CLEARED_BY_REDACTION: Json = {"metadata": {}} | dict.fromkeys(
    ("provenance", "semantic_key", "status_reason")
)
_RECEIPT = ("id", "memory_id", "status", "version")
_FORGET_SCOPES = {
    "soft_delete": scopes.DELETE,
    "redact": scopes.REDACT,
    "hard_delete": scopes.HARD_DELETE,
}


def remember(caller: Caller, request: Remember) -> Json:
    """The memory, with an `outcome`: created, updated, unchanged or replayed."""
    owner = authorize(caller, scopes.WRITE, request.team_id)
    in_sandbox = caller.surfaces == Surface.SANDBOX
    if in_sandbox and len(request.content.encode()) > sandboxes.MOST_CONTENT_BYTES:
        raise TooLarge(
            f"a temporary agent's memory holds {sandboxes.MOST_CONTENT_BYTES} bytes at most"
        )
    columns = _columns(request)
    write = {
        "columns": columns,
        "indexed": terms.document(request.content)._asdict(),
        "dedupe": request.dedupe,
        "in_sandbox": in_sandbox,
    }
    if caller.most_memories is not None:
        write["most_memories"] = caller.most_memories
    if request.idempotency_key:
        write["key_hash"] = _hash(request.idempotency_key)
        write["request_hash"] = _hash(columns | dict.fromkeys(_MAY_DIFFER_IN_A_RETRY))

    written = _write("remember", caller, owner, write)
    match written["outcome"]:
        case "full":
            message = f"this space holds its limit of {caller.most_memories} memories"
            raise Forbidden(message, code="quota_exceeded")
        case "key_reused":
            message = (
                "this idempotency key was used for another request, or for a memory now erased"
            )
            raise Conflict(message, code="idempotency_key_reused")
        case "sandbox_closed":
            raise Unauthenticated("sandbox_closed")
    sandboxes.keep_alive(caller)
    memory = _as_allowed(caller, written["memory"])
    return memory | {"path": memory.get("path", request.path), "outcome": written["outcome"]}


def get_memory(caller: Caller, request: GetMemory) -> Json:
    owner = authorize(caller, scopes.READ, request.team_id)
    wanted = {"id": _parsed(request.memory_id), "filter": filters.by_labels(request, deleted=False)}
    memory: Json | None = store.look_up("get_memory", owner, wanted)
    if memory is None:
        raise NotFound("memory not found")
    return memory


def explain_memory(caller: Caller, request: ExplainMemory) -> Json:
    reply: Json = {"memory": (memory := get_memory(caller, request))}
    if request.query:
        [matched] = ranking.matched(ranking.words_of(request.query), [memory["content"]])
        reply["explanation"] = {"matched_words": matched}
    if request.include_embedding:
        reply["embedding"] = None
    return reply


def update_memory(caller: Caller, request: UpdateMemory) -> Json:
    columns = _columns(request)
    if request.expires_at == "never":
        columns["expires_at"] = None
    if request.content is None:
        # Attribution says who wrote the text.
        for name in ("source", *_MAY_DIFFER_IN_A_RETRY):
            columns.pop(name, None)
    action = {"deleted": "delete", "active": "restore", None: "edit"}[request.status]
    if request.status:
        scope = scopes.DELETE if action == "delete" else scopes.RESTORE
        owner = authorize(caller, scope, request.team_id)
    if columns or not request.status:
        owner = authorize(caller, scopes.UPDATE, request.team_id)
    # A deleted memory cannot be edited, except by the request that restores it.
    wanted = {"deleted": None if action == "restore" else False}
    change: Json = {"action": action, "filter": wanted, "columns": columns}
    if request.content:
        change["indexed"] = terms.document(request.content)._asdict()
    if request.metadata is not None and request.merge_metadata:
        change["merged_metadata"] = columns.pop("metadata")
        # PostgreSQL counts a space after each comma and colon.
        change["most_metadata_bytes"] = MOST_METADATA_BYTES * 3 // 2
    return _change(caller, owner, request.memory_id, change)


def forget_memory(caller: Caller, request: ForgetMemory) -> Json:
    """Only a soft delete keeps its reason: the others' could quote the text."""
    owner = authorize(caller, _FORGET_SCOPES[request.mode], request.team_id)
    change: Json = {"filter": filters.by_labels(request, deleted=None)}
    if request.mode == "soft_delete":
        change["filter"]["deleted"] = False
        change |= {"action": "delete", "columns": {"status_reason": request.reason}}
    elif request.mode == "redact":
        change["action"] = "redact"
        content = request.replacement_content or REDACTED
        change["columns"] = _CLEARED_BY_REDACTION | {"content": content}
        change["indexed"] = terms.document(request.replacement_content or "")._asdict()
    else:
        change["action"] = "erase"
    return _receipt(_change(caller, owner, request.memory_id, change)) | {"mode": request.mode}


def restore_memory(caller: Caller, request: RestoreMemory) -> Json:
    owner = authorize(caller, scopes.RESTORE, request.team_id)
    change = {
        "action": "restore",
        "filter": filters.by_labels(request, deleted=True),
        "columns": {"status_reason": request.reason},
    }
    return _change(caller, owner, request.memory_id, change)


def _change(caller: Caller, owner: str, memory_id: str, change: Json) -> Json:
    changed = _write("change_memory", caller, owner, change | {"id": _parsed(memory_id)})
    match changed["outcome"]:
        case "missing":
            raise NotFound("memory not found")
        case "metadata_too_large":
            message = f"Merged metadata must be at most {MOST_METADATA_BYTES} bytes"
            raise unprocessable({"loc": ["body", "metadata"], "msg": message, "type": "too_long"})
    return _as_allowed(caller, changed["memory"])


def _write(routine: str, caller: Caller, owner: str, request: Json) -> Json:
    if scopes.READ not in caller.scopes:
        request = request | {"cannot_read": True}
    written: Json = store.run(routine, owner, request)
    return written


def _columns(request: Remember | UpdateMemory) -> Json:
    columns = {
        name: value for name, value in request if value is not None and name not in _NOT_COLUMNS
    }
    if request.memory_type == "auto":
        del columns["memory_type"]
    return columns


def _parsed(memory_id: str) -> str:
    try:
        return str(UUID(memory_id.strip()))
    except ValueError:
        raise BadRequest("invalid_memory_id", code="invalid_memory_id") from None


def _as_allowed(caller: Caller, memory: Json) -> Json:
    """The right to change a memory is not the right to read it."""
    return memory if scopes.READ in caller.scopes else _receipt(memory)


def _receipt(memory: Json) -> Json:
    return {name: memory[name] for name in _RECEIPT if name in memory}


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
