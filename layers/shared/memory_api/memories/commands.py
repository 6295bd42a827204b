"""What the routines that write memories take. `routines/life.sql` says what each move does."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from memory_api.db.commands import Command
from memory_api.declarations.fields import MOST_MERGED_METADATA_BYTES
from memory_api.memories.filters import MemoryFilter
from memory_api.search.indexing import IndexedText


class Columns(msgspec.Struct, frozen=True):
    """Those of a memory that a request gives."""

    id: str | UnsetType = UNSET
    content: str | UnsetType = UNSET
    role: str | UnsetType = UNSET
    path: str | UnsetType = UNSET
    bucket: str | UnsetType = UNSET
    scope: str | UnsetType = UNSET
    user_id: str | UnsetType = UNSET
    session_id: str | UnsetType = UNSET
    memory_type: str | UnsetType = UNSET
    semantic_key: str | UnsetType = UNSET
    importance: float | UnsetType = UNSET
    confidence: float | UnsetType = UNSET
    metadata: dict[str, Any] | UnsetType = UNSET
    provenance: Any = UNSET
    source: str | UnsetType = UNSET
    agent_id: str | UnsetType = UNSET
    agent_instance_id: str | UnsetType = UNSET
    created_at: datetime | UnsetType = UNSET
    expires_at: datetime | UnsetType | None = UNSET
    status_reason: str | UnsetType | None = UNSET


class SandboxLimits(Command, frozen=True):
    memories: int
    earlier_versions: int


class StoreMemory(Command, frozen=True):
    columns: Columns
    indexed: IndexedText
    dedupe: bool
    most_metadata_bytes: int
    supersedes: str | None
    sandbox: SandboxLimits | None


class StoreMessages(Command, frozen=True):
    memories: list[StoreMemory]


class ChangeMemory(Command, frozen=True):
    id: str
    filter: MemoryFilter
    expected_version: int | None
    # `activate` restores as often as it takes.
    move: Literal["edit", "delete", "restore", "activate"]
    columns: Columns
    merges_metadata: bool = False
    most_metadata_bytes: int = MOST_MERGED_METADATA_BYTES
    indexed: IndexedText | None = None
    supersedes: str | None = None


class Forgetting(Command, frozen=True):
    move: Literal["delete", "redact", "erase"]
    reason: str | None = None
    replacement: str | None = None
    indexed: IndexedText | None = None


class ForgetOne(Command, frozen=True):
    id: str
    filter: MemoryFilter
    expected_version: int | None
    how: Forgetting


class ForgetMany(Command, frozen=True):
    filter: MemoryFilter
    how: Forgetting
    dry_run: bool
    # The end user whose knowledge items are erased too.
    knowledge_of: str | None
    may_erase_knowledge: bool
