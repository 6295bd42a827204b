"""The query parameters of the read routes."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from memory_api.errors import BadRequest
from memory_api.feed.cursor import Listing
from memory_api.web.messages import Request

DEFAULT_LIMIT = 100
LARGEST_LIMIT = 500
LONGEST_NAMESPACE_BYTES = 255

_NAMES = {
    "namespaces": {"updated_after", "limit", "start"},
    "memories": {"updated_after", "limit", "start", "namespace"},
}
_ONLY_FOR_BROWSE = ("order", "agent_id", "status", "expires_before", "cursor")
# Ignoring one of these would give an app every user's memories, as if they were one user's.
_ONLY_FOR_AGENTS = (
    "user_id", "without_user", "session_id", "bucket", "scope", "path", "memory_type", "role",
    "source", "semantic_key", "metadata", "since", "until", "path_prefix", "semantic_key_prefix",
    "agent_id", "status", "team_id",
)  # fmt: skip
_BROWSE_NAMES = (*_ONLY_FOR_BROWSE, "namespace", "limit")
# A `+` that was not escaped arrives as a space.
_SPACE_FOR_PLUS = re.compile(r"(:[0-9.]+) ([0-9]{2}:?[0-9]{2})$")
_INTEGER = re.compile(r"([+-]?)([0-9]+)")


class PageQuery(msgspec.Struct, frozen=True):
    limit: int
    updated_after: str | None
    start_now: bool
    namespace: str | None


class BrowseQuery(msgspec.Struct, frozen=True):
    order: str
    namespace: str | None
    agent_id: str | None
    status: str | None
    expires_before: datetime | None
    limit: int
    cursor: str | None


def page_query(request: Request, listing: Listing) -> PageQuery:
    """Unknown parameters are ignored. A repeated one is ambiguous, so it is refused."""
    given: dict[str, str] = {}
    for name, value in request.query():
        if name in given:
            raise BadRequest("invalid query parameters", reason="parameter_repeated")
        if name in _NAMES[listing]:
            given[name] = value
        elif listing == "memories" and name in _ONLY_FOR_BROWSE:
            advice = ", or send this route's cursor as updated_after" if name == "cursor" else ""
            raise BadRequest(
                f"{name} is a parameter of /v1/owners/{{owner}}/browse: use that{advice}"
            )
        elif name in _ONLY_FOR_AGENTS:
            raise BadRequest(f"the feed has no {name} filter: GET /v1/memories has one")

    cursor, start, namespace = map(given.get, ("updated_after", "start", "namespace"))
    if start is not None and start.strip().lower() != "now":
        raise BadRequest("start must be now")
    if start is not None and cursor is not None:
        raise BadRequest("start=now cannot be used with updated_after")
    return PageQuery(
        # The relayer gives this same message.
        limit=_limit(given.get("limit"), "invalid query parameters"),
        updated_after=None if cursor is None else cursor.strip(),
        start_now=start is not None,
        namespace=None if namespace is None else checked_namespace(namespace),
    )


def browse_query(parameters: Iterable[tuple[str, str]]) -> BrowseQuery:
    given = only(_BROWSE_NAMES, parameters)
    namespace, agent_id, status, before, cursor = map(
        given.get, ("namespace", "agent_id", "status", "expires_before", "cursor")
    )
    if agent_id is not None and not (agent_id.strip() and is_storable(agent_id)):
        raise BadRequest("agent_id must be text that is not blank and has no NUL byte")
    return BrowseQuery(
        order=_choice("order", given.get("order", "newest"), ("newest", "oldest", "expiring")),
        namespace=None if namespace is None else checked_namespace(namespace),
        agent_id=agent_id,
        status=None if status is None else _choice("status", status, ("active", "expired")),
        expires_before=None if before is None else _time("expires_before", before),
        limit=_limit(given.get("limit"), "limit must be a whole number"),
        cursor=None if cursor is None else cursor.strip(),
    )


def wants_namespaces(parameters: Iterable[tuple[str, str]]) -> bool:
    """The one parameter of `summary`."""
    include = only(["include"], parameters).get("include")
    return include is not None and bool(_choice("include", include, ["namespaces"]))


def only(names: Sequence[str], parameters: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A misspelt filter would select everything, so any other name is refused."""
    given: dict[str, str] = {}
    for name, value in parameters:
        if name not in names:
            raise BadRequest(
                f"unknown parameter {name[:40]!a}: this route takes {', '.join(names) or 'none'}",
                reason="parameter_unknown",
            )
        if name in given:
            raise BadRequest(f"{name} is given twice", reason="parameter_repeated")
        given[name] = value
    return given


def is_storable(text: str) -> bool:
    return "\0" not in text and text.encode(errors="replace").decode() == text


def checked_namespace(name: str) -> str:
    """A name is exact: the relayer stores case and spaces as they were written."""
    if not name:
        raise BadRequest("namespace cannot be empty")
    if len(name.encode(errors="surrogatepass")) > LONGEST_NAMESPACE_BYTES:
        raise BadRequest(f"namespace exceeds maximum length of {LONGEST_NAMESPACE_BYTES} bytes")
    if "\0" in name:
        raise BadRequest("namespace contains a NUL byte")
    if not is_storable(name):
        raise BadRequest("namespace is not valid UTF-8")
    return name


def _choice(name: str, text: str, choices: Sequence[str]) -> str:
    choice = text.strip().lower()
    if choice not in choices:
        raise BadRequest(f"{name} must be {' or '.join(choices)}")
    return choice


def _time(name: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(_SPACE_FOR_PLUS.sub(r"\1+\2", text.strip().upper()))
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BadRequest(
            f"{name} must be a date or a time, such as 2030-01-31 or 2030-01-31T12:00:00Z"
        ) from None


def _limit(text: str | None, refusal: str) -> int:
    if text is None:
        return DEFAULT_LIMIT
    match = _INTEGER.fullmatch(text.strip())
    if match is None:
        raise BadRequest(refusal, reason="limit_not_an_integer")
    sign, digits = match[1], match[2].lstrip("0")
    if sign == "-" or not digits:
        raise BadRequest("limit must be positive")
    # Four digits are already past the clamp, and int() refuses very long numbers.
    return min(int(digits[:4]), LARGEST_LIMIT)
