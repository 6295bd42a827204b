"""What an agent is in the middle of, and snapshots from which to take it up again."""

from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import accumulate
from typing import Annotated, Self, TypeVar
from uuid import UUID

import msgspec
from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from memory_api.adapters.xmemo import events, notes, reminders
from memory_api.adapters.xmemo.notes import LONGEST_LIFE_SECONDS, AmongNotes, Fields, NewNote, Saved
from memory_api.auth import scopes
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, changes_content
from memory_api.declarations.requests import Attributed, Write, about
from memory_api.errors import NotFound
from memory_api.memories.filters import exactly
from memory_api.memories.history import get_history
from memory_api.memories.reading import get_memory
from memory_api_common.replies.fields import Id, Reply, Time
from memory_api_common.replies.memories import Memory

DEFAULT_KEY = "active_task"
SNAPSHOTS = "snapshots/"
DAY_SECONDS = 86_400
# Lambda takes 6 MiB, and base64 adds a third.
MOST_RESTORED_BYTES = 4_500_000

T = TypeVar("T")

_Part = Annotated[fields.Content, Field(max_length=50_000)]
_PARTS = {"current_task": "Current task", "next_action": "Next action", "blocked_reason": "Blocked"}
_KEY = "Names the state, so that there can be several."
_LIFE = "How long it lasts, in seconds. 0 is for good."


class UpdateState(NewNote):
    never_blank = frozenset({"user_id"})

    state_key: fields.Label = about(_KEY, DEFAULT_KEY)
    content: fields.Content | None = about("The state in words. Its limit counts bytes.", None)
    current_task: _Part | None = about("What is being done.", None)
    next_action: _Part | None = about("What comes next.", None)
    blocked_reason: _Part | None = about("What it waits for.", None)
    ttl_seconds: int = about(_LIFE, DAY_SECONDS, ge=0, le=LONGEST_LIFE_SECONDS)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not 0 < len(self.text().encode()) <= fields.MOST_CONTENT_BYTES:
            message = f"Give content, {', '.join(_PARTS)}, within one memory's size together"
            raise PydanticCustomError("missing", message)
        return self

    def text(self) -> str:
        parts = [
            f"{label}: {text}" for name, label in _PARTS.items() if (text := getattr(self, name))
        ]
        return "\n".join(filter(None, [self.content, *parts]))


@changes_content(
    {"POST /update_state": "updateState"},
    scope=scopes.WRITE,
    audience=KEYS_AND_USERS,
    example={"content": "Writing the release notes"},
    tools=[Tool("update_state", "Save the working state", "", effect="adds", is_listed=False)],
)
def update_state(access: Access, request: UpdateState) -> Saved:
    """Replace an agent's working state.

    It is one `working` memory at the path `state/{state_key}`, for each bucket, scope and user.
    """
    path = f"state/{request.state_key}"
    state = {"content": request.text(), "path": path, "semantic_key": path}
    return notes.save(access, request, state | {"memory_type": "working"}, request.ttl_seconds)


def current(
    access: Access, wanted: Fields, state_key: str, lent: str | None = None
) -> Memory | None:
    state = {"semantic_key": f"state/{state_key}", "temporal_axis_mode": "updated_at"}
    return next(iter(notes.newest(access, _one_users(wanted) | state, 1, lent=lent)), None)


def _one_users(wanted: Fields) -> Fields:
    """With no user, it is the state of no user, and never someone else's."""
    return wanted | {"without_user": wanted.get("user_id") is None}


class CreateSnapshot(NewNote):
    never_blank = frozenset({"user_id"})

    state_key: fields.Label = about(_KEY, DEFAULT_KEY)
    content: fields.Content | None = about(
        "Where the work stands, and what comes next. Its limit counts bytes.", None
    )
    ttl_seconds: int = about(_LIFE, 7 * DAY_SECONDS, ge=0, le=LONGEST_LIFE_SECONDS)
    timeline_limit: int = about("How many events a restore gives.", 20, ge=0, le=500)
    reminder_limit: int = about("How many reminders a restore gives.", 20, ge=0, le=500)
    decision_limit: int | None = about("Has no effect: decisions are events.", None)


class _Contents(msgspec.Struct):
    """A snapshot's metadata. It copies no text, so erasing a memory leaves none here."""

    state_id: UUID | None = None
    state_version: Annotated[int, msgspec.Meta(ge=0, le=2**31)] = 0
    timeline_limit: Annotated[int, msgspec.Meta(ge=0, le=500)] = 20
    reminder_limit: Annotated[int, msgspec.Meta(ge=0, le=500)] = 20
    state_lapses: bool = True


@changes_content(
    {"POST /restart/snapshot": "createSnapshot"},
    scope=scopes.WRITE,
    audience=KEYS_AND_USERS,
    status=201,
    tools=[
        Tool(
            "create_restart_snapshot",
            "Save where the work stands",
            "Save where the current work stands, so that a later conversation can take it up. Use"
            " it before a long task is interrupted.",
            ["content", "state_key", "scope", "team_id"],
            effect="adds",
            repeatable=False,
        )
    ],
)
def create_snapshot(access: Access, request: CreateSnapshot) -> Saved:
    """Mark a point to restart from.

    It is a `working` memory at the path `snapshots/{state_key}`, which names the state's version.
    """
    contents = _Contents(None, 0, request.timeline_limit, request.reminder_limit)
    if state := current(access, notes.beside(request), request.state_key, lent=scopes.READ):
        contents.state_id, contents.state_version = UUID(state.id), state.version
        contents.state_lapses = state.expires_at is not None
    snapshot = {
        "content": request.content or f"Restart snapshot of {request.state_key}",
        "path": SNAPSHOTS + request.state_key,
        "memory_type": "working",
    }
    return notes.save(access, request, snapshot, request.ttl_seconds, msgspec.to_builtins(contents))


