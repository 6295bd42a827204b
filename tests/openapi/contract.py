"""Holds an exchange against the description."""

import json
from urllib.parse import parse_qsl

from jsonschema import Draft202012Validator

from memory_api.api import catalog, rest
from memory_api.api.openapi import document
from memory_api.console import site
from memory_api_cli.server.events import reply_body

DOCUMENT = json.loads(json.dumps(document.build()))
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
}
# The listed operation behind each route, whether or not that route is the listed one.
SERVED = {
    route: operation
    for key, operation in OPERATIONS.items()
    for route in (key, *operation.get("x-aliases", ()))
}
_FIRST, _SECOND = catalog.PREFIXES
SERVED |= {
    key.replace(f" {_FIRST}/", f" {_SECOND}/"): operation
    for key, operation in SERVED.items()
    if key in rest.ROUTES
}
# What HTTP and browsers define, and a caller's own code does not read.
GENERAL_HEADERS = {
    "allow", "cache-control", "content-encoding", "content-length", "content-type", "pragma",
    "referrer-policy", "vary", "x-content-type-options", "x-frame-options",
    "access-control-allow-origin", "access-control-expose-headers",
}  # fmt: skip

_VALIDATOR = Draft202012Validator(DOCUMENT, format_checker=Draft202012Validator.FORMAT_CHECKER)


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return DOCUMENT["components"][kind][name]


def validate(value, schema):
    _VALIDATOR.evolve(schema=schema).validate(value)


def route_of(event):
    """The operation's key and its path's values. Agents' routes share one route of the gateway."""
    if event["routeKey"] in SERVED:
        return event["routeKey"], event.get("pathParameters", {})
    method, path = event["requestContext"]["http"]["method"], event["rawPath"]
    return (site.LINKS, {}) if f"{method} {path}" == site.LINKS else rest.route_of(method, path)


def check_reply(key, reply):
    replies = SERVED[key]["responses"]
    assert str(reply.status_code) in replies, f"{key}: {reply.status_code} is not described"
    described = resolved(replies[str(reply.status_code)])

    headers = {name.lower(): resolved(header) for name, header in described["headers"].items()}
    unknown = reply.headers.keys() - headers.keys() - GENERAL_HEADERS
    assert not unknown, f"{key} {reply.status_code}: {unknown} not described"
    for name, header in headers.items():
        if header.get("required") or name in reply.headers:
            assert name in reply.headers, f"{key} {reply.status_code}: {name} is missing"
            _validate_text(reply.headers[name], header["schema"])

    if "content" not in described:
        assert not reply.content, f"{key} {reply.status_code}: a body is not described"
        return
    media_type = reply.headers.get("content-type", "").partition(";")[0]
    assert media_type in described["content"], f"{key} {reply.status_code}: {media_type!r}"
    body = reply.json() if media_type.endswith("json") else reply.text
    validate(body, described["content"][media_type]["schema"])


def check_request(key, path_values, event):
    """For a request that succeeded: the description must have allowed it."""
    operation = SERVED[key]
    given = {"path": path_values}
    given["query"] = dict(parse_qsl(event["rawQueryString"]))
    for place, values in given.items():
        described = {p["name"]: p for p in operation.get("parameters", ()) if p["in"] == place}
        required = {name for name, parameter in described.items() if parameter.get("required")}
        assert required <= values.keys() <= described.keys(), key
        for name, text in values.items():
            _validate_text(text, described[name]["schema"])
    content = operation.get("requestBody", {}).get("content", {})
    if (body := reply_body(event)) and "application/json" in content:
        schema = resolved(content["application/json"]["schema"])
        validate(json.loads(body), schema | {"additionalProperties": False})


def _validate_text(text, schema):
    validate(text if schema["type"] == "string" else json.loads(text), schema)
