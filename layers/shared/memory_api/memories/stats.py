"""Counts of an owner's memories, and its use of its quota."""

from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator
from pydantic_core import PydanticCustomError

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import about
from memory_api.memories.filters import AnyStatus, InPeriod, MemoryFilter
from memory_api.search import indexing
from memory_api.search.models import EmbeddingFailed
from memory_api_common.replies.memories import MemoryStats

GROUPED_BY = (
    "memory_type", "status", "bucket", "scope", "path", "user_id", "session_id", "agent_id",
    "source",
)  # fmt: skip
MOST_GROUPED_BY = 3
_CHOICE = f"Up to {MOST_GROUPED_BY} of {', '.join(GROUPED_BY)}, with commas between"


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(text.lower().replace(",", " ").split()))


def _known_names(text: str) -> str:
    if len(_names(text)) > MOST_GROUPED_BY or not set(_names(text)) <= set(GROUPED_BY):
        raise PydanticCustomError("group_by", _CHOICE)
    return text


class GetStats(InPeriod):
    status: AnyStatus = about("Only memories in this state.", "all")
    group_by: Annotated[str, AfterValidator(_known_names)] = about(f"{_CHOICE}.", "")
    top_n: int = about("How many of the largest groups.", 20, ge=1, le=200)


class CountMemories(Command, frozen=True):
    filter: MemoryFilter
    # A user token sees its own user's totals, and not the owner's.
    only_user: str | None
    group_by: list[str]
    top_n: int
    recipe: str | None
    quota: int


@operation(
    {"GET /memories/stats": "getMemoryStats"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    budget="memory_search",
    tools=[
        Tool(
            "memory_overview",
            "Count memories",
            "Count the stored memories by type, status and bucket, and show how much storage is"
            " left. Use it when the user asks how much you remember.",
            ["group_by", "user_id", "team_id"],
        ),
    ],
)
def get_stats(access: Access, request: GetStats) -> MemoryStats:
    """Count memories, and show the storage in use.

    The counts are exact. `oldest_at` and `latest_at` are times of creation.
    """
    names = _names(request.group_by)
    recipe = None
    with suppress(EmbeddingFailed):
        recipe = indexing.recipe()
    wanted = request.selection(request.status)
    counting = CountMemories(wanted, access.only_user, names, request.top_n, recipe, store.quota())
    return store.run(MemoryStats, "memory_stats", access.owner, counting, patient=True)
