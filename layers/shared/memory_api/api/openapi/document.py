"""Puts the routes together as one OpenAPI document."""

from pathlib import Path

from memory_api.api.openapi import (
    assistants,
    headers,
    operations,
    read_api,
    security,
    service,
    sign_in_pages,
)
from memory_api.api.openapi.declaration import Answer, Json, Route
from memory_api.api.openapi.reply_schemas import schema_of
from memory_api.config.settings import settings
from memory_api_common import VERSION


def build() -> Json:
    components: Json = {"schemas": {}, "responses": {}, "headers": {}}
    tags = [read_api.READS, read_api.TOKENS, read_api.SDK, service.SERVICE]
    if settings().agent_api:
        tags[3:3] = [assistants.MCP, assistants.OAUTH, sign_in_pages.PAGES]
        tags[1:1] = operations.described(components["schemas"])
    paths: Json = {}
    for tag in tags:
        for route in tag.routes:
            method, path = route.key.split()
            operation = {"tags": [tag.name]} | _operation(route, components)
            paths.setdefault(path, {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Memory API",
            "version": VERSION,
            "summary": "AI agents' memories, and a change feed that keeps a copy of them complete.",
            "description": Path(__file__).with_name("introduction.md").read_text("utf-8"),
        },
        "servers": [{"url": "/"}],
        "tags": [{"name": tag.name, "description": tag.description} for tag in tags],
        "paths": paths,
        "components": components | {"securitySchemes": security.SCHEMES},
    }


def _operation(route: Route, components: Json) -> Json:
    operation: Json = {
        "operationId": route.operation_id,
        "summary": route.summary,
        "description": route.description,
        "security": list(route.security),
        "parameters": list(route.parameters),
        "responses": {
            str(status): _response(answer, route, components)
            for status, answer in sorted(route.answers.items())
        },
    }
    if route.body:
        operation["requestBody"] = route.body
    if route.aliases:
        operation["description"] += f"\n\nAlso served as `{'` and `'.join(route.aliases)}`."
        operation["x-aliases"] = list(route.aliases)
    return operation


def _response(answer: Answer, route: Route, components: Json) -> Json:
    if answer.shared_as is None:
        return _in_full(answer, route.headers, components)
    if answer.shared_as not in components["responses"]:
        components["responses"][answer.shared_as] = _in_full(answer, {}, components)
    return {"$ref": f"#/components/responses/{answer.shared_as}"}


def _in_full(answer: Answer, more_headers: Json, components: Json) -> Json:
    sent = headers.ALWAYS | more_headers | answer.headers
    components["headers"] |= sent
    response: Json = {
        "description": answer.description,
        "headers": {name: {"$ref": f"#/components/headers/{name}"} for name in sent},
    }
    if answer.body is not None:
        bodies = answer.body if isinstance(answer.body, dict) else {"application/json": answer.body}
        response["content"] = {
            media_type: {"schema": schema_of(model, components["schemas"])}
            for media_type, model in bodies.items()
        }
    return response
