"""The query parameters of the two paged routes."""

import re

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
_INTEGER = re.compile(r"([+-]?)([0-9]+)")


class PageQuery(msgspec.Struct, frozen=True):
    limit: int
    updated_after: str | None
    start_now: bool
    namespace: str | None


def page_query(request: Request, listing: Listing) -> PageQuery:
    """Unknown parameters are ignored. A repeated one is ambiguous, so it is refused."""
    given: dict[str, str] = {}
    for name, value in request.query():
        if name in given:
            raise BadRequest("invalid query parameters", reason="parameter_repeated")
        if name in _NAMES[listing]:
            given[name] = value

    cursor, start, namespace = map(given.get, ("updated_after", "start", "namespace"))
    if start is not None and start.strip().lower() != "now":
        raise BadRequest("start must be now")
    if start is not None and cursor is not None:
        raise BadRequest("start=now cannot be used with updated_after")
    return PageQuery(
        limit=_limit(given["limit"]) if "limit" in given else DEFAULT_LIMIT,
        updated_after=None if cursor is None else cursor.strip(),
        start_now=start is not None,
        namespace=None if namespace is None else checked_namespace(namespace),
    )


def checked_namespace(name: str) -> str:
    """A name is exact: the relayer stores case and spaces as they were written."""
    if not name:
        raise BadRequest("namespace cannot be empty")
    if len(name.encode(errors="surrogatepass")) > LONGEST_NAMESPACE_BYTES:
        raise BadRequest(f"namespace exceeds maximum length of {LONGEST_NAMESPACE_BYTES} bytes")
    if "\0" in name:
        raise BadRequest("namespace contains a NUL byte")
    if name.encode(errors="replace").decode() != name:
        raise BadRequest("namespace is not valid UTF-8")
    return name


def _limit(text: str) -> int:
    match = _INTEGER.fullmatch(text.strip())
    if match is None:
        raise BadRequest("invalid query parameters", reason="limit_not_an_integer")
    sign, digits = match[1], match[2].lstrip("0")
    if sign == "-" or not digits:
        raise BadRequest("limit must be positive")
    # Four digits are already past the clamp, and int() refuses very long numbers.
    return min(int(digits[:4]), LARGEST_LIMIT)
