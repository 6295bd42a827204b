"""Sui's GraphQL service. Anything short of a whole, fresh answer is `ChainUnavailable`."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import urllib3

from memory_api.chain.deployment import Deployment, deployment
from memory_api.config import secrets
from memory_api.errors import ChainUnavailable
from memory_api.process import once_per_process

# An index that has stalled still shows revoked keys. Sui's own health check allows the same.
OLDEST_CHECKPOINT_SECONDS = 300
MOST_REPLY_BYTES = 4 * 1024 * 1024
MOST_CONNECTIONS = 32
# The share of a query's time that a kept connection gets before a new one is tried beside it.
KEPT_CONNECTION_SHARE = 0.3


class Shape(msgspec.Struct, frozen=True, rename="camel"):
    """Part of a GraphQL reply. No field has a default: a missing one must not mean "not found"."""


class Checkpoint(Shape, frozen=True):
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]


T = TypeVar("T", bound=Shape)


class _Reply(msgspec.Struct, Generic[T]):
    data: T | None = None
    errors: list[Any] | None = None


class Chain:
    def __init__(self, where: Deployment) -> None:
        self.deployment = where
        self._http = urllib3.PoolManager(maxsize=MOST_CONNECTIONS)
        # Socket timeouts restart with every byte and leave out DNS; waiting on a thread does not.
        self._threads = ThreadPoolExecutor(MOST_CONNECTIONS, "chain")

    def query(
        self, name: str, variables: Mapping[str, object], shape: type[T], deadline: float
    ) -> T:
        """Run `queries/<name>.graphql`. `deadline` is on the monotonic clock."""
        body = msgspec.json.encode({"query": query_text(name), "variables": variables})
        try:
            answer = self._first_answer(body, deadline)
            reply = msgspec.json.decode(answer, type=_Reply[shape])  # type: ignore[valid-type]
        except (TimeoutError, urllib3.exceptions.HTTPError) as error:
            raise ChainUnavailable(f"chain_{type(error).__name__}") from None
        except (ValueError, RecursionError):
            raise ChainUnavailable("chain_reply_malformed") from None
        # An error can null one field, which would then read as "not found".
        if reply.errors or reply.data is None:
            raise ChainUnavailable("chain_reply_has_errors")
        return reply.data

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._http.clear()

    def _first_answer(self, body: bytes, deadline: float) -> bytes:
        """A kept connection may have died, loudly or silently, while the function was frozen."""
        was_connected = len(self._http.pools) > 0
        first = self._threads.submit(self._post, body, deadline)
        tries = [first]
        if was_connected:
            wait(tries, (deadline - time.monotonic()) * KEPT_CONNECTION_SHARE)
            if not first.done() or isinstance(first.exception(), urllib3.exceptions.HTTPError):
                self._http.clear()
                tries.append(self._threads.submit(self._post, body, deadline))
        for finished in as_completed(tries, deadline - time.monotonic()):
            if finished.exception() is None:
                break
        return finished.result()

    def _post(self, body: bytes, deadline: float) -> bytes:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        response = self._http.request(
            "POST",
            secrets.chain_url() or self.deployment.url,
            body=body,
            headers={"content-type": "application/json", **secrets.chain_headers()},
            timeout=seconds,
            retries=False,
            preload_content=False,
        )
        with response:
            answer = response.read(MOST_REPLY_BYTES)
        if response.status != 200:
            raise ChainUnavailable(f"chain_http_{response.status}")
        return answer


def require_fresh(checkpoint: Checkpoint) -> None:
    if time.time() - checkpoint.timestamp.timestamp() > OLDEST_CHECKPOINT_SECONDS:
        raise ChainUnavailable("chain_checkpoint_stale")


def move_value(value: object, shape: Any, *, has_u64: bool = False) -> Any:
    """Read a Move value's JSON, which the schema does not describe. A u64 comes as a string."""
    try:
        return msgspec.convert(value, shape, strict=not has_u64)
    except msgspec.ValidationError:
        raise ChainUnavailable("chain_value_malformed") from None


@cache
def query_text(name: str) -> str:
    return (Path(__file__).with_name("queries") / f"{name}.graphql").read_text()


@once_per_process
def chain() -> Chain | None:
    where = deployment()
    return Chain(where) if where else None
