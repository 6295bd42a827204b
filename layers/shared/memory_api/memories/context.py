"""What was recalled, as text for a prompt."""

from memory_api.auth import scopes
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import InSpace, about
from memory_api.knowledge.searching import best_passages
from memory_api.memories.packing import Pack, text_of
from memory_api.memories.recall import Question, answer
from memory_api_common.replies import memories as replies
from memory_api_common.replies.knowledge import Passage
from memory_api_common.replies.memories import (
    Context,
    ContextItem,
    ContextText,
    Match,
    ProjectScope,
)

MOST_ITEMS = 1000


class _Budgeted(InSpace):
    max_items: int = about("The most items in the context.", 8, ge=1, le=MOST_ITEMS)
    max_tokens: int = about(
        "The most tokens in the context, each counted as three bytes of UTF-8.",
        2000,
        ge=1,
        le=100_000,
    )


class RecallContext(Question, _Budgeted):
    limit: int | None = about(
        "Another name for `max_items`. Given both, the smaller counts.", None, ge=1, le=5000
    )
    include_knowledge: bool = about(
        "Searches knowledge too, which also needs `knowledge:read`.", False
    )
    explain: bool = about("Has no effect here. XMemo's clients send it with every search.", False)


def _text_and_ids(context: Context, request: RecallContext) -> Json:
    """Whole items would say all of it again."""
    return {
        "context_text": context.context_text,
        "items": [{"id": item.id, "citation": item.citation} for item in context.items],
        "truncated": context.budget.truncated,
        "time_window": context.time_window,
        "meaning": context.meaning,
    }


@operation(
    {"POST /recall/context": "recallContext"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    scopes_for=lambda request: [scopes.READ] + [scopes.KNOWLEDGE_READ] * request.include_knowledge,
    budget="memory_search",
    example={"query": "Which tea does Ana prefer?", "max_tokens": 500},
    tools=[Tool("recall_context", "", "", present=_text_and_ids, is_listed=False)],
)
def recall_context(access: Access, request: RecallContext) -> Context:
    """Pack what answers a question into text for a prompt.

    A memory that does not fit is quoted where it best matches, and marked `truncated`.
    """
    given = request.max_items if "max_items" in request.model_fields_set else MOST_ITEMS
    most = min(request.limit, given) if request.limit else request.max_items
    found = answer(access, request, most, with_variety=True)
    pack = Pack(most, request.max_tokens, request.owner_timezone, truncated=found.truncated)
    candidates: list[Match | Passage] = [*found.memories]
    if request.include_knowledge and found.query.words:
        # No item has the empty user, so that leaves only the items that have none.
        user = request.user_id or ("" if request.without_user else None)
        passages, is_cut = best_passages(
            access.owner, found.query, None, most, 0, request.threshold, user
        )
        pack.truncated |= is_cut
        candidates += passages
        candidates.sort(key=lambda each: each.score, reverse=True)

    items = pack.add(candidates, found.query.words)
    if request.time_order:
        memories = request.in_asked_order([item for item in items if item.id])
        items = memories + [item for item in items if not item.id]
    return Context(
        text_of(items, pack.zone), items, pack.budget, found.time_window, found.query.use
    )


class ProjectContext(_Budgeted):
    never_null = never_blank = frozenset({"user_id"})

    user_id: fields.Name | None = about("Only this end user's memories.", None)
    project_id: str = about(
        "The project. Its memories have the scope label `tenant:project:{project_id}`.",
        pattern=r"^[A-Za-z0-9_-]{1,128}$",
    )
    durable_query: fields.Query | None = about(
        "Up to two thirds of the budget goes to the memories that answer this.", None
    )


@operation(
    {"POST /projects/{project_id}/context": "projectContext"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    budget="memory_search",
    example={"durable_query": "release checklist"},
)
def project_context(access: Access, request: ProjectContext) -> replies.ProjectContext:
    """Pack a project's relevant and latest memories.

    Both parts share one budget, and no memory is in both.
    """
    caller, owner = access.caller, access.owner
    scope = f"tenant:project:{request.project_id}"
    labels: Json = {"scope": scope} | request.model_dump(include={"user_id"}, exclude_none=True)
    pack = Pack(request.max_items, request.max_tokens)
    durable: list[ContextItem] = []
    if request.durable_query:
        question = Question(query=request.durable_query, **labels)
        found = answer(access, question, request.max_items, with_variety=True)
        pack.truncated |= found.truncated
        durable = pack.add(found.memories, found.query.words, share=2 / 3)

    latest = Question(query="*", temporal_axis_mode="updated_at", **labels)
    taken = {item.id for item in durable}
    listed = answer(access, latest, request.max_items)
    pack.truncated |= listed.truncated
    recent = pack.add([memory for memory in listed.memories if memory.id not in taken], [])
    team = None if owner == caller.owner else owner
    return replies.ProjectContext(
        ContextText(text_of(durable), durable),
        recent,
        pack.budget,
        ProjectScope(request.project_id, caller.owner, scope, team),
    )
