"""The one route through which XMemo's skill script does everything."""

from collections.abc import Callable
from typing import Any, NamedTuple

from memory_api.adapters.xmemo import not_ours, reminders, state
from memory_api.adapters.xmemo.notes import AmongNotes
from memory_api.auth import scopes, spaces
from memory_api.auth.admission import identify_agent, presented_token
from memory_api.declarations import fields
from memory_api.declarations.access import Access, Call
from memory_api.declarations.invocation import invoke
from memory_api.declarations.operation import KEYS_AND_USERS, Operation, operation, public
from memory_api.declarations.requests import (
    Attributed,
    Input,
    about,
    attribution,
    unprocessable,
    validated,
)
from memory_api.errors import (
    ConfirmationRequired,
    Conflict,
    Forbidden,
    InternalError,
    NotFound,
    OverBudget,
    Unauthenticated,
    Unavailable,
)
from memory_api.limits import budgets, limiter
from memory_api.memories import reading, recall, stats, writing
from memory_api.web.messages import Request
from memory_api_common.replies.fields import Reply
from memory_api_common.replies.memories import MemoryList, MemoryStats

# Flags that tell the script how to print or connect.
_THE_SCRIPTS_OWN = {
    "json",
    "compact",
    "verbose",
    "timeout_ms",
    "base_url",
    "anonymous",
    "terminal",
    "expand_documents",
}
_OUR_NAMES: dict[object, str] = {
    "key": "state_key",
    "logic_path": "path",
    ("todo-list", "status"): "item_status",
}
_LEDGER = ("expense-add", "expense-delete", "ledger-delete", "ledger-list", "ledger-summary")


class _ReadState(AmongNotes):
    state_key: fields.Label = state.DEFAULT_KEY


@operation({}, scope=scopes.READ, audience=KEYS_AND_USERS)
def _read_state(access: Access, request: _ReadState) -> dict[str, str] | None:
    found = state.current(access, request.labels(), request.state_key)
    return {"state_key": request.state_key, "content": found.content} if found else None


def _overview(counted: MemoryStats) -> dict[str, object]:
    count = counted.status_counts.get
    return {
        "memories_total": counted.total_count,
        "memories_active": count("active", 0),
        "memories_archived": count("superseded", 0) + count("expired", 0),
        "memories_forgotten": count("deleted", 0),
        "agents_active": sum(bool(group.group_by.get("agent_id")) for group in counted.groups),
        "storage_mb": round(counted.storage.used_bytes / 2**20, 2),
        # We do not count these.
        "tokens_30d": None,
    }


def _activity(listed: MemoryList) -> dict[str, object]:
    lines = [
        {"ts": m.updated_at, "type": m.memory_type, "summary": m.content[:200], "ref_id": m.id}
        for m in listed.memories
    ]
    return {"activity": lines, "total": listed.total}


class _Command(NamedTuple):
    operation: Operation
    result: Callable[[Any], object]
    defaults: dict[str, object] = {}  # noqa: RUF012
    request: type[Input] | None = None


_COMMANDS = {
    "remember": _Command(writing.remember, lambda made: made.id),
    "recall": _Command(recall.recall, lambda found: found.results),
    "search": _Command(recall.recall, lambda found: found.results),
    "state-save": _Command(
        state.update_state, lambda made: made, {"ttl_seconds": 0, "bucket": "work"}
    ),
    "state-restore": _Command(_read_state, lambda found: found),
    "todo-add": _Command(reminders.create_reminder, lambda made: made.id),
    "todo-list": _Command(
        reminders.list_reminders, lambda found: found.items, {"item_status": "all"}
    ),
    "todo-done": _Command(
        reminders.complete_reminder, lambda done: done, {}, reminders.CompleteTodo
    ),
    "overview": _Command(stats.get_stats, _overview, {"group_by": "agent_id", "top_n": 200}),
    "activity": _Command(
        reading.list_memories, _activity, {"limit": 20, "temporal_axis_mode": "updated_at"}
    ),
}


class SkillCall(Input):
    operation: str = about(f"`doctor`, or one of {', '.join(_COMMANDS)}.")
    arguments: dict[str, Any] = about("The fields of the route that does the same.", {})


class SkillResult(Reply):
    ok: bool
    result: Any


@public(
    {"POST /skill/operations": "runSkillOperation"},
    errors=[
        Unauthenticated, Forbidden, NotFound, Conflict, ConfirmationRequired, OverBudget,
        InternalError, Unavailable,
    ],
    example={"operation": "doctor"},
)  # fmt: skip
def run_skill(http: Request, request: SkillCall) -> SkillResult:
    """Run one command of XMemo's skill script.

    Each needs the key, the scope and the budget of the route that does the same. Only `doctor`
    works with no key. A refusal also has `ok` and `error`.
    """
    name = request.operation.strip().lower()
    if name == "doctor" and presented_token(http) is None:
        limiter.meter(http, [budgets.sign_in(http.client_address)])
        return SkillResult(True, {"auth_valid": False, "scopes": []})
    command = _COMMANDS.get(name)
    call = Call(http, identify_agent(http))
    if command is None:
        call.pay()
    if name == "doctor":
        spaces.require_standing(call.caller)
        return SkillResult(True, {"auth_valid": True, "scopes": sorted(call.caller.scopes)})
    if name in _LEDGER:
        raise not_ours.refusal("ledger")
    if command is None:
        message = f"It must be doctor, or one of {', '.join(_COMMANDS)}"
        raise unprocessable({"loc": ["body", "operation"], "msg": message, "type": "literal_error"})

    given = {flag.replace("-", "_"): value for flag, value in request.arguments.items()}
    given = {
        _OUR_NAMES.get((name, flag), _OUR_NAMES.get(flag, flag)): value
        for flag, value in given.items()
    }
    values = command.defaults | {
        flag: value
        for flag, value in given.items()
        if flag not in _THE_SCRIPTS_OWN and not (flag in command.defaults and value in (None, ""))
    }
    shape = command.request or command.operation.request
    if issubclass(shape, Attributed):
        values |= attribution(http)
    reply = invoke(call, command.operation, lambda: validated(shape, values))
    return SkillResult(True, command.result(reply))
