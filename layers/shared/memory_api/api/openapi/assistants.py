"""MCP and its OAuth server. Their standards define the messages, so this says what is our own."""

from functools import partial
from typing import Any, Literal

from msgspec import Struct

from memory_api.api.openapi import headers, refusals, sign_in_pages
from memory_api.api.openapi.declaration import Answer, Route, Tag, form, header, json_body, text
from memory_api.declarations.requests import ATTRIBUTION_HEADERS
from memory_api.oauth import replies


class McpResult(Struct):
    jsonrpc: Literal["2.0"]
    id: str | int
    result: dict[str, Any]


class McpError(Struct):
    jsonrpc: Literal["2.0"]
    id: str | int | None
    error: dict[str, Any]


_mcp = partial(
    Route, security=[{"ApiKeyAsBearer": []}, {"ApiKey": []}, {"OAuth": []}], headers=headers.AUDITED
)
_NOT_ADMITTED = refusals.agents(401, 403, 429, 500, 503)
_ONLY_POST = {405: Answer("Only POST is served. Revision 2026-07-28 sends no body.", McpError)}

_MCP = [
    _mcp(
        "POST /mcp",
        "callMcp",
        "Send an MCP message",
        "The Streamable HTTP transport of [MCP](https://modelcontextprotocol.io/specification),"
        " with no sessions and no streams: each request gets one JSON reply. `tools/list` describes"
        " the tools. A tool needs the scope, and costs the budget, of the REST route that does the"
        " same. A tool's own failure is a 200 whose result has `isError`, as is a missing scope,"
        " unless it is an OAuth token's and the person could still approve it: that is a 403.",
        {
            200: Answer("The result, or the protocol's error.", McpResult | McpError),
            202: Answer("A notification or a client's response was accepted. There is no body."),
            400: Answer(
                "The message or its headers break the protocol.",
                {"application/json": McpError, "text/plain": str},
            ),
            404: Answer("There is no such method, in revisions that say so by status.", McpError),
            406: Answer("`Accept` does not allow the reply. There may be no body.", McpError),
            415: Answer("`Content-Type` is not `application/json`.", McpError),
            **refusals.agents(413),
            **_NOT_ADMITTED,
        },
        parameters=[
            header("MCP-Protocol-Version", "The protocol's revision."),
            header("Mcp-Method", "The body's `method`, in the revisions that repeat it."),
            header("Mcp-Name", "The tool's name, in the revisions that repeat it."),
            *(header(name, f"Sets `{field}`.") for name, field in ATTRIBUTION_HEADERS.items()),
        ],
        body=json_body(
            {
                "jsonrpc": text(const="2.0"),
                "id": {"type": ["string", "integer"]},
                "method": text(examples=["tools/call", "tools/list", "initialize", "ping"]),
                "params": {"type": "object"},
            },
            required=["jsonrpc", "method"],
            example={
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": "recall", "arguments": {"query": "Which tea does Ana prefer?"}},
            },
        ),
    ),
    _mcp(
        "GET /mcp",
        "openMcpStream",
        "Ask for a stream, which is refused",
        "Without a credential, its 401 tells a client where to start OAuth.",
        _ONLY_POST | _NOT_ADMITTED,
    ),
    _mcp(
        "DELETE /mcp",
        "endMcpSession",
        "End a session, which is refused",
        "There are no sessions to end.",
        _ONLY_POST | _NOT_ADMITTED,
    ),
]

_as_client = partial(Route, security=[{}, {"OAuthClient": []}], headers=headers.METERED)
_REFUSED = refusals.oauth(400, 413, 429, 500, 503)
_TEXTS = {"type": "array", "items": text()}
_LINKS = ("client_uri", "logo_uri", "tos_uri", "policy_uri", "jwks_uri")
_CLIENT = {"client_id": text("Needed unless it is sent by HTTP Basic."), "client_secret": text()}

_OAUTH = [
    Route(
        "GET /.well-known/oauth-protected-resource/mcp",
        "getMcpResourceMetadata",
        "Find the authorization server of /mcp",
        "RFC 9728. A 401 from `/mcp` points here.",
        {200: Answer("The resource's metadata.", replies.ResourceMetadata)},
        aliases=["GET /.well-known/oauth-protected-resource"],
    ),
    Route(
        "GET /.well-known/oauth-authorization-server",
        "getServerMetadata",
        "Find OAuth's endpoints",
        "RFC 8414.",
        {200: Answer("The server's metadata.", replies.ServerMetadata)},
    ),
    Route(
        "POST /oauth/register",
        "registerClient",
        "Register a client",
        "RFC 7591. A redirect URI is HTTPS, on loopback or has an app's own scheme. Scopes that we"
        " do not have are dropped. A client that no one approves within 30 days is removed.",
        {201: Answer("The client.", replies.RegisteredClient)} | _REFUSED,
        headers=headers.METERED,
        body=json_body(
            {
                "redirect_uris": {"type": "array", "items": text(format="uri"), "minItems": 1},
                "client_name": text("Shown on the consent page."),
                "token_endpoint_auth_method": text(
                    enum=["none", "client_secret_basic", "client_secret_post"],
                    default="client_secret_post",
                ),
                "application_type": text(enum=["web", "native"]),
                **dict.fromkeys(("grant_types", "response_types", "contacts"), _TEXTS),
                **dict.fromkeys((*_LINKS, "software_id", "software_version"), text()),
                "jwks": {"description": "Not used."},
                "scope": text("The scopes for a request that names none, with spaces between."),
            },
            required=["redirect_uris"],
            example={"client_name": "Notes", "redirect_uris": ["https://app.example/callback"]},
        ),
    ),
    sign_in_pages.AUTHORIZE,
    _as_client(
        "POST /oauth/token",
        "getToken",
        "Exchange a code or a refresh token",
        "RFC 6749, sections 4.1.3 and 6, with PKCE. A refresh may be repeated for ten minutes. Any"
        " other reuse revokes the whole grant.",
        {200: Answer("The tokens.", replies.OAuthTokens)} | _REFUSED | refusals.oauth(401),
        body=form(
            {"grant_type": text(enum=["authorization_code", "refresh_token"])}
            | dict.fromkeys(("code", "code_verifier", "refresh_token", "scope"), text())
            | dict.fromkeys(("redirect_uri", "resource"), text(format="uri"))
            | _CLIENT,
            required=["grant_type"],
        ),
    ),
    _as_client(
        "POST /oauth/revoke",
        "revokeToken",
        "End a grant",
        "RFC 7009. Either of a grant's tokens ends all of it.",
        {200: Answer("The token does not work now.")} | _REFUSED | refusals.oauth(401),
        body=form(
            {"token": text(), "token_type_hint": text(enum=["access_token", "refresh_token"])}
            | _CLIENT,
            required=["token"],
        ),
    ),
]

MCP = Tag("MCP", "The memory tools for assistants", _MCP)
OAUTH = Tag("OAuth", "How an assistant gets a token for MCP", _OAUTH)
