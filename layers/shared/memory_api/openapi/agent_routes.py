"""What the code already says about the agent routes: their fields, limits, statuses and callers.

In source/agents.yaml, `fields` adds words to the models' schemas, for all operations or for one.
`scope` is the scope that an operation needs, and `success` its reply.
"""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from memory_api.auth.caller import Surface
from memory_api.content.requests import Attributed, OperationRequest
from memory_api.rest import credentials, knowledge, memories
from memory_api.rest.operation import Operation

Json = dict[str, Any]

_ROUTES = memories.ROUTES | knowledge.ROUTES | credentials.ROUTES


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


def complete(operations: dict[str, Json], part: Json, schemas: Json) -> dict[str, Json]:
    """Every operation under both prefixes. Request bodies are added to `schemas`."""
    first, second = {}, {}
    for key, source in operations.items():
        operation = _complete(key, dict(source), part, schemas)
        if key not in _ROUTES:
            first[key] = operation
            continue
        first[key.replace(" ", " /v1")] = operation
        second[key.replace(" ", " /api/v1")] = operation | {
            "operationId": f"{operation['operationId']}UnderApi",
            "tags": [part["second_prefix_tag"]],
        }
    return first | second


def _complete(key: str, operation: Json, part: Json, schemas: Json) -> Json:
    route = _ROUTES.get(key)
    shape, id_name = operation.pop("shape", None), "id"
    if isinstance(route, Operation):
        shape, id_name = route.shape, route.id_name
        scope = operation.pop("scope")
        operation["security"] = [{"ApiKey": [scope]}, {"ApiKeyAsBearer": [scope]}]
        operation["description"] += f"\n\nNeeds `{scope}`. Budget: `{route.policy}`."
        replies = part["operation_errors"] | {route.status: operation.pop("success")}
        if route.surface == Surface.SANDBOX:
            operation["security"].append({"TemporaryToken": []})
            replies |= part["sandbox_errors"]
        operation["responses"] = replies | operation.get("responses", {})
    if shape:
        words = part["fields"] | operation.pop("fields", {})
        operation |= _request(key, shape, id_name, words, operation.pop("example", None), schemas)
        if issubclass(shape, Attributed):
            operation["parameters"] += part["attribution_headers"]
        if "idempotency_key" in shape.model_fields:
            operation["parameters"] += part["idempotency_headers"]
    return operation


def _request(
    key: str, shape: type[OperationRequest], id_name: str, words: Json, example: Any, schemas: Json
) -> Json:
    model = shape.model_json_schema(
        ref_template="#/components/schemas/{model}", schema_generator=_Plain
    )
    schemas |= model.get("$defs", {})
    if unexplained := model["properties"].keys() - words.keys():
        raise LookupError(f"{key}: add {unexplained} to `fields` in source/agents.yaml")
    fields = {name: _worded(schema, words[name]) for name, schema in model["properties"].items()}
    # What must be given comes first.
    required = model.get("required", [])
    fields = {name: fields[name] for name in (*required, *fields)}
    parameters = [
        _parameter(name, "path", fields.pop(id_name if name == "id" else name), True)
        for name in re.findall(r"{(\w+)}", key)
    ]
    if key.startswith("GET"):
        parameters += [_parameter(n, "query", field, n in required) for n, field in fields.items()]
        return {"parameters": parameters}
    required = [name for name in required if name in fields]
    name = f"{shape.__name__}Request"
    schemas[name] = {"type": "object", "properties": fields, "required": required}
    schema = {"$ref": f"#/components/schemas/{name}"}
    body = {"required": bool(required), "schema": schema, "example": example}
    return {"parameters": parameters, "requestBody": body}


def _worded(schema: Json, words: str | Json) -> Json:
    """A null among the words removes that keyword."""
    merged = schema | ({"description": words} if isinstance(words, str) else words)
    return {keyword: value for keyword, value in merged.items() if value is not None}


def _parameter(name: str, place: str, field: Json, required: bool) -> Json:
    schema = dict(field)
    parameter = {"name": name, "in": place, "description": schema.pop("description")}
    return parameter | {"required": required, "schema": schema}
