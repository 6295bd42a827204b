"""The refusals that routes share, in each of the shapes that an error can have."""

from collections.abc import Callable
from dataclasses import replace

from memory_api.api.openapi import headers
from memory_api.api.openapi.declaration import Answer, Json
from memory_api.oauth.replies import OAuthError
from memory_api.web import replies
from memory_api.web.error_replies import PROBLEM_JSON
from memory_api.web.replies import AgentError, Error, Problem

HTML = {"text/html": str}

_TOO_LARGE = "The body is too large."
_OVER_BUDGET = "A budget is used up."
_FAILED = "The server failed."
_NO_STORE = "PostgreSQL or Redis gave no answer."


def _shared(
    shape: str, usual_headers: Json, answers: dict[int, Answer]
) -> Callable[..., dict[int, Answer]]:
    """A function that picks some of these by their statuses."""

    def named(status: int) -> Answer:
        own = answers[status].headers | (headers.RETRY if status in (429, 503) else {})
        return replace(answers[status], headers=usual_headers | own, shared_as=f"{shape}{status}")

    return lambda *statuses: {status: named(status) for status in statuses}


def _or_problem(model: type = AgentError, problem: type = Problem) -> Json:
    return {"application/json": model, PROBLEM_JSON: problem}


read_api = _shared(
    "Read",
    headers.METERED,
    {
        400: Answer("A parameter, cursor or body is not valid. The message says why.", Error),
        401: Answer(
            "The credential is missing, wrong, expired or revoked, or a signed request is a replay"
            " or could not be checked for one. There is no body; the log has the cause.",
            headers=headers.AUTH_ERROR | headers.MAY_RETRY,
        ),
        403: Answer(
            "The credential is another owner's or lacks the scope, or the account is deactivated.",
            Error,
        ),
        404: Answer("The owner has no such memory, or it was deleted.", Error),
        413: Answer(_TOO_LARGE, Error),
        415: Answer("`Content-Type` is not `application/json`.", Error),
        422: Answer("A field is missing or of the wrong type.", Error),
        426: Answer("A signed request has no `x-nonce`. Upgrade the SDK. There is no body."),
        429: Answer(f"{_OVER_BUDGET} The refused request costs nothing.", replies.OverBudgetError),
        500: Answer(
            f"{_FAILED} The message holds the request's id.",
            Error,
            headers.AUTH_ERROR | headers.MAY_RETRY,
        ),
        503: Answer(
            "PostgreSQL, Redis or the chain gave no answer, or the service is not yet set up.",
            Error,
            headers.AUTH_ERROR,
        ),
    },
)
agents = _shared(
    "Agent",
    headers.AUDITED,
    {
        400: Answer("The query cannot be decoded, or a memory's id is not a UUID.", _or_problem()),
        401: Answer(
            "The credential is missing, wrong, expired, revoked, or not of this route's kind.",
            _or_problem(),
            headers.CHALLENGE,
        ),
        403: Answer(
            "The credential lacks the scope or the team role, the space is full, a temporary agent"
            " may not do this, or `/mcp` was called from an origin that is not allowed.",
            _or_problem(),
            headers.CHALLENGE,
        ),
        404: Answer("This owner has no such thing.", _or_problem()),
        409: Answer(
            "The idempotency key was used for another request, the version is stale, the memory is"
            " superseded, the semantic key is taken, or no claim can be answered.",
            _or_problem(),
        ),
        412: Answer("The version in `If-Match` is stale.", _or_problem()),
        413: Answer(_TOO_LARGE, _or_problem()),
        422: Answer("Fields are wrong or unknown.", _or_problem(replies.WrongFieldsError)),
        428: Answer(
            "A person has claimed this temporary agent, which must now confirm or deny that.",
            _or_problem(replies.ClaimWaitingError),
        ),
        429: Answer(
            "A budget is used up, or too many of the owner's requests are running at once.",
            _or_problem(replies.AgentOverBudgetError, replies.OverBudgetProblem),
        ),
        500: Answer(_FAILED, _or_problem()),
        503: Answer(f"{_NO_STORE} A write may still have happened.", _or_problem()),
    },
)
oauth = _shared(
    "OAuth",
    headers.METERED,
    {
        400: Answer("The request, or its code or token, is not valid.", OAuthError),
        401: Answer("The client or its secret is wrong.", OAuthError, headers.CHALLENGE),
        413: Answer(_TOO_LARGE, OAuthError),
        429: Answer(_OVER_BUDGET, OAuthError),
        500: Answer(_FAILED, OAuthError),
        503: Answer(_NO_STORE, OAuthError),
    },
)
pages = _shared(
    "Page",
    headers.METERED | headers.PAGE | headers.COOKIE,
    {
        400: Answer("The request is not valid.", HTML),
        403: Answer("The key is not valid or not enough, or the form is not the page's.", HTML),
        404: Answer("The code is unknown.", HTML),
        409: Answer("This can no longer be done.", HTML),
        413: Answer(_TOO_LARGE, HTML),
        429: Answer(_OVER_BUDGET, HTML),
        500: Answer(_FAILED, HTML),
        503: Answer(_NO_STORE, HTML),
    },
)
