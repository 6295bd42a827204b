"""What the agent routes take and give. Times that they give are RFC 3339 text, in UTC."""

from datetime import datetime
from typing import Any, Literal, TypedDict

from msgspec import Struct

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


class NewMemory(Properties, total=False):
    provenance: Any
    semantic_key: str
    dedupe: bool
    source: str
    agent_id: str
    agent_instance_id: str


class Edit(Properties, total=False):
    content: str
    path: str
    merge_metadata: bool


class Filters(Labels, total=False):
    path: str
    status: Literal["active", "deleted", "all"]
    since: datetime | str
    until: datetime | str
    time_order: Literal["asc", "desc"]
    owner_timezone: str
    temporal_axis_mode: Literal["created_at", "updated_at", "split_filter_created_order_updated"]
    prefer_working: bool


class Question(Filters, total=False):
    threshold: float
    hypothetical_answer: str
    query_mode: Literal["topic", "activity_log"]
    reference_time: datetime | str


class Receipt(Struct, frozen=True):
    """What a write did. It holds no text, because a key may write and not read."""

    id: str
    status: str
    version: int | None = None
    # Of `remember`: created, updated, unchanged or replayed.
    outcome: str | None = None


class StoredMemory(Struct, frozen=True):
    """A memory with its text. `score` is from 0 to 1, in answers to a query."""

    id: str
    content: str
    path: str
    bucket: str
    memory_type: str
    status: str
    version: int
    created_at: str
    updated_at: str
    scope: str | None = None
    metadata: dict[str, Any] | None = None
    provenance: Any = None
    importance: float | None = None
    confidence: float | None = None
    semantic_key: str | None = None
    source: str | None = None
    agent_id: str | None = None
    agent_instance_id: str | None = None
    expires_at: str | None = None
    redacted_at: str | None = None
    status_reason: str | None = None
    score: float | None = None


class Recalled(Struct, frozen=True):
    results: list[StoredMemory]
    # The reply's size limit left out some that `limit` allowed.
    truncated: bool = False


class Citation(Struct, frozen=True):
    knowledge_item_id: str
    revision_id: str
    offset: int
    length: int


class ContextItem(Struct, frozen=True):
    """A memory, with `id` and `path`, or a passage of knowledge, with `title` and `citation`."""

    content: str
    truncated: bool = False
    score: float | None = None
    id: str | None = None
    path: str | None = None
    title: str | None = None
    citation: Citation | None = None


class Budget(Struct, frozen=True):
    used_tokens: int
    max_tokens: int
    used_items: int
    max_items: int
    truncated: bool


class ContextText(Struct, frozen=True):
    context_text: str
    items: list[ContextItem]


class Context(ContextText, frozen=True):
    budget: Budget


class ProjectContext(Struct, frozen=True):
    durable_context: ContextText
    recent_memories: list[ContextItem]
    budget: Budget


class KnowledgeBase(Struct, frozen=True):
    knowledge_base_id: str
    name: str
    created_at: str
    description: str | None = None


class KnowledgeItem(Struct, frozen=True):
    knowledge_item_id: str
    knowledge_base_id: str
    current_revision_id: str
    title: str
    status: str
    version: int
    created_at: str


class Passage(Struct, frozen=True):
    knowledge_base_id: str
    title: str
    content: str
    score: float
    citation: Citation
