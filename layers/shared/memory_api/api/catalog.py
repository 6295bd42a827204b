"""Every agent operation. Declaring one in a module that is listed here is all that it takes."""

from memory_api.account import device_login, self_service
from memory_api.api import credentials, discovery, not_ours, skill
from memory_api.declarations.operation import Operation
from memory_api.knowledge import bases, items, searching
from memory_api.memories import context, forgetting, history, reading, recall, stats, writing
from memory_api.transfer import exporting, importing
from memory_api.workflow import events, reminders, state

# XMemo's clients use both.
PREFIXES = ("/v1", "/api/v1")

_MODULES = {
    "Memories": (writing, forgetting, recall, context, reading, history, stats),
    "Knowledge": (bases, items, searching),
    "Import and export": (importing, exporting),
    "Work in progress": (state, events, reminders),
    "Keys and connections": (self_service,),
    "Agent credentials": (credentials, device_login),
    "XMemo's clients": (skill, discovery, not_ours),
}
# Each with its tag in OpenAPI.
OPERATIONS = [
    (tag, declared)
    for tag, modules in _MODULES.items()
    for module in modules
    for declared in vars(module).values()
    if isinstance(declared, Operation) and declared.perform.__module__ == module.__name__
]
TOOLS = {tool.name: (tool, operation) for _, operation in OPERATIONS for tool in operation.tools}


def served_as(route: str) -> list[str]:
    """A declared route under each prefix. A well-known path has none."""
    if " /.well-known/" in route:
        return [route]
    return [route.replace(" ", f" {prefix}") for prefix in PREFIXES]
