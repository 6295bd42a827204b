"""The operations' tools, as `tools/list` gives them."""

from functools import cache
from typing import Any

from mcp import types

from memory_api.api.tool_catalog import TOOLS
from memory_api.auth.caller import Caller
from memory_api.declarations.invocation import may_call
from memory_api.declarations.operation import Operation, Tool

# Gemini and OpenAI each refuse some of JSON Schema's other keywords.
_TAKEN_BY_EVERY_MODEL = ("type", "description", "enum", "minimum", "maximum")


def listing(caller: Caller) -> list[types.Tool]:
    return [tool for tool in _listed() if may_call(caller, *TOOLS[tool.name])]


@cache
def _listed() -> list[types.Tool]:
    return [
        types.Tool(
            name=tool.name,
            title=tool.title,
            description=tool.description,
            input_schema=_input_schema(tool, operation),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.effect == "reads",
                destructive_hint=tool.effect == "destroys",
                idempotent_hint=tool.repeatable,
                open_world_hint=False,
            ),
        )
        for tool, operation in TOOLS.values()
        if tool.is_listed
    ]


def _input_schema(tool: Tool, operation: Operation) -> dict[str, Any]:
    whole = (tool.request or operation.request).model_json_schema()
    properties = {}
    for name in tool.arguments:
        found = whole["properties"][name]
        # An optional field's null is left out: some models cannot take a union.
        kind = found.get("anyOf", [found])[0] | {"description": found["description"]}
        properties[name] = {key: kind[key] for key in _TAKEN_BY_EVERY_MODEL if key in kind}
    return {"type": "object", "properties": properties, "required": whole.get("required", [])}
