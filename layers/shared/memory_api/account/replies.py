"""What the self-service operations give."""

from typing import Annotated

from msgspec import Meta

from memory_api.declarations.replies import Address, Reply, Time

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
    key_id: KeyId
    scopes: Scopes
    created_at: Time | None
    last_used_at: LastUse


class Connections(Reply):
    connections: list[Connection]


class Ended(Reply):
    id: str
