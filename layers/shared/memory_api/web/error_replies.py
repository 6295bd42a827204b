"""The error shapes of the two specifications, and of OAuth."""

from http import HTTPStatus

from memory_api.errors import (
    ApiError,
    ChainUnavailable,
    ConfirmationRequired,
    DatabaseDown,
    InternalError,
    OverBudget,
    RedisDown,
    Unauthenticated,
    Unprocessable,
    UpgradeRequired,
)
from memory_api.web.messages import Request, Response, json_response

PROBLEM_JSON = "application/problem+json"

_INVALID_TOKEN = {
    "title": "Invalid access token",
    "detail": "The presented access token is missing, expired, revoked, or otherwise invalid.",
}


def walrus_error(error: ApiError, request: Request) -> Response:
    body: dict[str, object] = {"error": error.message}
    match error:
        case Unauthenticated() | UpgradeRequired():
            return Response(status=error.status)
        case OverBudget():
            period = "min" if error.window_seconds == 60 else "hour"
            body["layer"] = error.policy
            body["limit"] = f"{error.limit} weighted-requests/{period}"
            body["retry_after_seconds"] = error.retry_after
        case RedisDown():
            body["retry_after_seconds"] = int(error.headers["retry-after"])
        case DatabaseDown():
            # The specification has no 503 for this.
            return walrus_error(InternalError("Internal server error"), request)
        case InternalError() | ChainUnavailable():
            body["error"] = f"{error.message} (traceId: {request.id})"
    return json_response(body, error.status)


def xmemo_error(error: ApiError, request: Request) -> Response:
    body: dict[str, object] = {"detail": error.message}
    if isinstance(error, OverBudget):
        body["category"] = "data_plane"
        body["policy"] = error.policy
        body["limit"] = error.limit
        body["window_seconds"] = error.window_seconds
        body["retry_after_seconds"] = error.retry_after
    # What two kinds of XMemo's clients read in place of `detail`.
    if request.path.endswith("/skill/operations"):
        body |= {"ok": False, "error": {"code": error.code, "message": error.message}}
    elif "/auth/device/" in request.path:
        # A program that waits for a device login gives up at any other code.
        body["error"] = "slow_down" if error.status in (429, 503) else error.code
    particulars: object = None
    if isinstance(error, Unprocessable):
        particulars = error.problems
    elif isinstance(error, ConfirmationRequired):
        particulars = {"errorType": error.code, "confirmation_token": error.confirmation_token}

    if PROBLEM_JSON not in request.headers.get("accept", "").lower():
        return json_response(body | {"detail": particulars or error.message}, error.status)
    body["type"] = f"urn:xmemo:problem:{error.code}"
    body["title"] = HTTPStatus(error.status).phrase
    body["status"] = error.status
    body["code"] = error.code
    if isinstance(error, Unauthenticated):
        body |= _INVALID_TOKEN
    if particulars:
        body["errors"] = particulars
    response = json_response(body, error.status)
    response.content_type = PROBLEM_JSON
    return response


def oauth_error(error: ApiError, request: Request) -> Response:
    """RFC 6749's shape, for what goes wrong before the SDK's handlers have their say."""
    codes = {429: "temporarily_unavailable", 500: "server_error", 503: "temporarily_unavailable"}
    body = {"error": codes.get(error.status, "invalid_request"), "error_description": error.message}
    return json_response(body, error.status)
