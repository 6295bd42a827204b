"""Does API Gateway's job: HTTP in front, the Lambda handlers behind."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from memory_api.config.settings import settings
from memory_api.db.connection import Database, database_of_thread
from memory_api.errors import ApiError, TooLarge, Unavailable
from memory_api.push.notifier import Notifier
from memory_api.web.endpoint import endpoint
from memory_api.web.messages import Event, Request
from memory_api_cli.server.application import LambdaContext, enabled_functions, handler_of, routes
from memory_api_cli.server.events import http_event, reply_body
from memory_api_cli.server.sockets import ServerSockets

# The function of this route also handles WebSockets' connects and disconnects.
WATCH_ROUTE = "GET /v1/owners/{owner}/watch"
# Each function has its own threads, so a flood of one leaves the others alone. There are many,
# started as needed, because a request holds its thread while it waits, as a refused signature does.
THREADS = 256
# Lambda's limit on an event.
MOST_BODY_BYTES = 6 * 1024 * 1024
# The limit on all the bodies that this process holds at once. Small bodies are exempt.
MOST_HELD_BYTES, SMALL_BODY_BYTES = 256 * 1024 * 1024, 64 * 1024


def invoke(event: Event) -> Event:
    function = routes()[event["routeKey"]]
    return handler_of(function)(event, LambdaContext(function))


class Gateway:
    def __init__(
        self, databases: Mapping[str, Database] | None = None, notifier_url: str | None = None
    ) -> None:
        """`databases` has one for each kind of role. With none, all use DATABASE_URL. With
        `notifier_url`, a notifier signals this process's sockets and delivers webhooks."""
        self._notifier_url = notifier_url
        self._sockets = ServerSockets(self._call_for_socket)
        self._with_agents = settings().agent_api
        self._held_bytes = 0
        self._threads: dict[str, ThreadPoolExecutor] = {}
        for name, function in enabled_functions().items():
            if function.routes:
                handler_of(name)
                own = databases[function.role] if databases else None
                threads = ThreadPoolExecutor(THREADS, name, database_of_thread.set, (own,))
                self._threads |= dict.fromkeys(function.routes, threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve_request(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._sockets.serve(WebSocket(scope, receive, send))
        else:
            await self._notify_while_serving(receive, send)

    async def _notify_while_serving(self, receive: Receive, send: Send) -> None:
        await receive()
        stopping, running = threading.Event(), None
        if url := self._notifier_url:
            notifier = Notifier(lambda: url, self._sockets)
            running = threading.Thread(target=notifier.run, args=(stopping,), daemon=True)
            running.start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        stopping.set()
        if running:
            await asyncio.to_thread(running.join)
        await send({"type": "lifespan.shutdown.complete"})

    async def _call_for_socket(self, event: Event) -> Event:
        return await self.answer(event | {"routeKey": WATCH_ROUTE})

    async def _serve_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()
        try:
            reply = await self._reply(scope, receive, body)
        finally:
            self._held_bytes -= len(body)
        if reply is None:
            return
        content = reply_body(reply)
        headers = [
            *reply["headers"].items(),
            *(("set-cookie", c) for c in reply.get("cookies", ())),
        ]
        if reply["statusCode"] not in (204, 304):
            headers.append(("content-length", str(len(content))))
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        await send(
            {"type": "http.response.start", "status": reply["statusCode"], "headers": encoded}
        )
        await send({"type": "http.response.body", "body": content})

    async def answer(self, event: Event) -> Event:
        threads = self._threads[event["routeKey"]]
        return await asyncio.get_running_loop().run_in_executor(threads, invoke, event)

    async def _reply(self, scope: Scope, receive: Receive, body: bytearray) -> Event | None:
        """None if the caller has gone."""
        has_more = True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message["body"]
            self._held_bytes += len(message["body"])
            has_more = message["more_body"]
            if len(body) > MOST_BODY_BYTES:
                return self._refusal(scope, TooLarge(f"The body is over {MOST_BODY_BYTES} bytes"))
            if len(body) > SMALL_BODY_BYTES and self._held_bytes > MOST_HELD_BYTES:
                return self._refusal(scope, Unavailable("Too many large requests are under way"))
        return await self.answer(self._event(scope, bytes(body)))

    def _event(self, scope: Scope, body: bytes) -> Event:
        peer = scope["client"][0]
        target = (scope["raw_path"] + b"?" + scope["query_string"]).decode(errors="replace")
        headers = [(name.decode(), value.decode("latin-1")) for name, value in scope["headers"]]
        headers.append(("x-forwarded-for", peer))
        return http_event(scope["method"], target, headers, body, peer, self._with_agents)

    def _refusal(self, scope: Scope, error: ApiError) -> Event:
        """Made as a handler's would be, so that it has a request id, CORS and a line in the log."""

        def refuse(_: Request) -> NoReturn:
            raise error

        return endpoint(refuse)(self._event(scope, b""), None)
