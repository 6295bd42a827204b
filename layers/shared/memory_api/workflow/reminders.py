"""Things to do."""

from typing import Annotated, Literal

from pydantic import AliasChoices

from memory_api.auth import scopes
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.operation import Access, Tool, operation
from memory_api.declarations.replies import Id, Reply, Time
from memory_api.declarations.requests import Versioned, about
from memory_api.errors import NotFound
from memory_api.memories import changes
from memory_api.memories.reading import OneMemory
from memory_api.memories.replies import Content
from memory_api.workflow import notes
from memory_api.workflow.notes import AmongNotes, NewNote, Saved

FOLDER = "reminders/"
OPEN, DONE = f"{FOLDER}open", f"{FOLDER}done"


class CreateReminder(NewNote):
    content: fields.Content = about("What is to be done. Its limit counts bytes.")
    due_at: fields.Name | None = about("When it is due, such as 2027-03-01T09:00:00Z.", None)


@operation(
    {"POST /reminders": "createReminder"},
    scope=scopes.WRITE,
    budget="memory_write",
    status=201,
    example={"content": "Order more tea"},
    tools=[
        Tool(
            "create_memory_todo",
            "Add a to-do",
            "Save something that is still to be done. No one is notified when it is due.",
            ["content", "due_at", "team_id"],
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
    tools=[
        Tool(
            "list_memory_todos",
            "List to-dos",
            "List what is still to be done, newest first.",
            ["item_status", "limit", "team_id"],
        )
    ],
)
def list_reminders(access: Access, request: ListReminders) -> Reminders:
    """List reminders, newest first.

    For more, list the memories whose path starts with `reminders/`.
    """
    path = {"open": OPEN, "done": DONE, "completed": DONE}.get(request.item_status)
    return Reminders(latest(access.owner, request.labels() | {"path": path}, request.limit))


def latest(owner: str, wanted: Json, limit: int) -> list[Reminder]:
    return [
        Reminder(
            each.id,
            each.content,
            "done" if each.path == DONE else "open",
            str(due) if (due := each.metadata.get("due_at")) else None,
            each.created_at,
        )
        for each in notes.newest(owner, wanted | {"path_prefix": FOLDER}, limit)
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


@operation(
    {"POST /reminders/{id}/complete": "completeReminder"},
    scope=scopes.UPDATE,
    budget="memory_write",
    errors=[NotFound],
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
    change = {
        "id": request.id,
        "action": "edit",
        "filter": request.labels() | {"path_prefix": FOLDER, "deleted": False},
        "columns": {"path": DONE},
        "merged_metadata": {"note": request.note} if request.note else {},
    }
    changes.change_one(access, request, change, {"action": "complete"})
    return Completed(request.id, "done")
