"""One of mem0's requests, and which of its options we may pass over."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from memory_api.adapters.mem0.filters import Json
from memory_api.declarations.access import Call
from memory_api.declarations.invocation import invoke
from memory_api.declarations.operation import Operation
from memory_api.declarations.requests import Input, validated
from memory_api.errors import BadRequest

# Ignoring these changes neither what is kept nor who sees it.
_HARMLESS = frozenset({
    "async_mode", "custom_categories", "enable_graph", "fields", "infer", "keyword_search",
    "latest_only", "output_format", "rerank", "version",
})  # fmt: skip


class Asked(NamedTuple):
    call: Call
    # From the query and the body.
    options: Json

    def only(self, *known: str) -> Json:
        return known_options(self.options, known)

    def run(self, operation: Operation, shape: type[Input] | None = None, /, **values: Any) -> Any:
        return invoke(self.call, operation, lambda: validated(shape or operation.request, values))


def known_options(options: object, known: Iterable[str]) -> Json:
    """Any other is refused, unless it is harmless or turned off."""
    if not isinstance(options, dict):
        raise BadRequest("Expected a JSON object")
    for name in sorted(options.keys() - _HARMLESS.union(known)):
        if options[name] not in (None, False, "false", [], {}):
            raise BadRequest(
                f"The option {name[:40]!r} is not supported, and to ignore it could"
                " change the result",
                code="not_supported",
            )
    return {name: options[name] for name in known if name in options}


def whole_number(options: Json, name: str, default: int) -> int:
    text = str(default if options.get(name) is None else options[name]).strip()
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text)):
        raise BadRequest(f"{name} must be a whole number above 0")
    return int(text)


def is_on(options: Json, name: str) -> bool:
    return str(options.get(name)).lower() == "true"
