"""Reads of the feed's tables. PostgreSQL renders the rows; Python only joins the pieces."""

import time
from datetime import datetime
from typing import Any, NamedTuple

from memory_api.db.connection import database
from memory_api.errors import Unavailable

# What `publish_backlog` takes at a time, and how long a read goes on calling it.
BACKLOG_BATCH = 5000
BACKLOG_SECONDS = 1.5

_MEMORIES = b"SELECT * FROM memory_api.memories_page(%s, %s, %s, %s, %s, %s, %s)"
_NAMESPACES = b"SELECT * FROM memory_api.namespaces_page(%s, %s, %s, %s, %s, %s)"
_TOTALS = b"SELECT * FROM memory_api.namespace_totals(%s, %s)"


class Page(NamedTuple):
    generation: int
    read_at: datetime
    # Tombstones from before this may be purged.
    horizon: datetime
    last_stamp: datetime
    purged_through: datetime
    has_more: bool
    last_time: str | None
    last_name: str | None
    items: str | None
    deleted: str | None


class Position(NamedTuple):
    stamp: datetime
    name: str | None
    boundary: datetime | None


def memories(
    owner: str,
    after: Position,
    limit: int,
    namespace: str | None,
    complete_through: datetime | None,
) -> Page:
    return Page(*_read(_MEMORIES, owner, *after, limit, namespace, complete_through))


def namespaces(owner: str, after: Position, limit: int, synced_through: datetime | None) -> Page:
    return Page(*_read(_NAMESPACES, owner, *after, limit, synced_through))


def namespace_totals(owner: str, namespace: str) -> tuple[int, int]:
    """A namespace's memories and bytes."""
    count, size = _read(_TOTALS, owner, namespace)
    return count, int(size)


def _read(query: bytes, owner: str, *params: object) -> list[Any]:
    [(copying, backlogged, *values)] = database().read(query, (owner, *params))
    if backlogged and not copying:
        _publish_backlog(owner)
        [(copying, _, *values)] = database().read(query, (owner, *params))
    if copying:
        raise Unavailable("Existing memories are still being copied", reason="attach_unfinished")
    return values


def _publish_backlog(owner: str) -> None:
    """A walk that began with part of a commit unpublished would end early, as if it were whole."""
    ends_at = time.monotonic() + BACKLOG_SECONDS
    while time.monotonic() < ends_at:
        with database().connection() as connection:
            [(cleared,)] = connection.execute("SELECT memory_api.publish_backlog(%s)", (owner,))
        if cleared < BACKLOG_BATCH:
            return
    raise Unavailable("A large change is still being published", reason="backlog_unfinished")
