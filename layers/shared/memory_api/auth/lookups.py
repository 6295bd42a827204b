"""Chain reads for keys that no account is known to hold, which anyone can make up.

They share one budget of queries. When that runs short, the ids wait and are read together. If more
wait than a query holds, those from the networks that have asked in vain the most are turned away.
"""

import time
from collections.abc import Callable
from pathlib import Path

from memory_api.chain.accounts import MOST_AT_ONCE
from memory_api.config.settings import settings
from memory_api.db import redis_store
from memory_api.errors import TooManyLookups
from memory_api.limits.budgets import network_of

POLL_SECONDS = 0.05
# A request with less time left takes no turn, since its timeout would fail the whole batch.
READING_SECONDS = 0.7
MISS_SECONDS = 600
# A waiting request holds a function. After this many misses, a caller must come back instead.
PATIENT_MISSES = 5
# The part of a minute's budget that may be spent at once.
BURST_SHARE = 1 / 6
# One customer of a provider gets this many bits, and so 65,536 of the usual /64s.
SITE_PREFIX = 48

_ask = redis_store.Script(Path(__file__).with_name("take_lookups.lua"))
# One hash tag, for Redis in cluster mode.
_SPENT, _WAITING, _TAKEN = (f"lookups:{{chain}}:{name}" for name in ("spent", "waiting", "taken"))


def take_a_turn(
    account_id: str, client: str, deadline: float, is_read: Callable[[], bool]
) -> list[str]:
    """The ids that the caller must read, or none once another request has read this one."""
    misses = int(redis_store.command("GET", _misses_key(client)) or 0)
    burst, interval = _pace()
    is_first_ask = True
    while True:
        answer = _ask(
            [_SPENT, _WAITING, _TAKEN],
            [account_id, misses, int(is_first_ask), MOST_AT_ONCE, burst, interval],
        )
        if isinstance(answer, list):
            return [each.decode() for each in answer]
        if not answer or misses >= PATIENT_MISSES or time.monotonic() + READING_SECONDS > deadline:
            raise TooManyLookups("unknown_lookups")
        time.sleep(POLL_SECONDS)
        if is_read():
            return []
        is_first_ask = False


def spend(queries: int) -> None:
    """Charge for more queries than a turn's one, or with -1 give that one back."""
    redis_store.command("INCRBY", _SPENT, queries * _pace()[1])


def note_miss(client: str) -> None:
    key = _misses_key(client)
    redis_store.command("INCR", key)
    redis_store.command("EXPIRE", key, MISS_SECONDS, "NX")


def _pace() -> tuple[int, int]:
    """How many queries may go at once, and then the microseconds from one to the next."""
    limit = settings().chain_unknown_lookups_per_minute
    burst = max(int(limit * BURST_SHARE), 1)
    return burst, 60_000_000 // (limit - burst)


def _misses_key(client: str) -> str:
    return f"lookups:misses:{network_of(client, SITE_PREFIX)}"
