"""Calls the routines behind agents' operations. Each takes an owner and a JSON request, and gives
JSON, in one round trip. A routine refuses a request by raising one of the codes below."""

import hashlib
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import psycopg

from memory_api.config.settings import settings
from memory_api.db.connection import FULL_SECONDS, REQUEST_SECONDS, Connection, NoRoom, database
from memory_api.db.lines import Line
from memory_api.errors import (
    ApiError,
    Conflict,
    Forbidden,
    InsufficientScope,
    NotFound,
    OverBudget,
    Unauthenticated,
)

T = TypeVar("T")
Json = dict[str, Any]

# A large text has many terms to index. Other requests must report an outage quickly.
LARGE_REQUEST = 50_000
PATIENT_SECONDS = 8
# How long a request waits for one of its owner's others to end. Quick ones are never refused.
QUEUE_SECONDS = 1.0
# How long a write waits for its owner's earlier ones, which is two batches of an import.
WRITE_QUEUE_SECONDS = 1.5

# A retry may come from another process of the same agent, with another credential.
_MAY_DIFFER_IN_A_RETRY = dict.fromkeys(("agent_id", "agent_instance_id"))
_REFUSALS: dict[str, Callable[[], ApiError]] = {
    "idempotency_key_reused": lambda: Conflict(
        "this idempotency key was used for another request, or for a memory now erased",
        code="idempotency_key_reused",
    ),
    "semantic_key_taken": lambda: Conflict(
        "another memory has this one's semantic_key in that bucket and scope. Forget it first",
        code="semantic_key_taken",
    ),
    "version_conflict": lambda: Conflict(
        "it has changed since that version. Read it again, and then decide", code="version_conflict"
    ),
    "superseded": lambda: Conflict(
        "that memory is superseded. Use the one that its superseded_by names, or restore it",
        code="superseded",
    ),
    "nothing_to_supersede": lambda: NotFound("the memory to supersede was not found"),
    "another_users_memory": lambda: Conflict(
        "a memory can only supersede one with the same user_id", code="another_users_memory"
    ),
    "knowledge_scope_required": lambda: InsufficientScope("knowledge:write"),
    "storage_quota": lambda: Forbidden(
        f"this space has used its {settings().owner_storage_quota_mb} MB of storage."
        " Erase memories with hard_delete, delete knowledge, or ask the operator for more",
        code="quota_exceeded",
    ),
    "too_many_memories": lambda: Forbidden(
        "this space holds its limit of memories", code="quota_exceeded"
    ),
    "sandbox_closed": lambda: Unauthenticated("sandbox_closed"),
}


class Refused(Exception):
    """A routine's refusal that only its own operation can put into words."""


def look_up(reply: type[T], routine: str, owner: str, request: Json) -> T | None:
    """For a read by key, which is quick and may be repeated."""
    statement = f"SELECT routines.{routine}(routines.unless_restoring(%s), %s)"
    [(text,)] = database().read(statement, (owner, _json(request)))
    return _decoded(reply, text)


def run(
    reply: type[T],
    routine: str,
    owner: str,
    request: Json,
    *,
    patient: bool = False,
    writes: bool = False,
) -> T | None:
    """For the rest. Only a few of an owner's run at once, so that no one owner can hold every
    connection. `patient` is for a small request that can mean much work."""
    statement = f"SELECT routines.{routine}(routines.take_a_turn(%s, %s), %s)"
    text = _json(request)
    is_heavy = patient or len(text) > LARGE_REQUEST
    params = (owner, settings().owner_concurrent_queries, text)
    [(answer,)] = in_turn(
        owner,
        lambda connection: connection.fetch(statement, params),
        PATIENT_SECONDS if is_heavy else REQUEST_SECONDS,
        is_long_write=is_heavy and writes,
    )
    return _decoded(reply, answer)


def in_turn(
    owner: str, work: Callable[[Connection], T], seconds: float, *, is_long_write: bool
) -> T:
    """Tries `work` until the owner's other requests, and the connections in use, let it through."""
    share, started = settings().owner_concurrent_queries, time.monotonic()
    too_many = OverBudget("owner_concurrency", share, window_seconds=1, retry_after=1)
    with Line("queries", owner, share) as queries, Line("writes", owner, 1) as writes:
        # Otherwise an import's batches could keep a waiting write out for ever.
        if is_long_write and not writes.reach_the_front(started + WRITE_QUEUE_SECONDS):
            raise too_many
        while True:
            refusal: ApiError = too_many
            line, patience = queries, QUEUE_SECONDS
            try:
                with database().for_a_request(seconds, waits_for_room=False) as connection:
                    try:
                        return work(connection)
                    except psycopg.errors.RaiseException as raised:
                        code = str(raised.diag.message_primary)
                        if code != "owner_busy":
                            raise (
                                _REFUSALS[code]() if code in _REFUSALS else Refused(code)
                            ) from None
                    except psycopg.errors.LockNotAvailable:
                        line, patience = writes, WRITE_QUEUE_SECONDS
            except NoRoom as full:
                refusal, patience = full, FULL_SECONDS
            if time.monotonic() > started + patience:
                raise refusal
            if not line.wait_to_try_again(started + patience):
                raise too_many


def write(
    reply: type[T],
    routine: str,
    owner: str,
    request: Json,
    idempotency_key: str | None,
    asked: Mapping[str, object],
    *,
    patient: bool = False,
) -> T | None:
    """Like `run`, within the owner's quota. `asked` is what a retry must have in common with it."""
    request = {"quota": quota()} | request
    if idempotency_key:
        if "cannot_read" in request:
            # Or a replay of someone else's request would confirm a guess at what it held.
            asked = {**asked, "cannot_read": request["cannot_read"]}
        request["key_hash"] = _hash(idempotency_key)
        request["request_hash"] = _hash({**asked, **_MAY_DIFFER_IN_A_RETRY})
    return run(reply, routine, owner, request, patient=patient, writes=True)


def quota() -> int:
    """The bytes that one owner may store."""
    return settings().owner_storage_quota_mb * 2**20


def _json(request: Json) -> str:
    return msgspec.json.encode(request).decode()


def _decoded(reply: type[T], text: str | None) -> T | None:
    return None if text is None else msgspec.json.decode(text, type=reply)


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
