"""Every MCP tool. It is apart from the catalog, so that a cold start loads no other operations."""

from memory_api.adapters import chatgpt
from memory_api.adapters.xmemo import events, identity, not_ours, reminders, state
from memory_api.declarations.operation import declared_in
from memory_api.knowledge import searching
from memory_api.memories import context, forgetting, history, reading, recall, stats, writing

_MODULES = (
    writing, forgetting, recall, context, reading, history, stats, chatgpt, searching,
    state, events, reminders, identity, not_ours,
)  # fmt: skip
TOOLS = {
    tool.name: (tool, operation)
    for module in _MODULES
    for operation in declared_in(module)
    for tool in operation.tools
}
