"""What a browser on an allowed origin may send and read."""

from memory_api.config.settings import settings
from memory_api.process import once_per_process
from memory_api.web.messages import Request, Response

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# No x-service-credential: that secret belongs on a server.
REQUEST_HEADERS = (
    "authorization",
    "content-type",
    "idempotency-key",
    "if-match",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "x-account-id",
    "x-api-key",
    "x-correlation-id",
    "x-delegate-key",
    "x-idempotency-key",
    "x-memory-os-agent-id",
    "x-memory-os-agent-instance-id",
    "x-memwal-account-id",
    "x-memwal-namespace",
    "x-nonce",
    "x-public-key",
    "x-request-id",
    "x-seal-session",
    "x-signature",
    "x-timestamp",
)
EXPOSED_HEADERS = (
    "date",
    "etag",
    "retry-after",
    "www-authenticate",
    "x-auth-error",
    "x-error-code",
    "x-ratelimit-limit",
    "x-ratelimit-policy",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-request-id",
    "x-xmemo-audit-id",
)
PREFLIGHT_SECONDS = 7200
# An OAuth client may run in any page. No cookie counts on these.
OPEN_TO_ALL = ("/.well-known/", "/oauth/register", "/oauth/token", "/oauth/revoke")
# These may call /mcp, where no cookie counts either.
ASSISTANTS_ORIGINS = (
    "https://claude.ai", "https://claude.com", "https://chatgpt.com", "https://chat.openai.com",
    "https://www.cursor.com", "https://cursor.com", "https://vscode.dev", "vscode-file://vscode-app",
)  # fmt: skip


@once_per_process
def allowed_origins() -> frozenset[str]:
    origins = settings().allowed_origins.lower().replace(",", " ").split()
    return frozenset(origin.rstrip("/") for origin in origins)


def grant(request: Request) -> dict[str, str]:
    """The headers that let the request's origin read the reply, if it is allowed."""
    origin = request.headers.get("origin")
    if origin and request.path.startswith(OPEN_TO_ALL):
        return {"access-control-allow-origin": "*"}
    is_an_assistant = origin in ASSISTANTS_ORIGINS and request.path in ("/mcp", "/mcp/")
    if not origin or (allowed_origins().isdisjoint((origin, "*")) and not is_an_assistant):
        return {}
    return {
        "access-control-allow-origin": "*" if "*" in allowed_origins() else origin,
        "access-control-expose-headers": ", ".join(EXPOSED_HEADERS),
    }


def preflight(request: Request) -> Response:
    if not grant(request):
        return Response()
    return Response(
        headers={
            "access-control-allow-methods": ", ".join(METHODS),
            "access-control-allow-headers": ", ".join(REQUEST_HEADERS),
            "access-control-max-age": str(PREFLIGHT_SECONDS),
        }
    )
