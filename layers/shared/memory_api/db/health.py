"""Whether PostgreSQL and Redis can do their jobs right now."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.errors import RedisDown


def check_stores() -> dict[str, bool]:
    # Side by side, so that two outages take no longer to report than one.
    with ThreadPoolExecutor(1) as thread:
        redis_works = thread.submit(_redis_works)
        return {"postgres": _postgres_works(), "redis": redis_works.result()}


def _postgres_works() -> bool:
    try:
        return bool(database().read("SELECT generation FROM memory_api.state"))
    except psycopg.Error:
        return False


def _redis_works() -> bool:
    try:
        # A write, because a full or read-only server still answers PING.
        return bool(redis_store.command("SET", "health", 1, "EX", 10))
    except RedisDown:
        return False
