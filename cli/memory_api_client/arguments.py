"""The keyword arguments of the agent routes. Replies are decoded into the server's own models."""

from datetime import datetime
from typing import Any, Literal, TypedDict

MemoryType = Literal["auto", "semantic", "episodic", "procedural", "working", "identity"]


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
    provenance: Any
    semantic_key: str
    dedupe: bool


class Edit(Properties, total=False):
    content: str
    path: str
    merge_metadata: bool


class Filters(Labels, total=False):
    path: str
    user_id: str
    session_id: str
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str
    until: datetime | str
    time_order: Literal["asc", "desc"]
    owner_timezone: str
    temporal_axis_mode: Literal["created_at", "updated_at", "split_filter_created_order_updated"]
    prefer_working: bool


class Listing(Filters, total=False):
    status: Literal["active", "deleted", "expired", "all"]


class Question(Filters, total=False):
    status: Literal["active", "deleted", "all"]
    threshold: float
    hypothetical_answer: str
    query_mode: Literal["topic", "activity_log"]
    reference_time: datetime | str
