# `make schema` writes this from the server's request models. Only type checkers read it.
# fmt: off
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

class Remember(TypedDict, total=False):
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    scope: str | None
    importance: float | None
    confidence: float | None
    metadata: dict[str, Any] | None
    bucket: str
    user_id: str
    session_id: str | None
    role: Literal["user", "assistant", "system", "developer", "tool"] | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity"]
    provenance: Any
    created_at: datetime | str | None
    expires_at: datetime | str | None
    semantic_key: str | None
    supersedes: str | None
    dedupe: bool

class UpdateMemory(TypedDict, total=False):
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    expected_version: int | None
    scope: str | None
    importance: float | None
    confidence: float | None
    metadata: dict[str, Any] | None
    user_id: str
    content: str
    path: str | None
    bucket: str | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity"] | None
    supersedes: str | None
    expires_at: datetime | str | None
    merge_metadata: bool

class Message(TypedDict, total=False):
    role: Required[Literal["user", "assistant", "system", "developer", "tool"]]
    content: Required[str]
    name: str | None
    created_at: datetime | str | None

class AddMessages(TypedDict, total=False):
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    session_id: str | None
    user_id: str
    metadata: dict[str, Any] | None
    path: str
    bucket: str
    scope: str | None
    expires_at: datetime | str | None

class Recall(TypedDict, total=False):
    match: Literal["both", "words"]
    path: str | None
    bucket: str | None
    scope: str | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity", "%", "*"]
    user_id: str
    without_user: bool
    session_id: str
    role: Literal["user", "assistant", "system", "developer", "tool"]
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str | None
    until: datetime | str | None
    owner_timezone: str | None
    status: Literal["active", "deleted", "superseded", "all", "%", "*"]
    time_order: Literal["asc", "desc"] | None
    temporal_axis_mode: Literal["created_at", "updated_at", "split_filter_created_order_updated"]
    prefer_working: bool
    hypothetical_answer: str | None
    query_mode: Literal["topic", "activity_log"]
    reference_time: datetime | str | None
    threshold: float

class ListMemories(TypedDict, total=False):
    path: str | None
    bucket: str | None
    scope: str | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity", "%", "*"]
    user_id: str
    without_user: bool
    session_id: str
    role: Literal["user", "assistant", "system", "developer", "tool"]
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str | None
    until: datetime | str | None
    owner_timezone: str | None
    status: Literal["active", "deleted", "superseded", "expired", "all", "%", "*"]
    time_order: Literal["asc", "desc"] | None
    temporal_axis_mode: Literal["created_at", "updated_at", "split_filter_created_order_updated"]
    prefer_working: bool
    semantic_key_prefix: str

class ForgetMatching(TypedDict, total=False):
    path: str
    bucket: str
    scope: str
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity", "%", "*"]
    user_id: str
    without_user: bool
    session_id: str
    role: Literal["user", "assistant", "system", "developer", "tool"]
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str
    until: datetime | str
    owner_timezone: str
    replacement_content: str | None
    status: Literal["active", "deleted", "superseded", "expired", "all", "%", "*"]

class GetStats(TypedDict, total=False):
    path: str | None
    bucket: str | None
    scope: str | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity", "%", "*"]
    user_id: str
    without_user: bool
    session_id: str
    role: Literal["user", "assistant", "system", "developer", "tool"]
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str | None
    until: datetime | str | None
    owner_timezone: str | None
    status: Literal["active", "deleted", "superseded", "expired", "all", "%", "*"]

class CreateKnowledgeItem(TypedDict, total=False):
    source: str | None
    agent_id: str | None
    agent_instance_id: str | None
    status: Literal["draft", "published"]
    user_id: str

class UpdateKnowledgeItem(TypedDict, total=False):
    expected_version: int | None
    title: str
    content: str
    status: Literal["draft", "published"] | None
    user_id: str

class ListKnowledgeItems(TypedDict, total=False):
    user_id: str
    status: Literal["draft", "published"] | None

class ExportMemories(TypedDict, total=False):
    path: str | None
    bucket: str | None
    scope: str | None
    memory_type: Literal["auto", "semantic", "episodic", "procedural", "working", "identity", "%", "*"]
    user_id: str
    without_user: bool
    session_id: str
    role: Literal["user", "assistant", "system", "developer", "tool"]
    agent_id: str
    source: str
    semantic_key: str
    metadata: dict[str, Any]
    since: datetime | str | None
    until: datetime | str | None
    owner_timezone: str | None
    status: Literal["active", "deleted", "superseded", "expired", "all", "%", "*"]

class ImportMemories(TypedDict, total=False):
    bucket: str
    scope: str | None
    user_id: str
