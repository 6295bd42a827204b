"""Gathers an operation's request from the path, the query, the body and the headers."""

from typing import Any

import msgspec

from memory_api.content.requests import Attributed, R, unprocessable, validated
from memory_api.errors import Unprocessable
from memory_api.web.messages import Request

# The largest knowledge item, with every character escaped.
MOST_BODY_BYTES = 6 * 1024 * 1024

_HEADERS = {
    "x-memory-os-agent-id": "agent_id",
    "x-memory-os-agent-instance-id": "agent_instance_id",
}
_IDEMPOTENCY_HEADERS = ("idempotency-key", "x-idempotency-key")


def read(request: Request, shape: type[R], id_name: str = "id") -> R:
    """`id_name` is the field that the path's `{id}` fills."""
    default = "query" if request.method == "GET" else "body"
    values: dict[str, Any] = {} if default == "query" else _body(request)
    places: dict[str, list[str]] = {}

    def take(name: str, value: str, *place: str) -> None:
        """The same field in two places must agree: a guess could write to the wrong space."""
        if values.get(name) not in (None, "", value) and str(values[name]).strip() != value.strip():
            message = f"{name} is given twice, with different values"
            raise unprocessable({"loc": list(place), "msg": message, "type": "conflict"})
        values[name], places[name] = value, list(place)

    for name, value in request.query():
        if value:
            take(name, value, "query", name)
    for name, value in (request.event.get("pathParameters") or {}).items():
        field = id_name if name == "id" else name
        values[field], places[field] = value, ["path", name]
    if issubclass(shape, Attributed):
        values |= (given := attribution(request))
        places |= {name: ["header", header] for header, name in _HEADERS.items() if name in given}
        for header in _IDEMPOTENCY_HEADERS:
            if value := request.headers.get(header, ""):
                take("idempotency_key", value, "header", header)

    try:
        return validated(shape, values)
    except Unprocessable as error:
        problems = []
        for problem in error.problems:
            path: Any = problem["loc"]
            place = places.get(path[0]) if path else None
            problems.append({**problem, "loc": place or [default, *path]})
    raise unprocessable(*problems)


def attribution(request: Request) -> dict[str, str]:
    """The fields of `Attributed` that the request's headers give."""
    return {
        name: value for header, name in _HEADERS.items() if (value := request.headers.get(header))
    }


def _body(request: Request) -> dict[str, Any]:
    """Whatever its Content-Type: `curl -d` calls JSON a form, and no cookie can authorize it."""
    body = request.body(MOST_BODY_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(body, type=dict[str, Any]) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        message = f"The body must be a JSON object in UTF-8: {cause}"
        raise unprocessable({"loc": ["body"], "msg": message, "type": "json_invalid"}) from None
