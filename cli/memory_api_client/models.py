"""The read API's objects, with its field names. Times stay as its RFC 3339 text, in UTC."""

from msgspec import Struct


class Memory(Struct, frozen=True):
    memory_id: str
    namespace_id: str
    blob_id: str
    created_at: str
    updated_at: str
    size: int
    agent_id: str | None = None
    package_id: str | None = None
    status: str = "active"
    end_epoch: int | None = None
    expires_at: str | None = None
    importance: float | None = None


class Deletion(Struct, frozen=True):
    """The memory is gone, or has left the namespace being followed. You may never have had it."""

    memory_id: str
    namespace_id: str
    deleted_at: str


class Resync(Struct, frozen=True):
    """Changes were missed. All that follows is a new, whole copy, which replaces what you hold."""


class Namespace(Struct, frozen=True):
    id: str
    name: str
    memory_count: int
    storage_used: int
    updated_at: str


class Agent(Struct, frozen=True):
    label: str
    sui_address: str


Change = Memory | Deletion | Resync
