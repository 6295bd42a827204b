"""Publishes the outbox for owners whom no one is reading."""

import logging
import time
from collections import deque
from typing import NamedTuple

import psycopg

from memory_api import telemetry
from memory_api.db.connection import Database

# An owner is given up after this many calls in a row that a lock has kept from doing anything.
MOST_IDLE_CALLS = 5

_TRUNCATED = "SELECT EXISTS (SELECT FROM memory_api.incidents WHERE kind = 'truncated')"
_OWNERS = (
    "SELECT ARRAY(SELECT owner FROM memory_api.outbox GROUP BY owner ORDER BY min(written_at))"
)
_PUBLISH = "SELECT ARRAY[cleared, progress] FROM routines.publish_outbox(%s)"


class Outcome(NamedTuple):
    cleared: int
    failures: int
    out_of_time: bool


class _Turn(NamedTuple):
    owner: str
    progress: int | None = None
    idle_calls: int = 0


def publish_all(database: Database, deadline: float) -> Outcome:
    """Owners take turns, the longest waiting first. What is written meanwhile may be left."""
    # Until its rows are in the outbox, a truncation has no owners. Any call works on it first.
    while database.call(_TRUNCATED):
        if time.monotonic() >= deadline:
            return Outcome(0, 0, True)
        database.call(_PUBLISH, "")

    turns = deque(map(_Turn, database.call(_OWNERS)))
    cleared = failures = 0
    while turns and time.monotonic() < deadline:
        turn = turns.popleft()
        try:
            entries, progress = database.call(_PUBLISH, turn.owner)
        except psycopg.Error as error:
            failures += 1
            telemetry.log("publishing failed", {"error": telemetry.describe(error)})
            continue
        cleared += entries
        idle_calls = turn.idle_calls + 1 if progress == turn.progress else 0
        if idle_calls == MOST_IDLE_CALLS:
            failures += 1
            telemetry.log("publishing put off", {"reason": "locked"}, logging.WARNING)
        elif progress is not None:
            turns.append(_Turn(turn.owner, progress, idle_calls))
    return Outcome(cleared, failures, bool(turns))
