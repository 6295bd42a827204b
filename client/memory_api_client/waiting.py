"""All that differs between `Client` and `AsyncClient`: how each waits.

The socket library is loaded only when a program follows, and asyncio only for `AsyncClient`.
"""

import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from typing import Any

import httpx

# Waits for some seconds at most, and says whether a message came.
Receive = Callable[[float], Awaitable[bool]]


class Blocking:
    """Its coroutines block, and so finish with no event loop."""

    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)
        self._lock = threading.Lock()

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self.http.close()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        with self._lock:
            yield

    @asynccontextmanager
    async def socket(self, url: str, **options: Any) -> AsyncIterator[Receive]:
        from websockets.sync.client import connect

        async def receive(seconds: float) -> bool:
            try:
                socket.recv(seconds)
            except TimeoutError:
                return False
            return True

        with ExitStack() as closing:
            socket = closing.enter_context(connect(url, **options))
            try:
                yield receive
            finally:
                # Closing waits for a thread, which no longer runs once Python is ending.
                if sys.is_finalizing():
                    closing.pop_all()


class WithAsyncio:
    def __init__(self, **options: Any) -> None:
        import asyncio

        self.http = httpx.AsyncClient(**options)
        self.send, self.sleep, self.close = self.http.send, asyncio.sleep, self.http.aclose
        self._lock = asyncio.Lock()

    def alone(self) -> AbstractAsyncContextManager[None]:
        return self._lock

    @asynccontextmanager
    async def socket(self, url: str, **options: Any) -> AsyncIterator[Receive]:
        import asyncio

        from websockets.asyncio.client import connect

        async def receive(seconds: float) -> bool:
            try:
                async with asyncio.timeout(seconds):
                    await socket.recv()
            except TimeoutError:
                return False
            return True

        async with connect(url, **options) as socket:
            yield receive


Waiting = Blocking | WithAsyncio
