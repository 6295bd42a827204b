"""What a memory said before."""

from typing import NamedTuple

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.db.store import Json
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import about
from memory_api.memories.filters import MemoryFilter
from memory_api.memories.reading import GetMemory
from memory_api_common.replies.memories import History, MemoryVersion

CHARACTERS_FOR_A_MODEL = 1500


class GetHistory(GetMemory):
    limit: int = about("The most versions.", 100, ge=1, le=500)
    cursor: str = about("The last reply's `next_cursor`.", "0", pattern=r"^[0-9]{1,9}$")
    version: int | None = about("Only this version of the memory itself.", None, ge=0, le=2**31)


class ReadHistory(Command, frozen=True):
    id: str
    filter: MemoryFilter
    version: int | None
    skipped: int
    most: int


class _Page(NamedTuple):
    versions: list[MemoryVersion]
    has_more: bool


class _GetBriefHistory(GetHistory):
    limit: int = about("The most versions.", 10, ge=1, le=10)


def _briefly(history: History, request: GetHistory) -> Json:
    versions = [
        {
            "id": each.id,
            "version": each.version,
            "status": each.status,
            "updated_at": each.updated_at,
            "agent_id": each.agent_id,
            "path": each.path,
            "content": each.content[:CHARACTERS_FOR_A_MODEL],
            "truncated": len(each.content) > CHARACTERS_FOR_A_MODEL,
        }
        for each in history.versions
    ]
    return {"versions": versions, "next_cursor": history.next_cursor}


@operation(
    {"GET /memories/{id}/history": "getMemoryHistory"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "memory_history",
            "Show a memory's history",
            "Show what a memory said before it was edited, and the memories that it superseded,"
            " newest first. Use it when the user asks what changed, or wants an edit undone.",
            ["memory_id", "cursor", "team_id"],
            request=_GetBriefHistory,
            present=_briefly,
        )
    ],
)
def get_history(access: Access, request: GetHistory) -> History:
    """List a memory's versions, newest first.

    First comes the memory as it is, then what it was before each of its last 50 edits, and then the
    same for each memory that it superseded, unless that is deleted. A redaction or an erasure
    removes a memory's history.
    """
    skipped = int(request.cursor)
    wanted = ReadHistory(
        request.id, request.labels("readable"), request.version, skipped, request.limit
    )
    versions, has_more = store.run(_Page, "memory_history", access.owner, wanted)
    return History(request.id, versions, str(skipped + len(versions)) if has_more else None)
