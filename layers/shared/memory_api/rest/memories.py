"""Routes about memories."""

from memory_api.auth.caller import Surface
from memory_api.content import context, memories, recall, requests
from memory_api.rest.operation import Operation
from memory_api.web.endpoint import Route

_RECALL = Operation(recall.recall, requests.Recall, "memory_search", Surface.SANDBOX)

ROUTES: dict[str, Route] = {
    "POST /remember": Operation(
        memories.remember, requests.Remember, "memory_write", Surface.SANDBOX, status=201
    ),
    "GET /recall": _RECALL,
    "GET /memories/search": _RECALL,
    "POST /recall/context": Operation(
        context.recall_context, requests.RecallContext, "memory_search"
    ),
    "POST /projects/{project_id}/context": Operation(
        context.project_context, requests.ProjectContext, "memory_search"
    ),
    "GET /memories": Operation(recall.list_memories, requests.ListMemories),
    "GET /memories/{id}": Operation(memories.get_memory, requests.GetMemory),
    "GET /memories/{id}/explain": Operation(memories.explain_memory, requests.ExplainMemory),
    "PATCH /memories/{id}": Operation(
        memories.update_memory, requests.UpdateMemory, "memory_write"
    ),
    "POST /memories/{id}/forget": Operation(
        memories.forget_memory, requests.ForgetMemory, "memory_write"
    ),
    "POST /memories/{id}/restore": Operation(
        memories.restore_memory, requests.RestoreMemory, "memory_write"
    ),
}
