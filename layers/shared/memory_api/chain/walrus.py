"""Walrus's clock, and the blobs that an address owns."""

from typing import Annotated, Any, NamedTuple

import msgspec

from memory_api.chain.client import Chain, Checkpoint, Shape, move_value, require_fresh
from memory_api.errors import ChainUnavailable
from memory_api_common import base64url

# The feed's epochs are PostgreSQL integers.
LAST_EPOCH = 2**31 - 1

Epoch = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Milliseconds = Annotated[int, msgspec.Meta(gt=0, lt=2**48)]


class Clock(NamedTuple):
    """A blob lapses when its end epoch begins: started_ms + (end_epoch - epoch) * duration_ms."""

    epoch: int
    started_ms: int
    duration_ms: int


class BlobPage(NamedTuple):
    # For each blob id, the latest end among its certified objects.
    end_epochs: dict[str, int]
    next_cursor: str | None


class _Json(Shape, frozen=True):
    json: Any


class _Contents(Shape, frozen=True):
    contents: _Json


class _Field(Shape, frozen=True):
    name: _Json
    # Empty for a field that holds an object.
    value: dict[str, Any]


class _Fields(Shape, frozen=True):
    nodes: list[_Field]


class _Staking(Shape, frozen=True):
    as_move_object: _Contents
    dynamic_fields: _Fields


class _ClockReply(Shape, frozen=True):
    checkpoint: Checkpoint
    object: _Staking | None


class _PageInfo(Shape, frozen=True):
    has_next_page: bool
    end_cursor: Annotated[str, msgspec.Meta(pattern=r"^[ -~]+\Z")] | None


class _Objects(Shape, frozen=True):
    page_info: _PageInfo
    nodes: list[_Contents]


class _Owner(Shape, frozen=True):
    objects: _Objects


class _BlobsReply(Shape, frozen=True):
    address: _Owner


class _Versioned(msgspec.Struct):
    version: str


class _EpochState(msgspec.Struct):
    variant: str = msgspec.field(name="@variant")
    pos0: Any = None


class _StakingState(msgspec.Struct):
    epoch: Epoch
    epoch_duration: Milliseconds
    epoch_state: _EpochState


class _Storage(msgspec.Struct):
    end_epoch: Epoch


class _Blob(msgspec.Struct):
    blob_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,78}\Z")]
    certified_epoch: int | None
    storage: _Storage


def read_clock(chain: Chain, deadline: float) -> Clock:
    variables = {"staking": chain.deployment.walrus_staking_id}
    reply = chain.query("clock", variables, _ClockReply, deadline)
    require_fresh(reply.checkpoint)
    if reply.object is None:
        raise ChainUnavailable("WALRUS_STAKING_ID names no object")
    # Around an upgrade there are other fields, and the live one is keyed by the version.
    version = move_value(reply.object.as_move_object.contents.json, _Versioned).version
    fields = (node.value for node in reply.object.dynamic_fields.nodes if node.name.json == version)
    state = move_value(next(fields, {}).get("json"), _StakingState, has_u64=True)

    if state.epoch_state.variant == "EpochChangeSync":
        # The epoch has only just begun, and this variant holds a shard count, not a time.
        started_ms = int(reply.checkpoint.timestamp.timestamp() * 1000)
    elif state.epoch_state.variant in ("EpochChangeDone", "NextParamsSelected"):
        started_ms = move_value(state.epoch_state.pos0, Milliseconds, has_u64=True)
    else:
        raise ChainUnavailable("chain_epoch_state_unknown")
    return Clock(state.epoch, started_ms, state.epoch_duration)


def read_blobs(chain: Chain, owner: str, after: str | None, deadline: float) -> BlobPage:
    variables = {"owner": owner, "type": chain.deployment.blob_type, "after": after}
    objects = chain.query("blobs", variables, _BlobsReply, deadline).address.objects
    info = objects.page_info
    if info.has_next_page and info.end_cursor in (None, after):
        raise ChainUnavailable("chain_paging_stuck")

    end_epochs: dict[str, int] = {}
    for node in objects.nodes:
        blob = move_value(node.contents.json, _Blob)
        if (number := int(blob.blob_id)) >= 2**256:
            raise ChainUnavailable("chain_value_malformed")
        if blob.certified_epoch is not None:
            blob_id = base64url.encode(number.to_bytes(32, "little"))
            end_epoch = min(blob.storage.end_epoch, LAST_EPOCH)
            end_epochs[blob_id] = max(end_epoch, end_epochs.get(blob_id, 0))
    return BlobPage(end_epochs, info.end_cursor if info.has_next_page else None)
