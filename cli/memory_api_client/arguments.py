"""The keyword arguments of the routes. Replies are decoded into the server's own models."""

from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

MemoryType = Literal["auto", "semantic", "episodic", "procedural", "working", "identity"]
AnyStatus = Literal["active", "deleted", "superseded", "expired", "all"]


class Labels(TypedDict, total=False):
    bucket: str
    scope: str
    memory_type: MemoryType


class Properties(Labels, total=False):
    importance: float
    confidence: float
    metadata: dict[str, Any]
    expires_at: datetime | str | None
    source: str
    agent_id: str
    agent_instance_id: str


class NewMemory(Properties, total=False):
    user_id: str
    session_id: str
    created_at: datetime | str
    role: str
    provenance: Any
    semantic_key: str
    supersedes: str
    dedupe: bool


class Message(TypedDict):
    role: str
    content: str
    name: NotRequired[str]
    created_at: NotRequired[datetime | str]


class Conversation(TypedDict, total=False):
    session_id: str
    user_id: str
    metadata: dict[str, Any]
    path: str
    bucket: str
    scope: str
    source: str
    agent_id: str
    agent_instance_id: str


class Edit(Properties, total=False):
    content: str
    path: str
    merge_metadata: bool
    supersedes: str
    expected_version: int


class Exact(Labels, total=False):
    path: str
    user_id: str
    session_id: str
    role: str
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]


class Period(Exact, total=False):
    since: datetime | str
    until: datetime | str
    owner_timezone: str


class Selection(Period, total=False):
    status: AnyStatus


class Filters(Period, total=False):
    time_order: Literal["asc", "desc"]
    temporal_axis_mode: Literal["created_at", "updated_at", "split_filter_created_order_updated"]
    prefer_working: bool


class Listing(Filters, total=False):
    status: AnyStatus


class Question(Filters, total=False):
    status: Literal["active", "deleted", "all"]
    match: Literal["both", "words"]
    threshold: float
    hypothetical_answer: str
    query_mode: Literal["topic", "activity_log"]
    reference_time: datetime | str


class BrowseFilters(TypedDict, total=False):
    namespace: str | None
    agent_id: str
    status: Literal["active", "expired"] | None
    expires_before: datetime | str | None


class RowDefaults(TypedDict, total=False):
    bucket: str
    scope: str
    user_id: str


class ItemFilters(TypedDict, total=False):
    user_id: str
    status: Literal["draft", "published"]


class NewItem(ItemFilters, total=False):
    source: str
    agent_id: str
    agent_instance_id: str


class ItemEdit(ItemFilters, total=False):
    title: str
    content: str
    expected_version: int


_EXACT = ("user_id", "session_id", "role", "agent_id", "source", "semantic_key", "metadata")
NEVER_NONE: dict[type, tuple[str, ...]] = {
    **dict.fromkeys(
        (NewMemory, Conversation, RowDefaults, ItemFilters, NewItem, ItemEdit), ("user_id",)
    ),
    **dict.fromkeys((Exact, Listing, Question), _EXACT),
    BrowseFilters: ("agent_id",),
    Selection: tuple(Selection.__annotations__),
}
