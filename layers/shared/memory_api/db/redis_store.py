"""Redis, where every failure is a refusal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from memory_api import secrets
from memory_api.errors import RedisDown
from memory_api.process import kept

TIMEOUT_SECONDS = 0.7


@kept
def _client() -> redis.Redis:
    return redis.Redis.from_url(
        secrets.redis_url(),
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        # The library's own retries would repeat the handshake too, and stretch an outage's reply.
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        driver_info=None,
    )


def command(*words: str | bytes | int | float) -> Any:
    """Run a command that is safe to repeat. It gets two tries, as a kept connection can die."""
    try:
        try:
            return _client().execute_command(*words)  # type: ignore[no-untyped-call]
        except (redis.ConnectionError, redis.TimeoutError):
            return _client().execute_command(*words)  # type: ignore[no-untyped-call]
    except redis.RedisError as error:
        raise RedisDown(f"redis_{type(error).__name__}") from None


class Script:
    """A Lua file. EVAL sends it each time, so that a restarted server needs no second trip."""

    def __init__(self, path: Path) -> None:
        self._source = path.read_bytes()

    def __call__(self, keys: Sequence[str], args: Sequence[str | bytes | int | float]) -> Any:
        return command("EVAL", self._source, len(keys), *keys, *args)
