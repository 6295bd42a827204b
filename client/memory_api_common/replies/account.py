"""What the self-service operations give."""

from typing import Annotated

from msgspec import Meta

from memory_api_common.replies.fields import Address, Count, Id, NextCursor, Reply, Time, Writer

KeyId = Annotated[str, Meta(examples=["mos_3fa9c1d27b6e8a40"])]
Scopes = Annotated[list[str], Meta(examples=[["memory:read"]])]
LastUse = Annotated[Time | None, Meta(description="To within a minute. Null if none is known.")]


class Key(Reply):
    id: KeyId
    label: str
    scopes: Scopes
    team_id: Address | None
    parent_id: Annotated[KeyId | None, Meta(description="The key that it came of, and ends with.")]
    is_this_key: bool
    created_at: Time
    expires_at: Time | None
    last_used_at: LastUse


class Keys(Reply):
    keys: list[Key]


class NewKey(Reply):
    id: KeyId
    key: Annotated[str, Meta(description="Shown only here.")]


class Connection(Reply):
    """An assistant that a person approved."""

    id: Annotated[str, Meta(examples=["12"])]
    client_id: str
    client_name: Annotated[str | None, Meta(description="The app chose it.")]
    verified: bool
    key_id: Annotated[KeyId | None, Meta(description="The key that it was approved with.")]
    scopes: Scopes
    created_at: Time | None
    last_used_at: LastUse


class Connections(Reply):
    connections: list[Connection]


class Ended(Reply):
    id: str


class UserToken(Reply):
    token: Annotated[str, Meta(description="Send it as a key is sent. It starts with `mou_`.")]
    expires_at: Time
    scopes: Scopes


class AuditEntry(Reply):
    id: Annotated[Id, Meta(description="The request's `X-XMemo-Audit-ID`.")]
    time: Time
    who: Writer
    action: Annotated[str, Meta(examples=["memory.delete"])]
    ids: Annotated[list[str], Meta(description="The first 100 of the things that it changed.")]
    count: Count


class AuditTrail(Reply):
    entries: list[AuditEntry]
    next_cursor: NextCursor
