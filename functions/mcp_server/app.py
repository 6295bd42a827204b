"""The hosted MCP endpoint, and the OAuth server and the sign-in pages that lead to it."""

from memory_api.api.audit import audited
from memory_api.api.mcp_endpoint import serve
from memory_api.auth.admission import by_address
from memory_api.errors import ApiError
from memory_api.oauth import endpoints
from memory_api.web import cors
from memory_api.web.endpoint import Route, by_route, endpoint, not_found
from memory_api.web.error_replies import oauth_error, xmemo_error
from memory_api.web.messages import Request, Response


def with_a_slash(request: Request) -> Response:
    """Some clients add one, and a gateway's route cannot end with it."""
    if request.method == "OPTIONS":
        return cors.preflight(request)
    return (audited(serve) if request.path == "/mcp/" else not_found)(request)


def authorize(request: Request) -> Response:
    """Few requests need a page, so the templates' engine is not loaded at a cold start."""
    from memory_api.oauth import consent

    return consent.authorize(request)


def sign_in(request: Request) -> Response:
    from memory_api.oauth import openid

    return (openid.start if request.route == "GET /oauth/sign-in" else openid.finish)(request)


MCP = dict.fromkeys(("POST /mcp", "GET /mcp", "DELETE /mcp"), audited(serve))
MCP["ANY /mcp/{proxy+}"] = with_a_slash
OAUTH: dict[str, Route] = {
    "GET /.well-known/oauth-protected-resource": endpoints.resource_metadata,
    "GET /.well-known/oauth-protected-resource/mcp": endpoints.resource_metadata,
    "GET /.well-known/oauth-authorization-server": endpoints.server_metadata,
    "POST /oauth/register": endpoints.register,
    "POST /oauth/token": by_address(endpoints.token),
    "POST /oauth/revoke": by_address(endpoints.revoke),
}
PAGES = dict.fromkeys(
    ("GET /oauth/authorize", "GET /oauth/consent", "POST /oauth/consent"), by_address(authorize)
)
SIGN_IN = dict.fromkeys(("GET /oauth/sign-in", "GET /oauth/signed-in"), by_address(sign_in))


def error_reply(error: ApiError, request: Request) -> Response:
    if request.route in PAGES | SIGN_IN:
        from memory_api.console.error_pages import approval_error, sign_in_error

        return (approval_error if request.route in PAGES else sign_in_error)(error, request)
    return (oauth_error if request.route in OAUTH else xmemo_error)(error, request)


handler = endpoint(by_route(MCP | OAUTH | PAGES | SIGN_IN), error_reply)
