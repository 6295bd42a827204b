"""An error as a page that says what to do next, and gives back what was typed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from memory_api.console import forms, rendering
from memory_api.console.rendering import HOME
from memory_api.errors import ApiError, InsufficientScope, OverBudget, Unprocessable
from memory_api.feed import obstacles
from memory_api.web.messages import Request, Response

_TITLES = {401: "You are signed out", 403: "That is not allowed", 404: "That is not here"}
_CAUSES = {
    "version_conflict": "Someone changed this after you opened it, so nothing was changed.",
    "superseded": "A newer memory has replaced this one. Edit that, or restore this one first.",
    "semantic_key_taken": "A newer memory has taken this one's place. Delete that one first.",
    "invalid_memory_id": "That is not the address of a memory.",
}
_LABELS = {
    "content": "The text", "path": "The path", "path_prefix": "The path", "bucket": "The namespace",
    "user_id": "The user", "agent_id": "The agent", "query": "The search", "title": "The title",
    "name": "The name", "description": "The description", "label": "The label", "url": "The URL",
    "invitee": "The email address", "role": "The role", "since": "The first day",
    "until": "The last day",
}  # fmt: skip
_CONNECT_AGAIN = (
    "Go back to the app or agent, and start connecting again. If that fails too, remove this server"
    " from the app and add it afresh."
)


def approval_error(error: ApiError, request: Request) -> Response:
    next_step = _waiting(error, request) or _CONNECT_AGAIN
    return rendering.notice("That did not work", _cause(error), error.status, next_step=next_step)


def sign_in_error(error: ApiError, request: Request) -> Response:
    # Pressing Back after signing in lands here too, so the page offers the console.
    more = {"next_step": _waiting(error, request), "way_on": (HOME, "Go to the console")}
    return rendering.notice("That sign-in did not work", _cause(error), error.status, **more)


def console_error(error: ApiError, request: Request) -> Response:
    if request.method == "GET" and "hx-request" in request.headers:
        return Response("Updates are paused, and will go on shortly.", error.status, "text/plain")
    if request.method == "GET" and error.reason == obstacles.BACKLOG:
        text = "Many memories have just been stored. This page reloads until it has them all."
        waiting = rendering.notice("Catching up", text)
        waiting.headers["refresh"] = "1"
        return waiting
    way_on, unsaved = (HOME, "Go to the console"), None
    if request.path.rstrip("/") == HOME and not request.query_string and error.status == 403:
        way_on = (f"{HOME}/sign-in", "Sign in with another credential")
    if request.method == "POST":
        if last := forms.last_page(request):
            way_on = (last, "Open the page again")
        with suppress(ApiError):
            unsaved = forms.read(request)["content"]
    return rendering.notice(
        _TITLES.get(error.status, "That did not work"),
        _cause(error),
        error.status,
        next_step=_waiting(error, request),
        way_on=way_on,
        unsaved=unsaved,
    )


def _cause(error: ApiError) -> str:
    match error:
        case InsufficientScope():
            return f"This needs an API key with the scope `{error.scope}`."
        case Unprocessable():
            return " ".join(map(_plainly, error.problems))
        case _ if error.status == 401:
            return "Your session has ended, so nothing was changed."
        case _ if error.code in _CAUSES:
            return _CAUSES[error.code]
        case _ if error.status >= 500:
            # An outage's own message is advice for programs.
            return "The server could not answer."
    # A file's name keeps its case.
    sentence = re.sub(r"^[a-z](?=[a-z']* )", lambda first: first[0].upper(), error.message)
    return f"{sentence.removesuffix('.')}."


def _plainly(problem: Mapping[str, Any]) -> str:
    """A request's own message names the API's fields and types."""
    name = str([*problem["loc"], ""][0] if len(problem["loc"]) < 2 else problem["loc"][-1])
    kind, message = str(problem["type"]), str(problem["msg"])
    if name not in _LABELS:
        return "Part of this page's address or form is not valid. Open the page again."
    if "too_long" in kind:
        most = re.search(r"\d[\d,]* \w+", message)
        return f"{_LABELS[name]} is too long.{f' It may have {most[0]}.' if most else ''}"
    if kind in ("missing", "string_too_short", "too_short"):
        return f"{_LABELS[name]} cannot be blank."
    if kind == "value_error":
        return f"{message.removeprefix('Value error, ')}."
    return f"{_LABELS[name]} cannot be used as it is written."


def _waiting(error: ApiError, request: Request) -> str | None:
    if isinstance(error, OverBudget):
        return f"Wait {error.retry_after} seconds, then reload this page."
    if error.status >= 500:
        return (
            "Reload this page in a moment. If it goes on, give whoever runs this server the request"
            f" id {request.id}."
        )
    return None
