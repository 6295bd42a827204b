"""What the memory operations give."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from memory_api_common.replies.fields import (
    Address,
    Count,
    Fraction,
    Id,
    MeaningUse,
    NextCursor,
    Reply,
    Score,
    Time,
    Truncated,
    Version,
    Writer,
)
from memory_api_common.replies.knowledge import Citation

Content = Annotated[str, Meta(examples=["Ana prefers green tea"])]
Path = Annotated[str, Meta(examples=["people/ana"])]
Bucket = Annotated[str, Meta(examples=["default"])]
MemoryType = Literal["semantic", "episodic", "procedural", "working", "identity"]
Status = Literal["active", "expired", "superseded", "deleted"]
Outcome = Literal["created", "updated", "unchanged", "replayed"]
ForgetMode = Literal["soft_delete", "redact", "hard_delete"]
ContextLines = Annotated[str, Meta(examples=["- [2026-09-14 people/ana] Ana prefers green tea"])]


class Memory(Reply):
    id: Id
    memory_id: Annotated[Id, Meta(description="The same as `id`.")]
    content: Content
    path: Path
    bucket: Bucket
    scope: str | None
    user_id: str | None
    session_id: str | None
    memory_type: MemoryType
    status: Status
    superseded_by: Annotated[Id | None, Meta(description="The memory that took its place.")]
    status_reason: Annotated[str | None, Meta(description="Why it was last deleted or restored.")]
    metadata: dict[str, Any]
    provenance: Any
    importance: Fraction | None
    confidence: Fraction | None
    semantic_key: str | None
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    written_by: Writer | None
    version: Version
    created_at: Time
    updated_at: Time
    expires_at: Time | None
    redacted_at: Time | None
    deleted_at: Time | None = None
    deleted_by: Writer | None = None
    role: Annotated[str | None, Meta(description="Who said it, if it is a message.")] = None


class Similar(Reply):
    id: Id
    content: Annotated[Content, Meta(description="Its first 300 characters.")]
    created_at: Time
    similarity: Annotated[Fraction, Meta(description="The cosine of the two meanings.")] = 0


class RememberedMemory(Memory, kw_only=True):
    outcome: Outcome
    similar: Annotated[
        list[Similar], Meta(description="Up to three memories that it may restate or replace.")
    ]


class Receipt(Reply, omit_defaults=True):
    """What a write did, without the text. It is all that a key without `memory:read` is told."""

    id: Id
    memory_id: Annotated[Id, Meta(description="The same as `id`.")]
    status: Literal[Status, "erased"]
    version: Version | None = None
    path: Path | None = None
    outcome: Outcome | None = None
    mode: ForgetMode | None = None


class Remembered(Receipt):
    """What the client makes of either reply to `remember`."""

    similar: tuple[Similar, ...] = ()


class StoredMessages(Reply):
    ids: Annotated[list[Id], Meta(description="Each message's memory, in order.")]
    outcome: Literal["created", "replayed"]


class Forgotten(Reply):
    count: Annotated[
        Count, Meta(description="The memories forgotten, or in a dry run all that match.")
    ]
    knowledge_count: Annotated[Count, Meta(description="The same for a user's knowledge items.")]
    has_more: Annotated[
        bool, Meta(description="If true, send the request again.", examples=[False])
    ]


class MemoryVersion(Reply):
    id: Annotated[Id, Meta(description="The memory's, or that of one that it superseded.")]
    version: Version
    status: Annotated[Literal[Status, "edited"], Meta(description="`edited` if it was replaced.")]
    content: Content
    path: Path
    bucket: Bucket
    scope: str | None
    session_id: str | None
    memory_type: MemoryType
    metadata: dict[str, Any]
    provenance: Any
    importance: Fraction | None
    confidence: Fraction | None
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    written_by: Writer | None
    updated_at: Time
    expires_at: Time | None


class History(Reply):
    memory_id: Id
    versions: list[MemoryVersion]
    next_cursor: NextCursor


class Group(Reply):
    group_by: Annotated[dict[str, str | None], Meta(examples=[{"user_id": "ana"}])]
    count: Count


class Storage(Reply):
    """What memories, their history and knowledge take up, with their indexes."""

    used_bytes: Count
    quota_bytes: Count


class Indexing(Reply):
    """The memories and passages that only their words find as yet."""

    waiting: Count
    since: Time | None


class MemoryStats(Reply):
    total_count: Annotated[Count, Meta(description="Every memory, whatever the filters.")]
    filtered_count: Count
    scanned_count: Annotated[Count, Meta(description="The same as `filtered_count`.")]
    oldest_at: Time | None
    latest_at: Time | None
    type_counts: dict[str, Count]
    status_counts: dict[str, Count]
    bucket_counts: Annotated[dict[str, Count], Meta(description="The 1,000 largest.")]
    groups: list[Group]
    storage: Storage
    indexing: Indexing


class Explanation(Reply):
    matched_words: Annotated[list[str], Meta(examples=[["ana", "tea"]])]
    meaning: Annotated[
        float | None,
        Meta(description="The cosine of its meaning and the query's, if compared.", examples=[0.6]),
    ] = None
    helped_by_session: Annotated[
        bool, Meta(description="Whether other turns raised its score.", examples=[False])
    ] = False


class Match(Memory):
    score: Score = 1.0
    similarity: Annotated[Score, Meta(description="The same as `score`.")] = 1.0
    passage_offset: Annotated[
        int | UnsetType,
        Meta(description="Where the part nearest in meaning starts, if not at 0.", examples=[600]),
    ] = UNSET
    explanation: Explanation | UnsetType = UNSET


class Explained(Reply):
    memory: Memory
    explanation: Explanation | UnsetType = UNSET
    embedding: list[float] | UnsetType | None = UNSET


class TimeWindow(Reply):
    """The period that the query was taken to name."""

    since: Time | None
    until: Time | None


class Recalled(Reply):
    results: list[Match]
    truncated: Truncated
    time_window: TimeWindow | None
    meaning: MeaningUse


class MemoryList(Reply):
    memories: list[Memory]
    total: Annotated[
        Count | None, Meta(description="How many pass the filters. Null with a cursor.")
    ]
    next_cursor: NextCursor
    next_offset: Annotated[
        int | None, Meta(description="Null at the end, and with a cursor.", examples=[None])
    ]


class ContextItem(Reply, omit_defaults=True):
    """A memory, with `id` and `path`, or a passage of knowledge, with `title` and `citation`."""

    content: Content
    score: Score
    truncated: Truncated
    id: Id | None = None
    memory_id: Id | None = None
    path: Path | None = None
    bucket: Bucket | None = None
    scope: str | UnsetType | None = UNSET
    memory_type: MemoryType | None = None
    importance: Fraction | UnsetType | None = UNSET
    agent_id: str | UnsetType | None = UNSET
    created_at: Time | None = None
    updated_at: Time | None = None
    similarity: Score | None = None
    knowledge_item_id: Id | None = None
    knowledge_base_id: Id | None = None
    title: str | None = None
    heading: str = ""
    citation: Citation | None = None
    role: str | None = None


class ContextBudget(Reply):
    used_tokens: Count
    max_tokens: Count
    used_items: Count
    max_items: Count
    truncated: Truncated


class ContextText(Reply):
    context_text: ContextLines
    items: list[ContextItem]


class Context(ContextText):
    budget: ContextBudget
    time_window: TimeWindow | None
    meaning: MeaningUse


class ProjectScope(Reply):
    project_id: Annotated[str, Meta(examples=["atlas"])]
    owner_id: Address
    scope_key: Annotated[str, Meta(examples=["tenant:project:atlas"])]
    team_id: Address | None
    organization_id: None = None
    workspace_id: None = None


class ProjectContext(Reply):
    # A client that cuts this reply to size keeps its start, so the answer comes first.
    durable_context: ContextText
    recent_memories: list[ContextItem]
    budget: ContextBudget
    project_scope: ProjectScope
