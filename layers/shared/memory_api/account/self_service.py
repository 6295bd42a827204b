"""Listing, making and ending one's own keys and connections."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType
from pydantic import AfterValidator, StringConstraints
from pydantic_core import PydanticCustomError

from memory_api.account import families
from memory_api.auth import api_keys, scopes
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, NO_SCOPE, changes_access, operation
from memory_api.declarations.requests import Input, about
from memory_api.errors import NotFound
from memory_api_common.replies.account import Connections, Ended, Keys, NewKey
from memory_api_common.replies.fields import Address, Reply


def _in_the_future(moment: datetime) -> datetime:
    if moment <= datetime.now(UTC):
        raise PydanticCustomError("datetime_future", "The expiry is in the past")
    return moment


class KeyDetails(Reply):
    status: Literal["valid"]
    scopes: Annotated[
        list[str],
        Meta(
            description="The key's scopes, and all that they imply.",
            examples=[["memories.read", "memory:read"]],
        ),
    ]
    setup_state: Literal["ready"]
    owner_id: Address
    team_id: Annotated[Address | None, Meta(description="The team that the key is bound to.")]
    user_id: Annotated[str, Meta(description="For a user token.")] | UnsetType = UNSET


@operation({"GET /auth/token/validate": "validateKey"}, scope=NO_SCOPE, audience=KEYS_AND_USERS)
def validate_key(access: Access, request: Input) -> KeyDetails:
    """Check an API key, and find its owner.

    It needs no scope. `owner_id` is the `owner` in the read API's paths.
    """
    caller = access.caller
    granted, user_id = sorted(caller.scopes), caller.user_id or UNSET
    return KeyDetails("valid", granted, "ready", caller.owner, caller.team, user_id)


@operation({"GET /keys": "listKeys"}, scope=NO_SCOPE)
def list_keys(access: Access, request: Input) -> Keys:
    """List this key, and those that came of it.

    With `keys:manage`, it lists all of the owner's. Keys that have ended are left out.
    """
    return Keys(families.keys(access.caller))


class CreateKey(Input):
    scopes: list[fields.Scope] = about(
        "Only scopes that this key has.", min_length=1, max_length=30
    )
    label: fields.Name | None = about("A note, for the list of keys.", None)
    expires_at: Annotated[fields.Moment, AfterValidator(_in_the_future)] | None = about(
        "With an offset. It also ends when this key does.", None
    )


@changes_access(
    {"POST /keys": "createKey"},
    scope=scopes.MANAGE_KEYS,
    budget="memory_write",
    status=201,
    example={"scopes": ["keys:manage"], "label": "Laptop"},
)
def create_key(access: Access, request: CreateKey) -> NewKey:
    """Make a key.

    It shares this key's budgets, and ends when this key does.
    """
    granted = list(dict.fromkeys(request.scopes))
    key = families.create(access, granted, request.label or "", request.expires_at)
    return NewKey(api_keys.id_of(key), key)


class OneKey(Input):
    key_id: Annotated[str, StringConstraints(pattern="^mos_[0-9a-f]{16}$"), fields.AnyCase] = about(
        "The part of the key before its colon."
    )


@changes_access({"DELETE /keys/{key_id}": "revokeKey"}, scope=NO_SCOPE, errors=[NotFound])
def revoke_key(access: Access, request: OneKey) -> Ended:
    """Revoke a key, with the keys and connections that came of it.

    It may be any key that this one lists. They stop within 10 s.
    """
    families.revoke(access, request.key_id)
    return Ended(request.key_id)


class ReplaceKey(OneKey):
    keep_issued: bool = about(
        "Keeps the keys and connections that came of it. Only for a secret that has not leaked.",
        False,
    )


@changes_access({"POST /keys/{key_id}/replace": "replaceKey"}, scope=NO_SCOPE, errors=[NotFound])
def replace_key(access: Access, request: ReplaceKey) -> NewKey:
    """Give a key a new secret.

    It may be this key, or one that came of it. The old secret stops within 10 s. So do the keys and
    connections that came of it, unless `keep_issued` is true.
    """
    key = families.replace(access, request.key_id, request.keep_issued)
    return NewKey(request.key_id, key)


@changes_access(
    {"POST /auth/token/revoke-self": "revokeThisKey"}, scope=NO_SCOPE, errors=[NotFound]
)
def revoke_this_key(access: Access, request: Input) -> Ended:
    """Revoke this key, with the keys and connections that came of it.

    XMemo's `logout` calls this.
    """
    key_id = str(access.caller.key_id)
    families.revoke(access, key_id)
    return Ended(key_id)


@operation({"GET /connections": "listConnections"}, scope=NO_SCOPE)
def list_connections(access: Access, request: Input) -> Connections:
    """List the assistants that were approved with the keys that this one lists.

    The newest comes first.
    """
    return Connections(families.connections(access.caller))


class OneConnection(Input):
    connection_id: int = about("The connection's `id`.", ge=1, le=2**53)


@changes_access(
    {"DELETE /connections/{connection_id}": "disconnect"}, scope=NO_SCOPE, errors=[NotFound]
)
def disconnect(access: Access, request: OneConnection) -> Ended:
    """Disconnect one assistant.

    Its next call fails, and its key goes on working.
    """
    families.disconnect(access, request.connection_id)
    return Ended(str(request.connection_id))
