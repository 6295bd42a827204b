"""XMemo's features that this server does not have, so that its clients can say so."""

import re
from typing import Literal

from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, NO_SCOPE, Tool, operation
from memory_api.declarations.requests import Input
from memory_api.errors import NotFound
from memory_api_common.replies.fields import Reply

# Each with its routes, and what to do instead.
_FEATURES = {
    "ledger": ("/ledger|/expenses", "Save an expense as a memory"),
    "documents": ("/documents|/from-document", "Add the text as a knowledge item"),
    "relationships": ("/relationships", "A memory's history shows what it superseded"),
    "dream runs": ("/me/dream/", "Nothing here rewrites memories by itself"),
    "cloud skills": ("/skills", "Keep a skill's text as a memory"),
}


def refusal(feature: str) -> NotFound:
    """A 404, since clients take a 501 for an outage and try again."""
    message = f"This server does not support XMemo's {feature}. {_FEATURES[feature][1]}."
    return NotFound(message, code="not_supported")


def unknown_route(path: str) -> NotFound:
    for feature, (routes, _) in _FEATURES.items():
        if re.search(routes, path):
            return refusal(feature)
    return NotFound("no such route, or not with this method. /docs lists the routes")


class DreamSettings(Reply):
    enabled: bool
    mode: Literal["unsupported"]


@operation({"GET /me/dream/settings": "getDreamSettings"}, scope=NO_SCOPE, audience=KEYS_AND_USERS)
def dream_settings(access: Access, request: Input) -> DreamSettings:
    """Say that there are no dream runs.

    XMemo's CLI then stops with a clear message.
    """
    return DreamSettings(enabled=False, mode="unsupported")


class _Anything(Input):
    model_config = Input.model_config | {"extra": "ignore"}


@operation(
    {},
    scope=NO_SCOPE,
    audience=KEYS_AND_USERS,
    tools=[Tool("add_expense", "Add an expense", "", is_listed=False)],
)
def add_expense(access: Access, request: _Anything) -> str:
    """XMemo's prompts name this tool."""
    raise refusal("ledger")
