"""Polls whenever the server signals a change, or on a timer if it cannot."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Literal, TypeVar

from memory_api.feed.replies import Watch
from memory_api_client.connection import is_loopback
from memory_api_client.errors import ConfigurationError, MemoryApiError, TemporaryFailure
from memory_api_client.feed import Changes, Feed
from memory_api_client.models import Change

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

T = TypeVar("T")
OnOutage = Callable[[TemporaryFailure], None]

INTERVAL_SECONDS = 5.0
# The longest that a lost signal can keep a change back.
SAFETY_SECONDS = 300.0
CONNECT_SECONDS = 5


class Following(Changes):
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

    def __iter__(self) -> Iterator[Change]:
        return follow(self._feed, super().__iter__, self._interval, self._on_outage)


def follow(
    feed: Feed, poll: Callable[[], Iterable[T]], interval: float, on_outage: OnOutage | None
) -> Iterator[T]:
    """For ever. `poll` gives nothing if nothing has changed."""
    if not interval > 0:
        raise ConfigurationError("interval must be a number of seconds above 0.")
    with closing(_Socket(feed)) as socket:
        was_silent = False
        while True:
            # First, so that a change comes either before the poll or after the connect.
            socket.open_if_due()
            has_changed = False
            try:
                for news in poll():
                    has_changed = True
                    yield news
            except TemporaryFailure as failure:
                if on_outage:
                    on_outage(failure)
                time.sleep(max(interval, failure.retry_after or 0))
                continue
            if was_silent and has_changed:
                # The server has forgotten this socket, as it does in a restore.
                socket.close()
                was_silent = False
                continue
            if feed.connection.is_short_of_budget:
                time.sleep(interval)
            was_silent = socket.wait(interval)


class _Socket:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._open: ClientConnection | None = None
        self._failures = 0
        self._tried_at = self._try_at = 0.0

    def open_if_due(self) -> None:
        if self._open or time.monotonic() < self._try_at:
            return
        # Slow to load, and most programs never follow.
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        connection = self._feed.connection
        try:
            reply = connection.attempt(connection.build("GET", self._feed.path("watch")))
            url = connection.decode(Watch, connection.checked(reply)).url
            proxy: Literal[True] | None = None if is_loopback(url) else True
            opening = connect(url, open_timeout=CONNECT_SECONDS, close_timeout=1, proxy=proxy)
            self._open = opening.__enter__()
        # A relayer has no such route, and a network may block sockets. A poll finds any real fault.
        except (MemoryApiError, WebSocketException, OSError, ImportError, ValueError):
            self._back_off()
        self._tried_at = time.monotonic()

    def wait(self, interval: float) -> bool:
        """Until it is time to poll. Says whether an open socket stayed silent all that time."""
        if self._open is None:
            time.sleep(interval)
            return False
        from websockets.exceptions import ConnectionClosed

        try:
            self._open.recv(max(SAFETY_SECONDS, interval))
            # Signals that came during the last poll need only one more.
            with suppress(TimeoutError):
                while True:
                    self._open.recv(0)
        except TimeoutError:
            return True
        except ConnectionClosed:
            self.close()
            if time.monotonic() - self._tried_at > 10:
                self._failures = 0
            self._back_off()
            time.sleep(min(interval, max(self._try_at - time.monotonic(), 0)))
        return False

    def close(self) -> None:
        if self._open:
            self._open.close()
        self._open = None

    def _back_off(self) -> None:
        """At random, since a server that stops drops all of its sockets at once."""
        longest = min(2.0 ** min(self._failures, 10), SAFETY_SECONDS)
        self._try_at = time.monotonic() + random.uniform(longest / 2, longest)
        self._failures += 1
