"""Where a request waits when the database is too busy for it: in Redis, with no connection.

Only the first few in an owner's line ask the database again. So however many of one owner's
requests wait, they leave the connections to others.
"""

import os
import random
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.errors import RedisDown

POLL_SECONDS = 0.01
# Between the tries of a request at the front, each of which opens a connection.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.02, 0.25
# Longer than any request waits and then works.
PLACE_MILLISECONDS = 12_000

_keep_place = redis_store.Script(Path(__file__).with_name("line.lua"))


class Line:
    """One request's place. A request that never waits never reaches Redis."""

    def __init__(self, purpose: str, owner: str, front: int) -> None:
        self._key = f"line:{purpose}:{owner}"
        self._front = front
        self._ticket: str | None = None
        self._pause = FIRST_PAUSE_SECONDS
        # Whether it has ever stood behind the front.
        self.was_long = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._ticket:
            # The request's work may be done, and must not be reported as failed.
            with suppress(RedisDown):
                redis_store.command("ZREM", self._key, self._ticket)

    def reach_the_front(self, until: float) -> bool:
        """False if the time is up first."""
        self._ticket = self._ticket or os.urandom(12).hex()
        has_waited = False
        while _keep_place([self._key], [self._ticket, PLACE_MILLISECONDS]) >= self._front:
            if not has_waited:
                database().close_one()
                has_waited = self.was_long = True
            if time.monotonic() > until:
                return False
            time.sleep(POLL_SECONDS)
        return True

    def wait_to_try_again(self, until: float) -> bool:
        """After a refusal. False if the time is up while others still stand in front."""
        database().close_one()
        time.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        return self.reach_the_front(until)
