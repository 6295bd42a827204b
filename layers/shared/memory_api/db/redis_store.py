"""Redis, where every failure is a refusal."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import hiredis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import ConnectionPool
from redis.exceptions import NoScriptError, RedisClusterException
from redis.retry import Retry

from memory_api.config import secrets
from memory_api.config.settings import settings
from memory_api.errors import RedisDown
from memory_api.process import once_per_process

Word = str | bytes | int | float

TIMEOUT_SECONDS = 0.7

# A cluster client reports a refused password as a cluster that it cannot reach.
_MAY_BE_THE_PASSWORD = (exceptions.AuthenticationError, RedisClusterException)
# A connection can die, and after a fail-over it leads to a replica.
_WORTH_A_NEW_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    RedisClusterException,
)


class Client(NamedTuple):
    send: Callable[[Sequence[Word]], Any]
    close: Callable[[], object]


class _Store:
    """A connection for each busy thread. The library's pool adds a third to a call's time."""

    def __init__(self) -> None:
        self._idle: list[Client] = []

    def execute(self, words: Sequence[Word]) -> Any:
        try:
            return self._run(self._take(), words)
        except _WORTH_A_NEW_CONNECTION:
            return self._run(_connect(), words)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take(self) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            return _connect()

    def _run(self, client: Client, words: Sequence[Word]) -> Any:
        try:
            reply = client.send(words)
        except NoScriptError:
            self._idle.append(client)
            raise
        except BaseException:
            client.close()
            raise
        self._idle.append(client)
        return reply


def _connect() -> Client:
    for url in secrets.redis_urls():
        try:
            return _open(url)
        except _MAY_BE_THE_PASSWORD as error:
            refusal = error
    raise refusal


def _open(url: str) -> Client:
    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        # The library's own retries would repeat the handshake too, and stretch an outage's reply.
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "driver_info": None,
    }
    if settings().redis_cluster_mode:
        # The library's clients are slow to load, and only a cluster needs one.
        from redis.cluster import RedisCluster

        cluster: Any = RedisCluster.from_url(url, **options)
        return Client(lambda words: cluster.execute_command(*words), cluster.close)
    connection: Any = ConnectionPool.from_url(url, **options).make_connection()
    connection.connect()

    def send(words: Sequence[Word]) -> Any:
        connection.send_packed_command([hiredis.pack_command(tuple(words))])  # type: ignore[arg-type]
        return connection.read_response()

    return Client(send, connection.disconnect)


_store = once_per_process(_Store)


def command(*words: Word) -> Any:
    """Run a command that is safe to repeat."""
    try:
        return _store().execute(words)
    except NoScriptError:
        raise
    except (exceptions.RedisError, RedisClusterException) as error:
        raise RedisDown(f"redis_{type(error).__name__}") from None


class Script:
    """A Lua file, sent whole only to a server that does not know it yet."""

    def __init__(self, path: Path) -> None:
        self._source = path.read_bytes()

    def __call__(self, keys: Sequence[str], args: Sequence[Word]) -> Any:
        try:
            return command("EVALSHA", _sha1(self._source), len(keys), *keys, *args)
        except NoScriptError:
            return command("EVAL", self._source, len(keys), *keys, *args)


@cache
def _sha1(source: bytes) -> str:
    return hashlib.sha1(source, usedforsecurity=False).hexdigest()
