"""The agent operations' part of the description, from their declarations."""

import re
from typing import get_args

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from memory_api.api import catalog, inputs
from memory_api.api.openapi import headers, refusals
from memory_api.api.openapi.declaration import Answer, Json, Route, Tag
from memory_api.api.openapi.reply_schemas import REFERENCE
from memory_api.declarations.operation import Audience, Operation
from memory_api.declarations.requests import (
    ATTRIBUTION_HEADERS,
    Attributed,
    Input,
    Versioned,
    Write,
)

_TAGS = {
    "Memories": "Remember, recall, change and forget",
    "Knowledge": "Documents that agents search and cite",
    "Import and export": "Move memories and knowledge in and out",
    "Work in progress": "Working state, events, reminders and snapshots, which are memories too",
    "Keys and connections": "List, make and end your own, and see who changed what",
    "Teams": "Share memories with other people",
    "Webhooks": "Have an address told when the feed changes",
    "XMemo's clients": "What its skill script and its CLI call",
    "Agent credentials": "Tokens for end users, device login and temporary agents",
}
_REFUSED_BY_AUDIENCE = {
    Audience.KEYS: [401, 403, 429],
    Audience.TEMPORARY_AGENTS: [428],
    Audience.AGENTS_BEING_CLAIMED: [401, 429],
}


class _Plain(GenerateJsonSchema):
    """Null counts as absent in every field, which the description says once."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def described(schemas: Json) -> list[Tag]:
    """The requests' models are added to `schemas`."""
    routes: dict[str, list[Route]] = {tag: [] for tag in _TAGS}
    for tag, operation in catalog.OPERATIONS:
        if operation.routes:
            routes[tag].append(_operation(operation, schemas))
    return [Tag(tag, description, routes[tag]) for tag, description in _TAGS.items()]


def _operation(operation: Operation, schemas: Json) -> Route:
    route, name = next(iter(operation.routes.items()))
    key, *aliases = (catalog.served_as(each)[0] for each in operation.routes)
    summary, description = operation.prose
    if operation.usual_scopes:
        description += (
            f"\n\nNeeds `{'` and `'.join(operation.usual_scopes)}`. Budget: `{operation.budget}`."
        )
    statuses = [n for each in operation.audience for n in _REFUSED_BY_AUDIENCE.get(each, ())]
    statuses += [error.status for error in operation.errors]
    # Whatever has a budget needs Redis, which can fail.
    statuses += [500, 503] * (429 in statuses)
    statuses += [400, 413, 422] * bool(operation.request.model_fields)
    statuses += [404] * ("{id}" in route)
    statuses += [409] * issubclass(operation.request, Write)
    statuses += [412] * issubclass(operation.request, Versioned)
    answers = refusals.agents(*statuses)

    replies = get_args(operation.reply) or (operation.reply,)
    answers[operation.status] = Answer("It succeeded.", operation.reply)
    if operation.status == 201 and "outcome" in replies[0].__struct_fields__:
        answers[200] = Answer("It was there already.", operation.reply)
    is_versioned = "version" in replies[0].__struct_fields__
    return Route(
        key,
        name,
        summary,
        description,
        answers,
        security=_security(operation),
        headers=headers.AUDITED | (headers.VERSIONED if is_versioned else {}),
        aliases=aliases,
        **_request(route, operation, schemas),
    )


def _security(operation: Operation) -> list[Json]:
    needed = operation.usual_scopes
    schemes: dict[Audience, list[Json]] = {
        Audience.KEYS: [{"ApiKey": needed}, {"ApiKeyAsBearer": needed}],
        Audience.USER_TOKENS: [{"UserToken": needed}],
        Audience.TEMPORARY_AGENTS: [{"TemporaryToken": []}],
        Audience.AGENTS_BEING_CLAIMED: [{"TemporaryToken": []}],
    }
    return [scheme for each in operation.audience for scheme in schemes.get(each, ())]


def _request(route: str, operation: Operation, schemas: Json) -> Json:
    shape = operation.request
    if not shape.model_fields:
        return {}
    model = shape.model_json_schema(
        ref_template=REFERENCE.format(name="{model}"), schema_generator=_Plain
    )
    schemas |= model.get("$defs", {})
    # What must be given comes first.
    required = model.get("required", [])
    fields = {name: model["properties"][name] for name in (*required, *model["properties"])}
    parameters = [
        _parameter(name, "path", fields.pop(shape.path_id if name == "id" else name), True)
        for name in re.findall(r"{(\w+)}", route)
    ]
    parameters += _headers(shape)
    if route.startswith(("GET", "DELETE")):
        parameters += [_parameter(n, "query", field, n in required) for n, field in fields.items()]
        return {"parameters": parameters}
    required = [name for name in required if name in fields]
    name = f"{shape.__name__}Request"
    schemas[name] = {"type": "object", "properties": fields, "required": required}
    schemas[name]["additionalProperties"] = shape.model_config.get("extra") != "forbid"
    schema = {"$ref": REFERENCE.format(name=name)}
    content = {"application/json": {"schema": schema, "example": operation.example}}
    return {"parameters": parameters, "body": {"required": bool(required), "content": content}}


def _headers(shape: type[Input]) -> list[Json]:
    sets = ATTRIBUTION_HEADERS if issubclass(shape, Attributed) else {}
    if issubclass(shape, Write):
        sets = sets | dict.fromkeys(inputs.IDEMPOTENCY_HEADERS, "idempotency_key")
    if issubclass(shape, Versioned):
        sets = sets | {"If-Match": "expected_version"}
    return [
        _parameter(header, "header", {"type": "string", "description": f"Sets `{field}`."}, False)
        for header, field in sets.items()
    ]


def _parameter(name: str, place: str, field: Json, required: bool) -> Json:
    schema = dict(field)
    parameter = {"name": name, "in": place, "description": schema.pop("description")}
    if schema.get("type") == "object":
        schema = {"type": "string", "contentMediaType": "application/json"}
    return parameter | {"required": required, "schema": schema}
