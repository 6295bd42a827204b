"""Whether PostgreSQL, Redis and the feed can do their jobs right now."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.errors import DatabaseDown, RedisDown


def check_stores() -> dict[str, bool]:
    # Side by side, so that two outages take no longer to report than one.
    with ThreadPoolExecutor(1) as thread:
        redis_works = thread.submit(_redis_works)
        postgres, feed = _postgres_and_feed_work()
        return {"postgres": postgres, "redis": redis_works.result(), "feed": feed}


def _postgres_and_feed_work() -> tuple[bool, bool]:
    try:
        return True, database().read("SELECT routines.check_relayer()") == [(None,)]
    except (DatabaseDown, psycopg.Error):
        return False, False


def _redis_works() -> bool:
    try:
        # A write, because a full or read-only server still answers PING.
        return bool(redis_store.command("SET", "health", 1, "EX", 10))
    except RedisDown:
        return False
