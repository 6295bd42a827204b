"""How a route is declared for the description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    description: str
    # A model or a union of models, sent as JSON, or one for each media type. None is no body.
    body: Any = None
    headers: Json = field(default_factory=dict)
    # One with a name is described once, and takes no headers from the routes that share it.
    shared_as: str | None = None


@dataclass(frozen=True)
class Route:
    key: str
    operation_id: str
    summary: str
    description: str
    answers: Mapping[int, Answer]
    security: Sequence[Json] = ()
    parameters: Sequence[Json] = ()
    body: Json | None = None
    # Those that any of its answers can have.
    headers: Json = field(default_factory=dict)
    aliases: Sequence[str] = ()


class Tag(NamedTuple):
    name: str
    description: str
    routes: Sequence[Route]


def text(description: str = "", **schema: object) -> Json:
    return {"type": "string", **schema} | ({"description": description} if description else {})


def query(name: str, description: str, *, required: bool = False, **schema: object) -> Json:
    described = {"name": name, "in": "query", "description": description, "required": required}
    return described | {"schema": {"type": "string", **schema}}


def path(name: str, description: str, **schema: object) -> Json:
    return query(name, description, required=True, **schema) | {"in": "path"}


def header(name: str, description: str) -> Json:
    return query(name, description) | {"in": "header"}


def json_body(fields: Json, required: Sequence[str], example: Json) -> Json:
    content = {"schema": _object(fields, required), "example": example}
    return {"required": True, "content": {"application/json": content}}


def form(fields: Json, required: Sequence[str]) -> Json:
    content = {"schema": _object(fields, required)}
    return {"required": True, "content": {"application/x-www-form-urlencoded": content}}


def _object(fields: Json, required: Sequence[str]) -> Json:
    return {"type": "object", "properties": fields, "required": list(required)}
