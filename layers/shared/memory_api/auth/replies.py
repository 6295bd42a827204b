"""What the routes that issue or check a reader's credential give."""

from typing import Annotated

from msgspec import Meta, Struct

from memory_api_common.replies.read_fields import Address, Time

Permissions = Annotated[list[str], Meta(examples=[["memories.read"]])]


class OwnerToken(Struct):
    token: Annotated[str, Meta(description="Send it as `Authorization: Bearer`.")]
    expires_at: Annotated[Time, Meta(description="15 minutes on by default.")]
    permissions: Permissions


class TokenProbe(Struct):
    ok: Annotated[bool, Meta(extra_json_schema={"const": True})]
    owner: Address
    permissions: Permissions


class Identity(Struct):
    account_id: Address
    owner: Address
    package_id: Address


class ConsoleLink(Struct):
    url: Annotated[str, Meta(description="Open it in a browser. Keep it secret until then.")]
    expires_in: Annotated[int, Meta(description="In seconds.")]
