"""POST /mcp: we admit the request, and the SDK speaks both generations of the protocol."""

import base64
import json
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.types import Receive, Scope, Send

from memory_api.api import inputs, mcp_results, mcp_tools
from memory_api.api.tool_catalog import TOOLS
from memory_api.auth import scopes
from memory_api.auth.admission import identify_agent
from memory_api.auth.caller import Surface
from memory_api.declarations.access import Call
from memory_api.declarations.invocation import invoke
from memory_api.declarations.requests import Attributed, attribution, validated
from memory_api.errors import ApiError, Forbidden, InsufficientScope, Unauthenticated, Unprocessable
from memory_api.web import asgi, cors
from memory_api.web.messages import Request, Response
from memory_api_common import VERSION

# How long a client may keep the list of tools. A credential's scopes never change.
LISTING_SECONDS = 3600
INSTRUCTIONS = (
    "This is the user's long-term memory. Recall before you answer anything that may depend on"
    " earlier conversations, and remember what will matter in later ones."
)


@dataclass
class _Exchange:
    call: Call
    tool_name: str | None
    # The argument that held half of a surrogate pair.
    broken_argument: str | None
    # What must be answered by an HTTP status, and not as a tool's result.
    failure: Exception | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


def serve(request: Request) -> Response:
    origin = request.headers.get("origin")
    if origin not in (None, request.origin) and not cors.grant(request):
        raise Forbidden("this origin is not allowed")
    if not request.headers.get("accept"):
        headers = request.event.get("headers") or {}
        request.event["headers"] = headers | {"accept": "application/json, text/event-stream"}
    name, broken_argument = _tool_called(request)
    try:
        call = Call(request, identify_agent(request, Surface.MCP))
    except Unauthenticated as refusal:
        cause = {} if refusal.reason == "credential_missing" else {"error": refusal.code}
        _challenge(request, cause | {"scope": " ".join(scopes.USUAL)})
        raise
    # Ahead of `invoke`, since the SDK answers much by itself, and a 429 must be an HTTP status.
    call.pay(TOOLS[name][1].budget if name else "default")
    exchange = _Exchange(call, name, broken_argument)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        _exchange.set(exchange)
        # A manager runs only once, and nothing may outlive an invocation.
        manager = StreamableHTTPSessionManager(
            _server,
            json_response=True,
            stateless=True,
            max_request_body_size=inputs.MOST_BODY_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    response = asgi.call(app, request)
    if exchange.failure:
        raise exchange.failure
    return response


def _tool_called(request: Request) -> tuple[str | None, str | None]:
    """Its name, and an argument with a lone surrogate, for which the SDK would refuse all of it."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        message = json.loads(request.body(inputs.MOST_BODY_BYTES))
        if message["method"] == "tools/call":
            name, arguments = (
                TOOLS[message["params"]["name"]][0].name,
                message["params"].get("arguments"),
            )
            broken = next((k for k, v in (arguments or {}).items() if not _is_whole([k, v])), None)
            if broken is not None:
                mended = json.dumps(message, ensure_ascii=False).encode(errors="replace")
                request.event |= {
                    "body": base64.b64encode(mended).decode(),
                    "isBase64Encoded": True,
                }
            return name, None if broken is None else ascii(broken)[:100]
    return None, None


def _is_whole(value: object) -> bool:
    try:
        return bool(msgspec.json.encode(value))
    except UnicodeError:
        return False


def _challenge(request: Request, details: dict[str, str]) -> None:
    metadata = f"{request.origin}/.well-known/oauth-protected-resource/mcp"
    parts = (
        f'{name}="{value}"' for name, value in ({"resource_metadata": metadata} | details).items()
    )
    request.reply_headers["www-authenticate"] = f"Bearer {', '.join(parts)}"


def _is_for_the_model(failure: Exception, exchange: _Exchange) -> bool:
    """A 403 sends a client back to the consent page, so it is only for a scope to be had there."""
    caller = exchange.call.caller
    if isinstance(failure, InsufficientScope) and failure.scope in caller.approvable:
        # With those that it holds, since some clients ask for exactly these.
        wanted = (caller.scopes - scopes.implied_by(caller.scopes)) | {failure.scope}
        _challenge(
            exchange.call.http, {"error": "insufficient_scope", "scope": " ".join(sorted(wanted))}
        )
        return False
    return isinstance(failure, ApiError) and failure.status < 500


async def _list_tools(context: object, params: object) -> types.ListToolsResult:
    tools = mcp_tools.listing(_exchange.get().call.caller)
    return types.ListToolsResult(tools=tools, ttl_ms=LISTING_SECONDS * 1000, cache_scope="private")


async def _call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    exchange = _exchange.get()
    if params.name != exchange.tool_name:
        raise MCPError(types.INVALID_PARAMS, "There is no such tool")
    exchange.call.http.log["tool"] = params.name
    tool, operation = TOOLS[params.name]
    shape = tool.request or operation.request
    # Some models send null for every argument that they do not use.
    arguments = {k: v for k, v in (params.arguments or {}).items() if v is not None}
    if issubclass(shape, Attributed):
        # Assistants seldom name themselves, and people want to know which one wrote what.
        usual = {"source": "mcp", "agent_id": exchange.call.caller.oauth_client_name or None}
        arguments = usual | arguments | attribution(exchange.call.http)
    try:
        if exchange.broken_argument:
            raise Unprocessable(
                f"{exchange.broken_argument} holds half of an emoji (a lone surrogate), so it was"
                " probably cut. Nothing was done. Send it again whole, or without that character"
            )
        request = validated(shape, arguments)
        answer = invoke(exchange.call, operation, lambda: request)
        answer = msgspec.to_builtins(tool.present(answer, request) if tool.present else answer)
    except Exception as failure:  # noqa: BLE001 - raised again once the SDK has finished
        if not _is_for_the_model(failure, exchange):
            exchange.failure = failure
        text = failure.message[:2000] if isinstance(failure, ApiError) else ""
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
    if isinstance(answer, str):
        return types.CallToolResult(content=[types.TextContent(text=answer)])
    answer, text = mcp_results.fitted(answer)
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=answer)


_server = Server(
    "memory-api",
    version=VERSION,
    title="Memory API",
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No argument travels in a header, and without this the SDK lists every tool at each call.
    get_tool_input_schema=lambda _: None,
)
