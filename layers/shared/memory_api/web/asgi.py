"""Hands a request to an ASGI application, which is what the MCP SDK is made of."""

import asyncio
import logging
from typing import Any, cast

from mangum import Mangum
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_api.web.messages import Request, Response

# Both libraries log exceptions with their messages, which can quote a memory or a token.
for _name in ("mangum", "mcp"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


def call(app: ASGIApp, request: Request) -> Response:
    """An exception comes out of here, to be answered like any route's."""
    failures: list[Exception] = []

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def labelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Mangum would call an unlabelled body JSON, and the SDK's are plain text.
                MutableHeaders(scope=message).setdefault("content-type", "text/plain")
            await send(message)

        try:
            await app(scope, receive, labelled)
        except Exception as failure:
            failures.append(failure)
            raise

    with asyncio.Runner():
        adapter = Mangum(cast(Any, guarded), lifespan="off", text_mime_types=[""])
        reply = adapter(request.event, cast(Any, None))
    if failures:
        raise failures[0]
    headers = reply.get("headers", {})
    headers.pop("content-length", None)
    content_type = headers.pop("content-type")
    return Response(reply["body"], reply["statusCode"], content_type, headers)
