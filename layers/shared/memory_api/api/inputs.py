"""Gathers an operation's request from the path, the query, the body and the headers."""

from collections.abc import Mapping
from typing import Any

import msgspec

from memory_api.declarations.requests import (
    ATTRIBUTION_HEADERS,
    Attributed,
    R,
    Versioned,
    Write,
    attribution,
    unprocessable,
    validated,
)
from memory_api.errors import Unprocessable
from memory_api.web.messages import Request

# The largest knowledge item, with every character escaped.
MOST_BODY_BYTES = 6 * 1024 * 1024

IDEMPOTENCY_HEADERS = ("Idempotency-Key", "X-Idempotency-Key")


def read(request: Request, shape: type[R], path_values: Mapping[str, str]) -> R:
    if not shape.model_fields:
        return shape()
    default = "query" if request.method == "GET" else "body"
    values: dict[str, Any] = {} if default == "query" else json_object(request)
    places: dict[str, list[str]] = {}

    def take(name: str, value: str, *place: str) -> None:
        """The same field in two places must agree: a guess could write to the wrong space."""
        if values.get(name) not in (None, "", value) and str(values[name]).strip() != value.strip():
            message = f"{name} is given twice, with different values"
            raise unprocessable({"loc": list(place), "msg": message, "type": "conflict"})
        values[name], places[name] = value, list(place)

    for name, value in request.query():
        # A blank value says nothing, unless the model is to refuse it.
        if value or name in shape.never_blank or name not in values:
            take(name, value, "query", name)
    for name, value in path_values.items():
        field = shape.path_id if name == "id" else name
        values[field], places[field] = value, ["path", name]
    if issubclass(shape, Attributed):
        values |= (given := attribution(request))
        for header, name in ATTRIBUTION_HEADERS.items():
            if name in given:
                places[name] = ["header", header.lower()]
    if issubclass(shape, Write):
        for header in map(str.lower, IDEMPOTENCY_HEADERS):
            if value := request.headers.get(header, ""):
                take("idempotency_key", value, "header", header)
    if issubclass(shape, Versioned) and (tag := request.headers.get("if-match", "*")) != "*":
        take("expected_version", tag.removeprefix("W/").strip('"') or "?", "header", "if-match")

    try:
        return validated(shape, values)
    except Unprocessable as error:
        problems = []
        for problem in error.problems:
            path: Any = problem["loc"]
            place = places.get(path[0]) if path else None
            problems.append({**problem, "loc": place or [default, *path]})
    raise unprocessable(*problems)


def json_object(request: Request) -> dict[str, Any]:
    """Whatever its Content-Type: `curl -d` calls JSON a form, and no cookie can authorize it."""
    body = request.body(MOST_BODY_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        return msgspec.json.decode(body, type=dict[str, Any]) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        message = f"The body must be a JSON object in UTF-8: {cause}"
        raise unprocessable({"loc": ["body"], "msg": message, "type": "json_invalid"}) from None
