"""Cursors: base64url JSON that holds the specification's keys, and ours beside them."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from memory_api.errors import InvalidCursor
from memory_api_common import base64url

Listing = Literal["memories", "namespaces"]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]

START_OF_FEED = "1970-01-01T00:00:00Z"
LONGEST_CURSOR = 10_000

_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


class Cursor(msgspec.Struct, frozen=True, kw_only=True):
    # The position. `updated_at` stays text, to match the row that it came from letter for letter.
    # A null id or namespace stands after every row with that time.
    updated_at: str
    id: str | UnsetType | None = UNSET
    namespace: str | UnsetType | None = UNSET
    # The newest stamp that this walk delivers. Null once the walk is complete.
    snapshot_at: Moment | None = None

    # The relayer's cursors have none of these.
    scope: str | UnsetType = UNSET
    generation: int | UnsetType = UNSET
    # The owner's last stamp when the client last read, and the era that it is in. A walk leaves out
    # a memory that changed after `snapshot_at`, so it depends on changes as late as this.
    era: Annotated[int, msgspec.Meta(ge=0, lt=2**53)] | UnsetType = UNSET
    seen_through: Moment | UnsetType = UNSET
    walk_began_at: Moment | UnsetType = UNSET
    # The start and the boundary of the last completed walk, or of this one if it is the first.
    synced_at: Moment | UnsetType = UNSET
    synced_through: Moment | UnsetType = UNSET
    # On an empty page that waits for a backlog. Clients stop if a cursor comes back unchanged.
    waited_at: Moment | UnsetType = UNSET

    @property
    def stamp(self) -> datetime:
        return _moment(self.updated_at)

    @property
    def name(self) -> str | None:
        name = self.namespace if self.id is UNSET else self.id
        return None if name is UNSET else name


class Place(msgspec.Struct, frozen=True):
    """A cursor of `browse`: the last memory shown, and its time in that order, if it has one."""

    time: str | None
    id: str
    scope: str


_decoder = msgspec.json.Decoder(Cursor)


# A request asks for its cursor's stamp more than once.
@lru_cache(maxsize=16)
def _moment(text: str) -> datetime:
    moment: datetime = msgspec.convert(text, Moment)
    return moment


@lru_cache(maxsize=256)
def scope_of(route: str, owner: str, *selection: str | datetime | None) -> str:
    """Binds a cursor to what it walks. It guards against mix-ups, and is no secret."""
    walked = msgspec.json.encode((route, owner, *selection))
    return base64url.encode(hashlib.blake2b(walked, digest_size=9).digest())


def encode(cursor: Cursor | Place) -> str:
    return base64url.encode(msgspec.json.encode(cursor))


def decode(text: str, listing: Listing, scope: str) -> Cursor:
    try:
        if len(text) > LONGEST_CURSOR:
            raise ValueError
        cursor = _decoder.decode(base64url.decode(text))
        moments = (cursor.stamp, cursor.snapshot_at, cursor.walk_began_at, cursor.synced_at,
                   cursor.synced_through, cursor.seen_through)  # fmt: skip
    except (ValueError, RecursionError):
        raise InvalidCursor("invalid cursor", reason="cursor_malformed") from None

    if (
        any(moment and not _EARLIEST <= moment <= _LATEST for moment in moments)
        or "\0" in (cursor.name or "")
        or (cursor.id is UNSET, cursor.namespace is UNSET)
        != (listing == "namespaces", listing == "memories")
    ):
        raise InvalidCursor("invalid cursor", reason="cursor_malformed")
    if cursor.scope not in (scope, UNSET):
        raise InvalidCursor("invalid cursor", reason="cursor_of_another_walk")
    return cursor


def decode_place(text: str, scope: str) -> tuple[datetime | None, str]:
    try:
        place = msgspec.json.decode(base64url.decode(text), type=Place)
        time = None if place.time is None else _moment(place.time).astimezone(UTC)
        if "\0" in place.id:
            raise ValueError
    except (ValueError, OverflowError, RecursionError):
        raise InvalidCursor("invalid cursor", reason="cursor_malformed") from None
    if place.scope != scope:
        raise InvalidCursor(
            "the cursor belongs to another owner, order or filter", reason="cursor_of_another_walk"
        )
    return time, place.id
