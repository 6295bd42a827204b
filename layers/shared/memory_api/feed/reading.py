"""Reads of the feed's tables. PostgreSQL renders the rows; Python only joins the pieces."""

import time
from datetime import datetime
from typing import Any, NamedTuple

from memory_api.db.connection import database
from memory_api.errors import Unavailable
from memory_api.feed import obstacles

# How long one request goes on publishing a backlog.
BACKLOG_SECONDS = 1.0

_MEMORIES = "SELECT * FROM routines.memories_page(%s, %s, %s, %s, %s, %s, %s)"
_NAMESPACES = "SELECT * FROM routines.namespaces_page(%s, %s, %s, %s, %s, %s)"
_TOTALS = "SELECT * FROM routines.namespace_totals(%s, %s)"


class Page(NamedTuple):
    # The page is empty because committed changes are still being published.
    behind: bool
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
    behind, count, size = _read(_TOTALS, owner, namespace)
    if behind:
        raise _refusal(obstacles.BACKLOG)
    return count, int(size)


def current(query: str, *params: object) -> list[Any]:
    """For a reply that cannot say that more is coming, and so must wait for the whole backlog."""
    behind, *values = _read(query, *params)
    if behind:
        raise Unavailable("A large write is still being published", reason=obstacles.BACKLOG)
    return values


def _read(query: str, *params: object) -> tuple[Any, ...]:
    """Whether a backlog remains, then the values. Each call publishes some more of the backlog."""
    ends_at = time.monotonic() + BACKLOG_SECONDS
    progress_seen = []
    while True:
        [(obstacle, progress, *values)] = database().read(query, params)
        if obstacle is None:
            return False, *values
        if obstacle != obstacles.BACKLOG:
            raise _refusal(obstacle)
        progress_seen.append(progress)
        if len(progress_seen) > 1 and time.monotonic() > ends_at:
            break
    if len(set(progress_seen)) == 1:
        raise _refusal(obstacles.BACKLOG)
    return True, *values


def _refusal(obstacle: str) -> Unavailable:
    return Unavailable(obstacles.explain(obstacle), reason=obstacle)
