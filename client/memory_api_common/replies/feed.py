"""What the read API gives. Times stay as its RFC 3339 text, in UTC.

The client decodes a relayer's replies into these too. Defaults are for what it may leave out.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from memory_api_common.replies.read_fields import Address, Bytes, Count, Time

SNAPSHOT_VERSION = 2

Name = Annotated[str, Meta(examples=["work"])]
AgentId = Annotated[
    str | None,
    Meta(description="The writer: a delegate key's public key in hex, or an agent's own name."),
]
Status = Annotated[str, Meta(extra_json_schema={"enum": ["active", "expired"]})]
LastWritten = Annotated[Time | None, Meta(description="The newest `created_at`.")]
HasMore = Annotated[bool, Meta(description="Whether there is another page.", examples=[False])]
FeedCursor = Annotated[str | None, Meta(description="Null only if a first walk finds nothing.")]
FormatVersion = Annotated[
    Any, Meta(extra_json_schema={"type": "integer", "const": SNAPSHOT_VERSION})
]


class MemoryMetadata(Struct, frozen=True):
    memory_id: str
    namespace_id: Annotated[Name, Meta(description="An agent's memory has its bucket here.")]
    blob_id: Annotated[str, Meta(description="The Walrus blob. Empty for an agent's memory.")]
    created_at: Time
    updated_at: Time
    size: Bytes
    agent_id: AgentId = None
    package_id: Annotated[str | None, Meta(description="Its Move package.")] = None
    status: Status = "active"
    end_epoch: Annotated[int | None, Meta(description="When its Walrus storage ends.")] = None
    expires_at: Annotated[Time | None, Meta(description="For a blob, an estimate.")] = None
    importance: float | None = None


class Deletion(Struct, frozen=True):
    """The memory is gone, or has left the namespace being followed. You may never have had it."""

    memory_id: str
    namespace_id: Name
    deleted_at: Time


class MemoriesPage(Struct):
    memories: list[MemoryMetadata]
    has_more: HasMore
    next_cursor: FeedCursor = None
    deleted: list[Deletion] = []
    must_resync: Annotated[bool, Meta(examples=[False])] = False
    snapshot_version: FormatVersion = None


class Watch(Struct):
    url: Annotated[str, Meta(description="A WebSocket's address. It works once.")]
    expires_at: Annotated[Time, Meta(description="Connect before this.")]


class BrowsePage(Struct):
    memories: list[MemoryMetadata]
    has_more: HasMore
    next_cursor: Annotated[str | None, Meta(description="Null on the last page.")]


class Namespace(Struct, frozen=True):
    id: Annotated[Name, Meta(description="The same as `name`.")]
    name: Name
    memory_count: Count
    storage_used: Bytes
    updated_at: Time


class NamespacesPage(Struct):
    namespaces: list[Namespace]
    has_more: HasMore
    next_cursor: FeedCursor = None
    snapshot_version: FormatVersion = None


class Agent(Struct, frozen=True):
    label: str
    sui_address: Address


class Agents(Struct):
    agents: list[Agent]
    snapshot_version: FormatVersion = None


class Totals(Struct, frozen=True):
    memory_count: Count
    storage_used: Bytes
    expired_count: Count
    next_expiry: Annotated[Time | None, Meta(description="The earliest that is still to come.")]


class AgentTotals(Totals, frozen=True):
    agent_id: AgentId
    label: Annotated[str | None, Meta(description="Null for a delegate key that was removed.")]
    sui_address: Address | None
    last_written: LastWritten


class NamespaceTotals(Totals, frozen=True):
    name: Name
    last_written: LastWritten


class MonthOfExpiry(Struct, frozen=True):
    """How many active memories expire in a month, in UTC. Months with none are left out."""

    month: Annotated[str, Meta(examples=["2027-03"])]
    count: Count


class Summary(Totals, frozen=True, omit_defaults=True):
    """The lists of agents and of namespaces hold the 1,000 with most memories, most first."""

    namespace_count: Annotated[Count, Meta(description="Namespaces that hold a memory.")]
    agents: list[AgentTotals]
    expiries: list[MonthOfExpiry]
    namespaces: list[NamespaceTotals] | None = None


class Stats(Struct):
    memory_count: Count
    storage_bytes: Bytes
    namespace: Name
    owner: Address
