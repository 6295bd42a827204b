"""Redis, where every failure is a refusal."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from memory_api import secrets
from memory_api.errors import RedisDown
from memory_api.process import kept
from memory_api.settings import settings

Word = str | bytes | int | float

TIMEOUT_SECONDS = 0.7

# A cluster client reports a refused password as a cluster that it cannot reach.
_MAY_BE_THE_PASSWORD = (redis.AuthenticationError, RedisClusterException)


class _Store:
    def __init__(self) -> None:
        self._client: redis.Redis | redis.RedisCluster | None = None

    def execute(self, words: Sequence[Word]) -> Any:
        if self._client is not None:
            with suppress(*_MAY_BE_THE_PASSWORD):
                return _tried_twice(self._client, words)
        for url in secrets.redis_urls():
            try:
                self._client = _open(url)
                return _tried_twice(self._client, words)
            except _MAY_BE_THE_PASSWORD as error:
                refusal = error
        raise refusal

    def close(self) -> None:
        if self._client is not None:
            self._client.close()


def _tried_twice(client: redis.Redis | redis.RedisCluster, words: Sequence[Word]) -> Any:
    try:
        return client.execute_command(*words)  # type: ignore[no-untyped-call]
    except (redis.ConnectionError, redis.TimeoutError):
        # A kept connection can die.
        pass
    except redis.ReadOnlyError:
        # After a fail-over it leads to a replica. Only a new one finds the primary.
        if isinstance(client, redis.RedisCluster):
            raise
        client.connection_pool.disconnect(inuse_connections=False)
    return client.execute_command(*words)  # type: ignore[no-untyped-call]


def _open(url: str) -> redis.Redis | redis.RedisCluster:
    return (redis.RedisCluster if settings().redis_cluster_mode else redis.Redis).from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        # The library's own retries would repeat the handshake too, and stretch an outage's reply.
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        driver_info=None,
    )


_store = kept(_Store)


def command(*words: Word) -> Any:
    """Run a command that is safe to repeat."""
    try:
        return _store().execute(words)
    except (redis.RedisError, RedisClusterException) as error:
        raise RedisDown(f"redis_{type(error).__name__}") from None


class Script:
    """A Lua file. EVAL sends it each time, so that a restarted server needs no second trip."""

    def __init__(self, path: Path) -> None:
        self._source = path.read_bytes()

    def __call__(self, keys: Sequence[str], args: Sequence[Word]) -> Any:
        return command("EVAL", self._source, len(keys), *keys, *args)
