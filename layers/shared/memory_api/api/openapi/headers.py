"""The headers of replies, in the groups in which they come."""

from memory_api.api.openapi.declaration import Json


def _header(name: str, description: str, *, required: bool = False, **schema: object) -> Json:
    schema = {"type": "string", **schema}
    return {name: {"description": description, "required": required, "schema": schema}}


ALWAYS = _header(
    "X-Request-ID",
    "Finds the request in the log. Yours, if you sent `X-Request-ID` or `X-Correlation-ID`.",
    required=True,
) | _header("X-Error-Code", "On a refusal that has a body: its cause, for programs.")
METERED = (
    _header("X-RateLimit-Limit", "The size of the budget with the least left.", type="integer")
    | _header("X-RateLimit-Remaining", "What is left of it.", type="integer", minimum=0)
    | _header("X-RateLimit-Reset", "When it next has more room, in Unix seconds.", type="integer")
    | _header("X-RateLimit-Policy", "Its name.")
)
AUDITED = METERED | _header(
    "X-XMemo-Audit-ID", "Its id in `GET /v1/audit` and in the log.", required=True, format="uuid"
)
RETRY = _header("Retry-After", "Seconds to wait.", required=True, type="integer", minimum=0)
# In lower case, because a component's name must be its own.
MAY_RETRY = _header("retry-after", "Seconds to wait, if the cause is an outage.", type="integer")
AUTH_ERROR = _header(
    "X-Auth-Error",
    "Set when the caller's clock is wrong, or the chain gave no answer.",
    enum=["ERR_TIMESTAMP_OUT_OF_BOUNDS", "AUTH_UPSTREAM_UNAVAILABLE"],
)
VERSIONED = _header("ETag", "The `version` in quotes, to send back as `If-Match`.")
CHALLENGE = _header(
    "WWW-Authenticate",
    "How to authenticate. On `/mcp`, where OAuth's metadata is, and any missing scope.",
)
REDIRECT = _header("Location", "The client's redirect URI, with `code` or `error`.", required=True)
COOKIE = _header("Set-Cookie", "Ties the page's form to this browser, or signs it in.")
PAGE = _header("Content-Security-Policy", "Lets nothing load from elsewhere.", required=True)
