"""Discovery, and the endpoints that clients call directly."""

from collections.abc import Awaitable, Callable

import starlette.requests
import starlette.responses
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.formparsers import MultiPartException
from starlette.types import Receive, Scope, Send

from memory_api.auth.admission import mcp_resource
from memory_api.errors import BadRequest
from memory_api.limits import budgets, limiter
from memory_api.oauth.clients import ADVERTISED
from memory_api.oauth.provider import Provider
from memory_api.web import asgi
from memory_api.web.messages import Request, Response, json_response

SdkHandler = Callable[[starlette.requests.Request], Awaitable[starlette.responses.Response]]

_CLIENT_AUTHENTICATION = ("none", "client_secret_basic", "client_secret_post")


def resource_metadata(request: Request) -> Response:
    return json_response(
        {
            "resource": mcp_resource(request),
            "resource_name": "Memory API",
            "authorization_servers": [request.origin],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ADVERTISED,
        }
    )


def server_metadata(request: Request) -> Response:
    return json_response(
        {
            "issuer": request.origin,
            "authorization_endpoint": f"{request.origin}/oauth/authorize",
            "token_endpoint": f"{request.origin}/oauth/token",
            "registration_endpoint": f"{request.origin}/oauth/register",
            "revocation_endpoint": f"{request.origin}/oauth/revoke",
            "scopes_supported": ADVERTISED,
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": _CLIENT_AUTHENTICATION,
            "revocation_endpoint_auth_methods_supported": _CLIENT_AUTHENTICATION,
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": True,
        }
    )


def register(request: Request) -> Response:
    limiter.meter(request, [budgets.oauth_registration(request.client_address)])
    handler = RegistrationHandler(Provider(request), ClientRegistrationOptions(enabled=True))
    return run_handler(handler.handle, request)


def token(request: Request) -> Response:
    provider = Provider(request)
    return run_handler(TokenHandler(provider, ClientAuthenticator(provider)).handle, request)


def revoke(request: Request) -> Response:
    provider = Provider(request)
    return run_handler(RevocationHandler(provider, ClientAuthenticator(provider)).handle, request)


def run_handler(handle: SdkHandler, request: Request, method: str | None = None) -> Response:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        seen = {**scope, "method": method or request.method}
        response = await handle(starlette.requests.Request(seen, receive))
        await response(scope, receive, send)

    try:
        return asgi.call(app, request)
    except MultiPartException:
        raise BadRequest("The request's form could not be read") from None
