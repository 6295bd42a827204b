"""Walrus Memory accounts and the owner registry, read straight from the chain."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeVar

import msgspec

from memory_api.chain.client import Chain, Checkpoint, Shape, move_value, require_fresh
from memory_api.errors import ChainUnavailable

Address = Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-f]{64}\Z")]

# Sui takes 5,000 bytes in a request, and each id needs 81.
MOST_AT_ONCE = 40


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


class MoveType(Shape, frozen=True):
    repr: str


class _Typed(Shape, frozen=True):
    type: MoveType


class _Contents(_Typed, frozen=True):
    json: Any


C = TypeVar("C", bound=_Typed)


class _MoveObject(Shape, Generic[C], frozen=True):
    contents: C


class _Object(Shape, Generic[C], frozen=True):
    version: int
    as_move_object: _MoveObject[C] | None


class _ObjectReply(Shape, frozen=True):
    checkpoint: Checkpoint
    object: _Object[_Contents] | None


class _ObjectsReply(Shape, Generic[C], frozen=True):
    checkpoint: Checkpoint
    multi_get_objects: list[_Object[C] | None]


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
    return _account(chain, account_id, _read_object(chain, account_id, deadline))


def read_accounts(
    chain: Chain, ids: Sequence[str], deadline: float
) -> dict[str, tuple[Account | None, int]]:
    """The same for several ids, in one query."""
    found = _read_objects(chain, "objects", ids, _ObjectsReply[_Contents], deadline)
    return {each: _account(chain, each, found[each]) for each in ids}


def accounts_among(chain: Chain, ids: Sequence[str], deadline: float) -> list[str]:
    """Reads only the types. With contents, a few large objects would fail the whole reply."""
    found = _read_objects(chain, "object_types", ids, _ObjectsReply[_Typed], deadline)
    return [each for each in ids if _contents(found[each], chain.deployment.account_type)]


def read_registry_table(chain: Chain, deadline: float) -> str:
    """The id of the table that maps owners to accounts. It never changes."""
    where = chain.deployment
    found = _contents(_read_object(chain, where.registry_id, deadline), where.registry_type)
    if found is None:
        raise ChainUnavailable("MEMWAL_REGISTRY_ID is not the registry of MEMWAL_PACKAGE_ID")
    return str(move_value(found.json, _Registry).accounts.id)


def read_account_id(chain: Chain, table_id: str, owner: str, deadline: float) -> str | None:
    key = base64.b64encode(bytes.fromhex(owner[2:])).decode()
    reply = chain.query("account_of", {"table": table_id, "key": key}, _TableReply, deadline)
    require_fresh(reply.checkpoint)
    field = reply.address.dynamic_field
    return None if field is None else field.value.json


def _account(
    chain: Chain, account_id: str, found: _Object[_Contents] | None
) -> tuple[Account | None, int]:
    contents = _contents(found, chain.deployment.account_type)
    if found is None or contents is None:
        return None, 0
    account: Account = move_value(contents.json, Account)
    if account.id != account_id:
        raise ChainUnavailable("chain_sent_another_account")
    return account, found.version


def _contents(found: _Object[C] | None, move_type: str) -> C | None:
    if found is None or found.as_move_object is None:
        return None
    contents = found.as_move_object.contents
    # The whole type: anyone can publish a look-alike struct that names any owner.
    return contents if contents.type.repr == move_type else None


def _read_object(chain: Chain, object_id: str, deadline: float) -> _Object[_Contents] | None:
    reply = chain.query("object", {"id": object_id}, _ObjectReply, deadline)
    require_fresh(reply.checkpoint)
    return reply.object


def _read_objects(
    chain: Chain, query: str, ids: Sequence[str], shape: type[_ObjectsReply[C]], deadline: float
) -> dict[str, _Object[C] | None]:
    reply = chain.query(query, {"keys": [{"address": each} for each in ids]}, shape, deadline)
    require_fresh(reply.checkpoint)
    if len(reply.multi_get_objects) != len(ids):
        raise ChainUnavailable("chain_reply_malformed")
    return dict(zip(ids, reply.multi_get_objects, strict=True))
