"""A reply's JSON schema, from its model."""

from collections.abc import Iterator
from types import UnionType
from typing import Any, get_args

import msgspec

from memory_api.api.openapi.declaration import Json

REFERENCE = "#/components/schemas/{name}"


def schema_of(reply: Any, schemas: Json) -> Json:
    """Its models are added to `schemas`. Each is closed, and requires all that is always sent."""
    replies = get_args(reply) if isinstance(reply, UnionType) else (reply,)
    choices, components = msgspec.json.schema_components(replies, ref_template=REFERENCE)
    for model in set(_models_in(reply)):
        schema = components[model.__name__]
        del schema["title"]
        omits_defaults = model.__struct_config__.omit_defaults
        schema["additionalProperties"] = getattr(model, "has_other_fields", False)
        schema["required"] = [
            field.encode_name
            for field in msgspec.structs.fields(model)
            if field.required or not (omits_defaults or field.default is msgspec.UNSET)
        ]
        for each in schema["properties"].values():
            each.pop("default", None)
    for name, component in components.items():
        assert schemas.setdefault(name, component) == component, f"two replies are named {name}"
    return {"oneOf": list(choices)} if len(choices) > 1 else choices[0]


def _models_in(annotation: Any) -> Iterator[type[msgspec.Struct]]:
    parts = get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        yield annotation
        parts = tuple(field.type for field in msgspec.structs.fields(annotation))
    for part in parts:
        yield from _models_in(part)
