"""Each limit that the description states is the real one. Random requests rarely land on them."""

import random
from dataclasses import replace

from memory_api.auth import scopes
from tests.openapi.contract import SERVED, resolved

# Their values must also mean something.
NOT_FREE_TEXT = {"team_id", "owner_timezone", "confirmation_token", "device_code", "cursor"}
NEEDS = {"replacement_content": {"mode": "redact"}}


def fields_of(operation):
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            yield "query", parameter["name"], parameter["schema"]
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    for name, schema in resolved(content["schema"])["properties"].items() if content else ():
        yield "body", name, schema


def edges_of(schema):
    """Pairs of the last value that is allowed and the first that is not."""
    if "maximum" in schema:
        yield schema["maximum"], schema["maximum"] + 1
    if "minimum" in schema:
        yield schema["minimum"], schema["minimum"] - 1
    if most := schema.get("maxLength"):
        # Text that does not compress, in the widest characters, is the hardest to index.
        wide = most < 10_000 and "bytes" not in schema.get("description", "")
        letters = [chr(0x20000 + n) for n in range(9000)] if wide else "x"
        text = "".join(random.Random(0).choices(letters, k=most + 1))
        yield text[:-1], text


def test_a_value_at_a_stated_limit_is_taken_and_the_next_is_refused(world):
    edges = [
        (key, place, name, edge)
        for key, operation in SERVED.items()
        if " /api/v1/" not in key
        for place, name, schema in fields_of(operation)
        if name not in NOT_FREE_TEXT
        for edge in edges_of(schema)
    ]
    assert len(edges) > 80

    def status(key, place, name, value):
        call = world.call(key)
        values = getattr(call, place) | NEEDS.get(name, {}) | {name: value}
        if name == "idempotency_key":
            values[name] = (key + value)[: len(value)]
        security = {"ApiKey": scopes.ALL} if "ApiKey" in call.security else call.security
        return world.send(replace(call, security=security, **{place: values})).status_code

    for key, place, name, (last, beyond) in edges:
        # A filter that is allowed may still match nothing.
        assert status(key, place, name, last) in (200, 201, 404, 409), (key, name)
        assert status(key, place, name, beyond) in (400, 422), (key, name)
