"""Stands in for API Gateway: HTTP in front, the real Lambda handlers behind."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from memory_api.web.messages import Event
from memory_api_cli.local.application import LambdaContext, handler_of, routes
from memory_api_cli.local.events import http_event, reply_body

# Each busy thread holds a database connection, and PostgreSQL allows 100 by default.
THREADS = 48
# Lambda's limit on an event.
MOST_BODY_BYTES = 6 * 1024 * 1024


def invoke(event: Event) -> Event:
    function = routes()[event["routeKey"]]
    return handler_of(function)(event, LambdaContext(function))


class Gateway:
    def __init__(self) -> None:
        for function in routes().values():
            handler_of(function)
        self._threads = ThreadPoolExecutor(THREADS, "function")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BODY_BYTES:
                return JSONResponse({"message": "Request Entity Too Large"}, 413)

        scope = request.scope
        target = scope["raw_path"] + b"?" + scope["query_string"]
        event = http_event(
            request.method,
            target.decode(errors="replace"),
            request.headers.items(),
            bytes(body),
            scope["client"][0],
        )
        reply = await asyncio.get_running_loop().run_in_executor(self._threads, invoke, event)
        response = Response(reply_body(reply), reply["statusCode"], reply.get("headers"))
        for cookie in reply.get("cookies", ()):
            response.headers.append("set-cookie", cookie)
        return response
