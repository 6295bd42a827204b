"""Reads of the feed's tables. PostgreSQL renders the rows; Python only joins the pieces."""

import time
from datetime import datetime
from typing import Any, NamedTuple

from memory_api.config.settings import settings
from memory_api.db.connection import FULL_SECONDS, NoRoom, database
from memory_api.db.lines import Line
from memory_api.errors import Unavailable
from memory_api.feed import obstacles

# How long one request goes on publishing a backlog.
BACKLOG_SECONDS = 1.0

_MEMORIES = "SELECT * FROM routines.memories_page(%s, %s, %s, %s, %s, %s, %s, %s)"
_NAMESPACES = "SELECT * FROM routines.namespaces_page(%s, %s, %s, %s, %s, %s, %s)"
_TOTALS = "SELECT * FROM routines.namespace_totals(%s, %s)"


class Page(NamedTuple):
    # The page is empty because committed changes are still being published.
    behind: bool
    generation: int
    era: int
    read_at: datetime
    # Tombstones from before this may be purged.
    horizon: datetime
    last_stamp: datetime
    # None if the cursor is from an era that this database does not know.
    end_of_cursors_era: datetime | None
    # The newest row of this listing that has been purged.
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
    era: int | None,
) -> Page:
    return Page(*_read(_MEMORIES, owner, *after, limit, namespace, complete_through, era))


def namespaces(
    owner: str, after: Position, limit: int, synced_through: datetime | None, era: int | None
) -> Page:
    return Page(*_read(_NAMESPACES, owner, *after, limit, synced_through, era))


def era_at(walk_began_at: datetime) -> int:
    [(era,)] = database().read("SELECT routines.era_at(%s)", (walk_began_at,))
    return int(era)


def namespace_totals(owner: str, namespace: str) -> tuple[int, int]:
    """A namespace's memories and bytes."""
    behind, count, size = _read(_TOTALS, owner, namespace)
    if behind:
        raise obstacles.refusal(obstacles.BACKLOG)
    return count, int(size)


def current(query: str, owner: str, *params: object) -> list[Any]:
    """For a reply that cannot say that more is coming, and so must wait for the whole backlog."""
    behind, *values = _read(query, owner, *params)
    if behind:
        raise Unavailable("A large write is still being published", reason=obstacles.BACKLOG)
    return values


def _read(query: str, owner: str, *params: object) -> tuple[Any, ...]:
    """Whether a backlog remains, then the values. Each call publishes some more of the backlog, or
    finds that another is doing so, and then waits."""
    started = time.monotonic()
    progress_seen: list[int] = []
    values: list[Any] = []
    with Line("feed", owner, settings().owner_concurrent_queries) as line:
        while True:
            try:
                [(obstacle, progress, *values)] = database().read(
                    query, (owner, *params), waits_for_room=False
                )
            except NoRoom:
                until = started + FULL_SECONDS
                if time.monotonic() < until and line.wait_to_try_again(until):
                    continue
                if progress_seen:
                    return True, *values
                # Its time went on the owner's other requests, so the database is not at fault.
                if line.was_long:
                    raise obstacles.refusal(obstacles.BACKLOG) from None
                raise
            if obstacle is None:
                return False, *values
            if obstacle != obstacles.BACKLOG:
                raise obstacles.refusal(obstacle)
            progress_seen.append(progress)
            until = started + BACKLOG_SECONDS
            if len(progress_seen) > 1 and time.monotonic() > until:
                break
            was_kept_out = progress >= 0
            if was_kept_out and not line.wait_to_try_again(until):
                return True, *values
    if len(set(progress_seen)) == 1:
        raise obstacles.refusal(obstacles.BACKLOG)
    return True, *values
