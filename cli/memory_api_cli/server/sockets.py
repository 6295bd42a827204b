"""Does a WebSocket API's job: it holds the sockets, and calls the same handlers."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from starlette.responses import Response
from starlette.websockets import WebSocket, WebSocketDisconnect

from memory_api.push.connecting import SOCKET_PATH
from memory_api.web.messages import Event

# For one process. It is half of its connections, so that the rest are left for requests.
MOST_SOCKETS = 10_000
RETRY_SECONDS = 30


class ServerSockets:
    is_a_process = True

    def __init__(self, call_handler: Callable[[Event], Awaitable[Event]]) -> None:
        self.name = uuid.uuid4().hex
        self._call_handler = call_handler
        # Each socket's event loop, and its queue of messages to send. None there means to close.
        self._open: dict[str, tuple[asyncio.AbstractEventLoop, asyncio.Queue[str | None]]] = {}

    def send(self, socket_id: str, message: str | None) -> bool:
        """From any thread. It never waits for the client."""
        if found := self._open.get(socket_id):
            loop, queue = found
            loop.call_soon_threadsafe(queue.put_nowait, message)
        return found is not None

    def close(self, socket_id: str) -> bool:
        return self.send(socket_id, None)

    def held(self) -> Collection[str]:
        return self._open.copy()

    async def serve(self, socket: WebSocket) -> None:
        socket_id, status = uuid.uuid4().hex, 503
        if socket.scope["path"] != SOCKET_PATH:
            status = 404
        elif len(self._open) < MOST_SOCKETS:
            status = await self._announce("$connect", socket_id, dict(socket.query_params))
        if status != 200:
            is_temporary = status == 429 or status >= 500
            headers = {"retry-after": str(RETRY_SECONDS)} if is_temporary else None
            await socket.send_denial_response(Response(status_code=status, headers=headers))
            return
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        self._open[socket_id] = (asyncio.get_running_loop(), queue)
        try:
            with suppress(WebSocketDisconnect, OSError, RuntimeError):
                await socket.accept()
                # A client has nothing to say, so a message ends the socket, as leaving does.
                listening = asyncio.ensure_future(socket.receive())
                listening.add_done_callback(lambda _: queue.put_nowait(None))
                while message := await queue.get():
                    await socket.send_text(message)
                await socket.close(1008)
        finally:
            del self._open[socket_id]
            await self._announce("$disconnect", socket_id, {})

    async def _announce(self, route: str, socket_id: str, query: dict[str, str]) -> int:
        context = {"routeKey": route, "connectionId": socket_id, "apiId": self.name}
        event = {"requestContext": context, "queryStringParameters": query}
        return int((await self._call_handler(event))["statusCode"])
