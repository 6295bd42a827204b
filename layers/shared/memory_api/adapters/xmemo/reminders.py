"""Things to do."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AliasChoices

from memory_api.adapters.xmemo import notes
from memory_api.adapters.xmemo.notes import AmongNotes, Fields, NewNote, Saved
from memory_api.auth import scopes
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import within
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, changes_content, operation
from memory_api.declarations.requests import Versioned, about
from memory_api.errors import NotFound
from memory_api.memories.reading import OneMemory, get_memory
from memory_api.memories.writing import update_memory
from memory_api_common.replies.fields import Id, Reply, Time
from memory_api_common.replies.memories import Content

OPEN, DONE = "reminders/open", "reminders/done"


class CreateReminder(NewNote):
    content: fields.Content = about("What is to be done. Its limit counts bytes.")
    due_at: fields.Name | None = about("When it is due, such as 2027-03-01T09:00:00Z.", None)


@changes_content(
    {"POST /reminders": "createReminder"},
    scope=scopes.WRITE,
    audience=KEYS_AND_USERS,
    status=201,
    example={"content": "Order more tea"},
    tools=[
        Tool(
            "create_memory_todo",
            "Add a to-do",
            "Save something that is still to be done. No one is notified when it is due.",
            ["content", "due_at", "scope", "team_id"],
            effect="adds",
            repeatable=False,
        )
    ],
)
def create_reminder(access: Access, request: CreateReminder) -> Saved:
    """Add a reminder.

    It is a `working` memory at the path `reminders/open`. No one is notified when it is due.
    """
    due = {"due_at": request.due_at} if request.due_at else {}
    reminder = {"content": request.content, "path": OPEN, "metadata": due}
    return notes.save(access, request, reminder | {"memory_type": "working"})


class ListReminders(AmongNotes):
    item_status: Annotated[Literal["open", "done", "completed", "all", "%"], fields.AnyCase] = (
        about("Which to list. `completed` is `done`, and `%` is `all`.", "open")
    )
    limit: int = about("The most reminders.", 100, ge=1, le=500)


class Reminder(Reply):
    id: Id
    content: Content
    status: Literal["open", "done"]
    due_at: str | None
    created_at: Time


class Reminders(Reply):
    items: list[Reminder]


@operation(
    {"GET /reminders": "listReminders"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "list_memory_todos",
            "List to-dos",
            "List what is still to be done, newest first.",
            ["item_status", "limit", "scope", "team_id"],
        )
    ],
)
def list_reminders(access: Access, request: ListReminders) -> Reminders:
    """List reminders, newest first.

    For more, list the memories at the paths `reminders/open` and `reminders/done`.
    """
    paths = {"open": [OPEN], "done": [DONE], "completed": [DONE]}.get(request.item_status)
    return Reminders(latest(access, request.labels(), paths or [OPEN, DONE], request.limit))


def latest(access: Access, wanted: Fields, paths: list[str], limit: int) -> list[Reminder]:
    found = [
        each
        for path in paths
        for each in notes.newest(access, wanted | {"path": path, "memory_type": "working"}, limit)
    ]
    found.sort(key=lambda each: datetime.fromisoformat(each.created_at), reverse=True)
    return [
        Reminder(
            each.id,
            each.content,
            "done" if each.path == DONE else "open",
            str(due) if (due := each.metadata.get("due_at")) else None,
            each.created_at,
        )
        for each in found[:limit]
    ]


class CompleteReminder(AmongNotes, Versioned, OneMemory):
    note: fields.Note | None = about("How it was done.", None)


class CompleteTodo(CompleteReminder):
    memory_id: str = about(
        "The to-do's id.", validation_alias=AliasChoices("todo_id", "id", "memory_id")
    )


class Completed(Reply):
    id: Id
    status: Literal["done"]


@changes_content(
    {"POST /reminders/{id}/complete": "completeReminder"},
    scope=scopes.UPDATE,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "complete_memory_todo",
            "Complete a to-do",
            "Mark a to-do as done.",
            ["todo_id", "note", "team_id"],
            effect="adds",
            request=CompleteTodo,
        )
    ],
)
def complete_reminder(access: Access, request: CompleteReminder) -> Completed:
    """Mark a reminder as done.

    It moves to the path `reminders/done`.
    """
    wanted = request.labels() | {"memory_id": request.id}
    found = within(access, get_memory, wanted, lent=scopes.READ)
    if found.memory_type != "working" or found.path not in (OPEN, DONE) or found.superseded_by:
        raise NotFound("reminder not found")
    done = request.model_dump(include={"memory_id", "idempotency_key", "expected_version"})
    note = {"note": request.note} if request.note else None
    within(access, update_memory, done | {"path": DONE, "metadata": note})
    return Completed(request.id, "done")
