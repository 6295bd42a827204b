"""Walrus Memory accounts and the owner registry, read straight from the chain."""

import base64
from typing import Annotated, Any

import msgspec

from memory_api.chain.client import Chain, Checkpoint, Shape, move_value, require_fresh
from memory_api.errors import ChainUnavailable

Address = Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-f]{64}\Z")]


class DelegateKey(msgspec.Struct, frozen=True):
    public_key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    label: str
    sui_address: str


class Account(msgspec.Struct, frozen=True):
    id: Address
    owner: Address
    active: bool
    delegate_keys: tuple[DelegateKey, ...]

    def has_active_key(self, public_key: bytes) -> bool:
        return self.active and any(key.public_key == public_key for key in self.delegate_keys)


class _Type(Shape, frozen=True):
    repr: str


class _Contents(Shape, frozen=True):
    type: _Type
    json: Any


class _MoveObject(Shape, frozen=True):
    contents: _Contents


class _Object(Shape, frozen=True):
    version: int
    as_move_object: _MoveObject | None


class _ObjectReply(Shape, frozen=True):
    checkpoint: Checkpoint
    object: _Object | None


class _Value(Shape, frozen=True):
    json: Address


class _Field(Shape, frozen=True):
    value: _Value


class _Table(Shape, frozen=True):
    dynamic_field: _Field | None


class _TableReply(Shape, frozen=True):
    checkpoint: Checkpoint
    address: _Table


class _TableId(msgspec.Struct):
    id: Address


class _Registry(msgspec.Struct):
    accounts: _TableId


def read_account(chain: Chain, account_id: str, deadline: float) -> tuple[Account | None, int]:
    """The account and its object's version, or (None, 0) if the id names no such thing."""
    found = _read_object(chain, account_id, chain.deployment.account_type, deadline)
    if found is None:
        return None, 0
    fields, version = found
    account: Account = move_value(fields, Account)
    if account.id != account_id:
        raise ChainUnavailable("chain_sent_another_account")
    return account, version


def read_registry_table(chain: Chain, deadline: float) -> str:
    """The id of the table that maps owners to accounts. It never changes."""
    where = chain.deployment
    found = _read_object(chain, where.registry_id, where.registry_type, deadline)
    if found is None:
        raise ChainUnavailable("MEMWAL_REGISTRY_ID is not the registry of MEMWAL_PACKAGE_ID")
    return str(move_value(found[0], _Registry).accounts.id)


def read_account_id(chain: Chain, table_id: str, owner: str, deadline: float) -> str | None:
    key = base64.b64encode(bytes.fromhex(owner[2:])).decode()
    reply = chain.query("account_of", {"table": table_id, "key": key}, _TableReply, deadline)
    require_fresh(reply.checkpoint)
    field = reply.address.dynamic_field
    return None if field is None else field.value.json


def _read_object(
    chain: Chain, object_id: str, move_type: str, deadline: float
) -> tuple[object, int] | None:
    reply = chain.query("object", {"id": object_id}, _ObjectReply, deadline)
    require_fresh(reply.checkpoint)
    if reply.object is None or reply.object.as_move_object is None:
        return None
    contents = reply.object.as_move_object.contents
    # The whole type: anyone can publish a look-alike struct that names any owner.
    return (contents.json, reply.object.version) if contents.type.repr == move_type else None
