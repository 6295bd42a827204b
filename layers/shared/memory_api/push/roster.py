"""A gateway's open sockets, listed in Redis as well as in PostgreSQL.

A restored database forgets the newer sockets, and API Gateway has no way to list them.
A server knows its own, and needs no list.
"""

from memory_api.config.settings import settings
from memory_api.db import redis_store

# API Gateway ends every socket before this.
LONGEST_SECONDS = 7500


def add(gateway: str, socket_id: str) -> None:
    if settings().sockets_url:
        redis_store.command("SADD", _key(gateway), socket_id)
        redis_store.command("EXPIRE", _key(gateway), LONGEST_SECONDS)


def remove(gateway: str, socket_id: str) -> None:
    if settings().sockets_url:
        redis_store.command("SREM", _key(gateway), socket_id)


def listed(gateway: str) -> list[str]:
    return [each.decode() for each in redis_store.command("SMEMBERS", _key(gateway))]


def _key(gateway: str) -> str:
    return f"sockets:{gateway}"
