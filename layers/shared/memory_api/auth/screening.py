"""Keeps made-up credentials from costing a query each, without ever refusing a real one.

Redis remembers which credentials exist. Those that it does not know are looked up together, by one
request at a time. After a look-up that found a made-up one, the next waits a moment.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from memory_api.config.settings import settings
from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.errors import Unavailable

T = TypeVar("T")

PAUSE_SECONDS = 0.2
PATIENCE_SECONDS = 2.0
REAL_SECONDS = 30 * 86_400
# A credential that has ended never comes back, so this only bounds Redis's memory.
MADE_UP_SECONDS = 10

_ask = redis_store.Script(Path(__file__).with_name("screen.lua"))
_tell = redis_store.Script(Path(__file__).with_name("record_screening.lua"))
# One hash tag, for Redis in cluster mode.
_WAITING, _TURN = "screen:{credentials}:waiting", "screen:{credentials}:turn"


def look_up(digest: bytes, find: Callable[[], T | None]) -> T | None:
    """What `find` gives, which is called only for a credential that may exist."""
    if not settings().meters_agents:
        return find()
    if not _may_exist(digest):
        return None
    if not (found := find()):
        # It has ended since Redis learned of it.
        redis_store.command("SET", _verdict_key(digest), 0, "EX", MADE_UP_SECONDS)
    return found


def _may_exist(digest: bytes) -> bool:
    gives_up_at = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < gives_up_at:
        answer = _ask([_verdict_key(digest), _WAITING, _TURN], [digest, int(PAUSE_SECONDS * 1000)])
        if isinstance(answer, list):
            return digest in _existing(answer)
        if answer is not None:
            return bool(int(answer))
        time.sleep(PAUSE_SECONDS / 8)
    raise Unavailable("The credential could not be checked in time", reason="screening_timed_out")


def _existing(digests: list[bytes]) -> set[bytes]:
    try:
        rows = database().read("SELECT * FROM routines.existing_credentials(%s)", (digests,))
    except Unavailable:
        # The others should learn of the outage for themselves, and at once.
        redis_store.command("DEL", _TURN)
        raise
    real = {digest for (digest,) in rows}
    verdicts = [int(digest in real) for digest in digests]
    _tell([_TURN, *map(_verdict_key, digests)], [REAL_SECONDS, MADE_UP_SECONDS, *verdicts])
    return real


def _verdict_key(digest: bytes) -> str:
    return f"screen:{{credentials}}:{digest.hex()}"
