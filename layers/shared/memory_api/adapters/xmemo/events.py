"""A timeline of what happened."""

from typing import Annotated

from msgspec import Meta

from memory_api.adapters.xmemo import notes
from memory_api.adapters.xmemo.notes import AmongNotes, Fields, NewNote, Saved
from memory_api.auth import scopes
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, changes_content, operation
from memory_api.declarations.requests import Write, about
from memory_api.memories.reading import OneMemory, get_memory
from memory_api_common.replies.fields import Id, Reply, Time
from memory_api_common.replies.memories import Content

FOLDER = "timeline/"


class RecordEvent(NewNote):
    content: fields.Content = about("What happened. Its limit counts bytes.")
    event_type: fields.Label = about("Such as `decision` or `milestone`.", "event")


@changes_content(
    {"POST /timeline/events": "recordEvent"},
    scope=scopes.WRITE,
    audience=KEYS_AND_USERS,
    status=201,
    example={"content": "Released version 2", "event_type": "milestone"},
    tools=[
        Tool(
            "record_event",
            "Record an event",
            "Add something that has just happened, such as a decision or a release, to the"
            " timeline. For a lasting fact, use remember.",
            ["content", "event_type", "scope", "team_id"],
            effect="adds",
            repeatable=False,
        )
    ],
)
def record_event(access: Access, request: RecordEvent) -> Saved:
    """Add an event to the timeline.

    It is an `episodic` memory at the path `timeline/{event_type}`.
    """
    event = {"content": request.content, "path": FOLDER + request.event_type}
    return notes.save(access, request, event | {"memory_type": "episodic"})


class ListEvents(AmongNotes):
    session_id: fields.Name | None = about("Only this conversation's.", None)
    limit: int = about("The most events.", 20, ge=1, le=500)


class Event(Reply):
    id: Id
    content: Content
    event_type: str
    created_at: Time


class Events(Reply):
    items: list[Event]


@operation(
    {"GET /timeline/events": "listEvents"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "get_timeline",
            "Show the timeline",
            "List the latest recorded events, newest first.",
            ["limit", "scope", "team_id"],
        )
    ],
)
def list_events(access: Access, request: ListEvents) -> Events:
    """List the latest events, newest first.

    For more, list the memories whose path starts with `timeline/`.
    """
    wanted = request.labels() | {"session_id": request.session_id}
    return Events(latest(access, wanted, request.limit))


def latest(access: Access, wanted: Fields, limit: int) -> list[Event]:
    found = notes.newest(access, wanted | {"path_prefix": FOLDER, "memory_type": "episodic"}, limit)
    return [Event(m.id, m.content, m.path.removeprefix(FOLDER), m.created_at) for m in found]


_UNUSED = "Not stored."


class MarkUsed(OneMemory, Write):
    action: fields.Name | None = about(_UNUSED, None)
    context: fields.AnyJson = about(_UNUSED, None)
    usage_tracking_id: fields.Name | None = about(_UNUSED, None)
    metadata: fields.AnyJson = about(_UNUSED, None)


class UseNoted(Reply):
    memory_id: Id
    recorded: Annotated[bool, Meta(description="Always false.", examples=[False])]


@operation({"POST /memories/{id}/usage": "markUsed"}, scope=scopes.READ, audience=KEYS_AND_USERS)
def mark_used(access: Access, request: MarkUsed) -> UseNoted:
    """Accept XMemo's notice that a memory was used.

    It checks that the memory is there, and records nothing, since use does not affect ranking.
    """
    within(access, get_memory, {"memory_id": request.id})
    return UseNoted(request.id, recorded=False)
