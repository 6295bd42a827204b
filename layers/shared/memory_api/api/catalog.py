"""Every agent operation. Declaring one in a module that is listed here gives it its routes."""

from memory_api.account import (
    audit_trail,
    device_login,
    end_users,
    self_service,
    teams,
    temporary_agents,
)
from memory_api.adapters import chatgpt
from memory_api.adapters.mem0 import routes as mem0
from memory_api.adapters.xmemo import discovery, events, identity, not_ours, reminders, skill, state
from memory_api.declarations.operation import declared_in
from memory_api.knowledge import bases, items, searching
from memory_api.memories import (
    context,
    forgetting,
    history,
    messages,
    reading,
    recall,
    stats,
    writing,
)
from memory_api.push import webhooks
from memory_api.transfer import exporting, importing

# XMemo's clients use both.
PREFIXES = ("/v1", "/api/v1")

_MODULES = {
    "Memories": (writing, messages, forgetting, recall, context, reading, history, stats, chatgpt),
    "Knowledge": (bases, items, searching),
    "Import and export": (importing, exporting),
    "Work in progress": (state, events, reminders),
    "Keys and connections": (self_service, audit_trail),
    "Teams": (teams,),
    "Webhooks": (webhooks,),
    "Agent credentials": (end_users, temporary_agents, device_login),
    "XMemo's clients": (skill, identity, discovery, not_ours),
}
# Each with its tag in OpenAPI.
OPERATIONS = [
    (tag, declared)
    for tag, modules in _MODULES.items()
    for module in modules
    for declared in declared_in(module)
]
MEM0_PREFIX, serve_mem0 = f"{mem0.PREFIX}/", mem0.serve
unknown_route = not_ours.unknown_route


def served_as(route: str) -> list[str]:
    """A declared route under each prefix. A well-known path has none."""
    if " /.well-known/" in route:
        return [route]
    return [route.replace(" ", f" {prefix}") for prefix in PREFIXES]
