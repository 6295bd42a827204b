"""The agent operations' part of the description, from their declarations."""

import re
from typing import Any, get_args

import msgspec
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from memory_api.api import catalog, inputs
from memory_api.declarations.operation import Audience, Operation
from memory_api.declarations.replies import Reply
from memory_api.declarations.requests import Attributed, Input, Versioned, Write

Json = dict[str, Any]

SECOND_PREFIX_TAG = "Under api"

_REFERENCE = "#/components/schemas/{name}"
# The shared replies of source/agents.yaml.
_REFUSALS = {
    400: "AgentBadRequest", 401: "AgentUnauthenticated", 403: "AgentForbidden",
    404: "AgentNotFound", 409: "AgentConflict", 412: "AgentStale", 413: "AgentTooLarge",
    422: "AgentWrongFields", 428: "ClaimWaiting", 429: "AgentOverBudget", 500: "AgentFailed",
    503: "AgentUnavailable",
}  # fmt: skip
_REFUSED_BY_AUDIENCE = {
    Audience.KEYS: [401, 403, 429, 500, 503],
    Audience.KEYS_AND_TEMPORARY_AGENTS: [401, 403, 428, 429, 500, 503],
    Audience.TEMPORARY_AGENTS: [401, 429, 500, 503],
    Audience.ANYONE: [],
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


def described(schemas: Json) -> dict[str, Json]:
    """Every route, and then each again under the second prefix. Models are added to `schemas`."""
    first, second = {}, {}
    for tag, operation in catalog.OPERATIONS:
        for route, name in operation.routes.items():
            description = _operation(route, operation, schemas)
            key, *again = catalog.served_as(route)
            first[key] = {"tags": [tag], "operationId": name} | description
            for key in again:
                naming = {"tags": [SECOND_PREFIX_TAG], "operationId": f"{name}UnderApi"}
                second[key] = naming | description
    return first | second


def _operation(route: str, operation: Operation, schemas: Json) -> Json:
    summary, description = operation.prose
    if operation.scope:
        description += (
            f"\n\nNeeds `{'` and `'.join(operation.usual_scopes)}`. Budget: `{operation.budget}`."
        )
    statuses = [*_REFUSED_BY_AUDIENCE[operation.audience], *(e.status for e in operation.errors)]
    statuses += [400, 413, 422] * bool(operation.request.model_fields)
    statuses += [409] * issubclass(operation.request, Write)
    statuses += [412] * issubclass(operation.request, Versioned)
    responses: dict[int, Json] = {
        n: {"$ref": f"#/components/responses/{_REFUSALS[n]}"} for n in statuses
    }

    replies = get_args(operation.reply) or (operation.reply,)
    schema = _reply_schema(replies, schemas)
    responses[operation.status] = {"description": "It succeeded.", "schema": schema}
    if operation.status == 201 and "outcome" in replies[0].__struct_fields__:
        responses[200] = {"description": "It was there already.", "schema": schema}
    return {
        "summary": summary,
        "description": description,
        "security": _security(operation),
        "headers": ["metered", "audited"]
        + ["versioned"] * ("version" in replies[0].__struct_fields__),
        "responses": responses,
        **_request(route, operation, schemas),
    }


def _security(operation: Operation) -> list[Json]:
    needed = operation.usual_scopes
    keys: list[Json] = [{"ApiKey": needed}, {"ApiKeyAsBearer": needed}]
    temporary: list[Json] = [{"TemporaryToken": []}]
    return {
        Audience.KEYS: keys,
        Audience.KEYS_AND_TEMPORARY_AGENTS: keys + temporary,
        Audience.TEMPORARY_AGENTS: temporary,
        Audience.ANYONE: [],
    }[operation.audience]


def _reply_schema(replies: tuple[type[Reply], ...], schemas: Json) -> Json:
    """Each model is closed, and requires all that is always sent."""
    choices, components = msgspec.json.schema_components(replies, ref_template=_REFERENCE)
    for model in _descendants(Reply):
        if schema := components.get(model.__name__):
            del schema["title"]
            omits_defaults = model.__struct_config__.omit_defaults
            schema["additionalProperties"] = False
            schema["required"] = [
                field.name
                for field in msgspec.structs.fields(model)
                if field.required or not (omits_defaults or field.default is msgspec.UNSET)
            ]
            for each in schema["properties"].values():
                each.pop("default", None)
    for name, component in components.items():
        assert schemas.setdefault(name, component) == component, f"two replies are named {name}"
    return {"oneOf": list(choices)} if len(choices) > 1 else choices[0]


def _descendants(model: type[Reply]) -> list[type[Reply]]:
    return [each for child in model.__subclasses__() for each in (child, *_descendants(child))]


def _request(route: str, operation: Operation, schemas: Json) -> Json:
    shape = operation.request
    if not shape.model_fields:
        return {}
    model = shape.model_json_schema(
        ref_template=_REFERENCE.format(name="{model}"), schema_generator=_Plain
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
    schema = {"$ref": _REFERENCE.format(name=name)}
    body = {"required": bool(required), "schema": schema, "example": operation.example}
    return {"parameters": parameters, "requestBody": body}


def _headers(shape: type[Input]) -> list[Json]:
    sets = inputs.ATTRIBUTION_HEADERS if issubclass(shape, Attributed) else {}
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
