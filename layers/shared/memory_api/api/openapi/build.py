"""Writes openapi.json (`make openapi`). No function imports this.

The agent operations come from their declarations. For the other routes, the files in `source/` are
OpenAPI, with these short forms:

    !value module:name   a constant of the code, so that it is written once
    !schema Name         a reference to a schema; `!error Name`, to a shared reply
    defaults             what each operation in the file has, unless it says otherwise
    headers              on an operation or a reply: groups of headers, from api.yaml
    schema               on a reply or a request body: its JSON content
    replies              schemas that are closed, with each property required unless `optional`
"""

import json
import pkgutil
from pathlib import Path
from typing import Any

import yaml

from memory_api.api.openapi import DESCRIPTION, operations
from memory_api.api.openapi.operations import Json

SOURCE = Path(__file__).with_name("source")
PARTS = ("read", "tokens", "agents", "assistants", "service")


class _Loader(yaml.SafeLoader):
    pass


def _value(loader: _Loader, node: yaml.ScalarNode) -> object:
    value = pkgutil.resolve_name(node.value)
    return list(value) if isinstance(value, tuple) else value


_Loader.add_constructor("!value", _value)
_Loader.add_constructor("!schema", lambda _, node: {"$ref": f"#/components/schemas/{node.value}"})
_Loader.add_constructor("!error", lambda _, node: {"$ref": f"#/components/responses/{node.value}"})


def description() -> Json:
    document = _load("api")
    groups: dict[str, Json] = document.pop("headers")
    components = document["components"]
    components["headers"] = {
        name: each for group in groups.values() for name, each in group.items()
    }
    paths = document["paths"] = {}

    def reply(source: Json, *more_headers: str) -> Json:
        if "$ref" in source:
            return source
        named = ("always", *more_headers, *source.get("headers", ()))
        headers = {n: {"$ref": f"#/components/headers/{n}"} for g in named for n in groups[g]}
        return _with_content(source) | {"headers": headers}

    for part in map(_load, PARTS):
        components["schemas"] |= _closed(part.get("replies", {})) | part.get("schemas", {})
        components["responses"] |= {n: reply(r) for n, r in part.get("errors", {}).items()}
        if "operations" in part:
            routes = {key: part["defaults"] | each for key, each in part["operations"].items()}
        else:
            routes = operations.described(components["schemas"])
        for key, operation in routes.items():
            headers = operation.pop("headers", ())
            replies = sorted(operation["responses"].items())
            operation["responses"] = {str(status): reply(r, *headers) for status, r in replies}
            if "requestBody" in operation:
                operation["requestBody"] = _with_content(operation["requestBody"])
            method, path = key.split()
            paths.setdefault(path, {})[method.lower()] = operation
    return document


def rendered() -> str:
    return json.dumps(description(), indent=1) + "\n"


def _load(name: str) -> Json:
    part: Json = yaml.load((SOURCE / f"{name}.yaml").read_bytes(), _Loader)
    return part


def _with_content(source: Json) -> Json:
    rest = dict(source)
    content = {name: rest.pop(name) for name in ("schema", "example") if name in rest}
    return rest | ({"content": {"application/json": content}} if content else {})


def _closed(schemas: dict[str, Json]) -> dict[str, Json]:
    return {name: _close(schema) for name, schema in schemas.items()}


def _close(schema: Json) -> Json:
    schema = dict(schema)
    if "items" in schema:
        schema = {"type": "array", **schema, "items": _close(schema["items"])}
    if "properties" in schema:
        optional: Any = schema.pop("optional", ())
        schema = {"type": "object", "additionalProperties": False, **schema}
        schema["properties"] = _closed(schema["properties"])
        schema["required"] = [name for name in schema["properties"] if name not in optional]
    return schema


if __name__ == "__main__":
    DESCRIPTION.write_text(rendered())