class RestoreSnapshot(AmongNotes, Write, Attributed):
    snapshot_id: UUID | None = about("This snapshot. Otherwise the newest that matches.", None)
    source_session_id: fields.Name | None = about("Only this conversation's snapshots.", None)
    state_key: fields.Label | None = about("Only the snapshots of this state.", None)
    restore_state: bool = about("Makes the snapshot's state the current one again.", True)
    record_restore_event: bool = about("Adds the restore to the timeline.", True)
    target_session_id: fields.Name | None = about("The conversation that restores it.", None)
    ttl_seconds: int | None = about(
        "How long the restored state lasts. A day, or for good if it had no end.",
        None,
        ge=0,
        le=LONGEST_LIFE_SECONDS,
    )


class Restored(Reply, omit_defaults=True):
    restored: bool
    id: Id | None = None
    restored_at: Time | None = None
    content: str | None = None
    state_key: str | None = None
    state: str | None = None
    timeline: list[events.Event] | None = None
    open_reminders: list[reminders.Reminder] | None = None
    # Whether a list was shortened to fit the reply.
    truncated: bool = False


@changes_content(
    {"POST /restart/restore": "restoreSnapshot"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    scopes_for=lambda request: (
        [scopes.READ] + [scopes.WRITE] * (request.restore_state or request.record_restore_event)
    ),
    example={"restore_state": False, "record_restore_event": False},
    tools=[
        Tool(
            "restore_restart_snapshot",
            "Take up earlier work",
            "Get the latest snapshot of where work stood, with its recent events and open to-dos."
            " Use it when the user wants to go on from before.",
            ["state_key", "scope", "team_id"],
            second_scope=scopes.WRITE,
            effect="adds",
            repeatable=False,
        )
    ],
)
def restore_snapshot(access: Access, request: RestoreSnapshot) -> Restored:
    """Take up work from a snapshot.

    It gives the state and the events as they were then, and the reminders that are still open.
    With no `user_id`, it takes only a snapshot that has no user, unless it names one by its id.
    `restored` is false if there is no snapshot. Unless both options are false, it also needs
    `memory:write`.
    """
    if not (snapshot := _chosen(access, request)):
        return Restored(False)
    try:
        contents = msgspec.convert(snapshot.metadata, _Contents)
    except msgspec.ValidationError:
        contents = _Contents()
    labels = {"bucket": snapshot.bucket, "scope": snapshot.scope, "user_id": snapshot.user_id}
    key, state = snapshot.path.removeprefix(SNAPSHOTS), _state_then(access, contents)
    reply = Restored(
        True,
        snapshot.id,
        datetime.now(UTC).isoformat().replace("+00:00", "Z"),
        snapshot.content,
        key,
        state,
    )
    room = (MOST_RESTORED_BYTES - len(msgspec.json.encode(reply))) // 2
    own = notes.beside(snapshot)
    timeline = events.latest(access, own | {"until": snapshot.created_at}, contents.timeline_limit)
    to_do = reminders.latest(access, own, [reminders.OPEN], contents.reminder_limit)
    reply.timeline, reply.open_reminders = _fitting(timeline, room), _fitting(to_do, room)
    reply.truncated = (reply.timeline, reply.open_reminders) != (timeline, to_do)
    labels["session_id"] = request.target_session_id
    labels |= request.model_dump(include={*Attributed.model_fields})
    life = (
        DAY_SECONDS * contents.state_lapses if request.ttl_seconds is None else request.ttl_seconds
    )
    if request.restore_state and state:
        # A key of its own, or a retry would undo what was saved since.
        given = request.idempotency_key
        own_key = given and sha256(f"state {given}".encode()).hexdigest()
        saved = {"state_key": key, "content": state, "ttl_seconds": life}
        within(access, update_state, labels | saved | {"idempotency_key": own_key})
    if request.record_restore_event:
        event = {"content": f"Restored a snapshot of {key}", "event_type": "restore"}
        retry = {"idempotency_key": request.idempotency_key}
        within(access, events.record_event, labels | event | retry)
    return reply


def _fitting(items: list[T], room: int) -> list[T]:
    sizes = accumulate(len(msgspec.json.encode(item)) for item in items)
    return items[: sum(size <= room for size in sizes)]


def _chosen(access: Access, request: RestoreSnapshot) -> Memory | None:
    wanted = request.labels() | {
        "path": exactly(SNAPSHOTS + request.state_key) if request.state_key else f"{SNAPSHOTS}*",
        "memory_type": "working",
    }
    if request.source_session_id:
        wanted["session_id"] = request.source_session_id
    if not request.snapshot_id:
        return next(iter(notes.newest(access, _one_users(wanted), 1)), None)
    with suppress(NotFound):
        found: Memory = within(access, get_memory, wanted | {"memory_id": str(request.snapshot_id)})
        return None if found.superseded_by else found
    return None


def _state_then(access: Access, contents: _Contents) -> str | None:
    """From the state's history, while that still has it."""
    if contents.state_id is None:
        return None
    wanted = {"memory_id": str(contents.state_id), "version": contents.state_version}
    with suppress(NotFound):
        for version in within(access, get_history, wanted).versions:
            return str(version.content)
    return None
