"""Calls the routines behind agents' operations. Each takes an owner and a command, and gives JSON,
in one round trip. It gives null for a 404, and refuses by raising one of the codes below."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import psycopg

from memory_api.config.settings import settings
from memory_api.db.commands import Command, Writing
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
    Unprocessable,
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

_TOO_MUCH_METADATA = "Merged with what is stored, the metadata would be too large"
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
    "shared_knowledge": lambda: Forbidden(
        "a user token can change only its own user's knowledge", code="user_forbidden"
    ),
    "metadata_too_large": lambda: Unprocessable(
        _TOO_MUCH_METADATA,
        [{"loc": ["body", "metadata"], "msg": _TOO_MUCH_METADATA, "type": "too_long"}],
    ),
    "storage_quota": lambda: Forbidden(
        f"this space has used its {settings().owner_storage_quota_mb} MB of storage."
        " Erase memories with hard_delete, delete knowledge, or ask the operator for more."
        " An erased memory keeps a little of its room for 30 days",
        code="quota_exceeded",
    ),
    "too_many_memories": lambda: Forbidden(
        "this space holds its limit of memories", code="quota_exceeded"
    ),
    "sandbox_closed": lambda: Unauthenticated("sandbox_closed"),
}


def look_up(
    reply: type[T], routine: str, owner: str, command: Command, *, what: str = "memory"
) -> T:
    """For a read by key, which is quick and may be repeated. `what` names it in a 404."""
    statement = f"SELECT routines.{routine}(routines.unless_restoring(%s), {_argument(command)})"
    [(answer,)] = database().read(statement, (owner, _json(command)))
    return _decoded(reply, answer, what)


def run(
    reply: type[T],
    routine: str,
    owner: str,
    *commands: Command,
    what: str = "memory",
    patient: bool = False,
) -> T:
    """For the rest. A write's first command is a `Writing`. Only a few of an owner's run at once,
    so that no one owner can hold every connection. `patient` is for a small request that can mean
    much work."""
    arguments = ", ".join(map(_argument, commands))
    statement = f"SELECT routines.{routine}(routines.take_a_turn(%s, %s), {arguments})"
    texts = list(map(_json, commands))
    is_heavy = patient or len(texts[-1]) > LARGE_REQUEST
    params = (owner, settings().owner_concurrent_queries, *texts)
    [(answer,)] = in_turn(
        owner,
        lambda connection: connection.fetch(statement, params),
        PATIENT_SECONDS if is_heavy else REQUEST_SECONDS,
        is_long_write=is_heavy and isinstance(commands[0], Writing),
    )
    return _decoded(reply, answer, what)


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
                            raise _REFUSALS[code]() from None
                    except psycopg.errors.LockNotAvailable:
                        line, patience = writes, WRITE_QUEUE_SECONDS
            except NoRoom as full:
                refusal, patience = full, FULL_SECONDS
            if time.monotonic() > started + patience:
                raise refusal
            if not line.wait_to_try_again(started + patience):
                raise too_many


def quota() -> int:
    """The bytes that one owner may store."""
    return settings().owner_storage_quota_mb * 2**20


def _argument(command: Command) -> str:
    return f"jsonb_populate_record(NULL::{command.sql_type()}, %s)"


def _json(command: Command) -> str:
    return msgspec.json.encode(command).decode()


def _decoded(reply: type[T], text: str | None, what: str) -> T:
    if text is None:
        raise NotFound(f"{what} not found")
    return msgspec.json.decode(text, type=reply)
