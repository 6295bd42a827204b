"""Polls whenever the server signals a change, or on a timer if it cannot."""

import random
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing
from typing import TypeVar

from memory_api_client.connection import is_loopback
from memory_api_client.errors import ConfigurationError, MemoryApiError, TemporaryFailure
from memory_api_client.feed import AsyncChanges, Feed
from memory_api_client.models import Change
from memory_api_client.waiting import Receive
from memory_api_common.replies.feed import Watch

T = TypeVar("T")
OnOutage = Callable[[TemporaryFailure], None]

INTERVAL_SECONDS = 5.0
# The longest that a lost signal can keep a change back.
SAFETY_SECONDS = 300.0
CONNECT_SECONDS = 5


class Following(AsyncChanges):
    """The changes after a cursor, with no end."""

    def __init__(
        self,
        feed: Feed,
        cursor: str | None,
        namespace: str | None,
        interval: float,
        on_outage: OnOutage | None,
    ) -> None:
        super().__init__(feed, cursor, namespace)
        self._interval, self._on_outage = interval, on_outage

    def __aiter__(self) -> AsyncIterator[Change]:
        return follow(self._feed, super().__aiter__, self._interval, self._on_outage)


async def follow(
    feed: Feed, poll: Callable[[], AsyncIterable[T]], interval: float, on_outage: OnOutage | None
) -> AsyncIterator[T]:
    """For ever. `poll` gives nothing if nothing has changed."""
    if not interval > 0:
        raise ConfigurationError("interval must be a number of seconds above 0.")
    sleep = feed.connection.waiting.sleep
    async with aclosing(_Socket(feed)) as socket:
        was_silent = False
        while True:
            # Connect before polling, so that each change is either in the poll or signalled.
            await socket.open_if_due()
            has_changed = False
            try:
                async for news in poll():
                    has_changed = True
                    yield news
            except TemporaryFailure as failure:
                if on_outage:
                    on_outage(failure)
                await sleep(max(interval, failure.retry_after or 0))
                continue
            if was_silent and has_changed:
                # The server has forgotten this socket, as it does in a restore.
                await socket.aclose()
                was_silent = False
                continue
            if feed.connection.is_short_of_budget:
                await sleep(interval)
            was_silent = await socket.wait(interval)


class _Socket:
    def __init__(self, feed: Feed) -> None:
        self._feed, self._waiting = feed, feed.connection.waiting
        self._open = AsyncExitStack()
        self._receive: Receive | None = None
        self._failures = 0
        self._tried_at = self._try_at = 0.0

    async def open_if_due(self) -> None:
        if self._receive or time.monotonic() < self._try_at:
            return
        from websockets.exceptions import WebSocketException

        connection = self._feed.connection
        try:
            reply = await connection.attempt(
                connection.build("GET", await self._feed.path("watch"))
            )
            url = connection.decode(Watch, connection.checked(reply)).url
            proxy = None if is_loopback(url) else True
            self._receive = await self._open.enter_async_context(
                self._waiting.socket(
                    url, open_timeout=CONNECT_SECONDS, close_timeout=1, proxy=proxy
                )
            )
        # A relayer has no such route, and a network may block sockets. A poll finds any real fault.
        except (MemoryApiError, WebSocketException, OSError, ImportError, ValueError):
            self._back_off()
        self._tried_at = time.monotonic()

    async def wait(self, interval: float) -> bool:
        """Until it is time to poll. Says whether an open socket stayed silent all that time."""
        if self._receive is None:
            await self._waiting.sleep(interval)
            return False
        from websockets.exceptions import ConnectionClosed

        try:
            if not await self._receive(max(SAFETY_SECONDS, interval)):
                return True
            # Signals that came during the last poll need only one more.
            while await self._receive(0):
                pass
        except ConnectionClosed:
            await self.aclose()
            if time.monotonic() - self._tried_at > 10:
                self._failures = 0
            self._back_off()
            await self._waiting.sleep(min(interval, max(self._try_at - time.monotonic(), 0)))
        return False

    async def aclose(self) -> None:
        self._receive = None
        await self._open.aclose()

    def _back_off(self) -> None:
        """At random, since a server that stops drops all of its sockets at once."""
        longest = min(2.0 ** min(self._failures, 10), SAFETY_SECONDS)
        self._try_at = time.monotonic() + random.uniform(longest / 2, longest)
        self._failures += 1
