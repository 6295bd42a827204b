"""Publishes the outbox for owners whom no one is reading."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple

import psycopg

from memory_api import telemetry
from memory_api.db.connection import Database

# Each works on one owner at a time. More would leave a small server no core for its readers.
CONNECTIONS = 2
# An owner is given up after this many calls in a row that a lock has kept from doing anything.
MOST_IDLE_CALLS = 20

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
    """The owners who have waited longest come first. What is written meanwhile may be left."""
    return publish(database, database.call(_OWNERS), deadline)


def publish(database: Database, owners: Sequence[str], deadline: float) -> Outcome:
    """The owners take turns."""
    turns = deque(map(_Turn, owners))
    with ThreadPoolExecutor(CONNECTIONS - 1) as threads:
        others = [
            threads.submit(copy_context().run, _take_turns, database, turns, deadline)
            for _ in range(min(CONNECTIONS, len(owners)) - 1)
        ]
        done = [_take_turns(database, turns, deadline), *(other.result() for other in others)]
    cleared, failures = map(sum, zip(*done, strict=True))
    return Outcome(cleared, failures, bool(turns))


def _take_turns(database: Database, turns: deque[_Turn], deadline: float) -> tuple[int, int]:
    cleared = failures = 0
    while time.monotonic() < deadline:
        try:
            turn = turns.popleft()
        except IndexError:
            break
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
    return cleared, failures
