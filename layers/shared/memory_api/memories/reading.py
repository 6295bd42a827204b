"""Reading one memory by its id, and listing them."""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Generic, Self, TypeVar
from uuid import UUID

import msgspec
from pydantic import model_validator
from pydantic_core import PydanticCustomError

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.db.record_cursors import cursor_at, not_a_cursor, number_in
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import Input, about
from memory_api.errors import BadRequest, NotFound
from memory_api.memories.filters import AnyStatus, ByLabels, Filtered, MemoryFilter
from memory_api.search import ranking
from memory_api.search.meaning import Direction
from memory_api.search.pieces import Pieces
from memory_api_common import base64url
from memory_api_common.replies.memories import Explained, Explanation, Memory, MemoryList

M = TypeVar("M", bound=Memory)

# So that a part and the rest of its memory fit one result of a tool.
LONGEST_PART = 16_000
LONGEST_JSON_BYTES = 2500


class OneMemory(Input):
    path_id = "memory_id"

    memory_id: str = about(
        "The memory's id, as a search or a list gives it.", json_schema_extra={"format": "uuid"}
    )

    @property
    def id(self) -> str:
        try:
            return str(UUID(self.memory_id.strip()))
        except ValueError:
            raise BadRequest("invalid_memory_id", code="invalid_memory_id") from None


class GetMemory(ByLabels, OneMemory):
    pass


class ReadPart(GetMemory):
    offset: int = about("The first character to read.", 0, ge=0)
    limit: int = about("The most characters. Go on from `next_offset`.", LONGEST_PART, ge=1)


def _part(memory: Memory, request: ReadPart) -> Json:
    size, length = min(request.limit, LONGEST_PART), len(memory.content)
    # Quotes and control characters take more room in JSON.
    while (
        len(msgspec.json.encode(memory.content[request.offset :][:size]).decode())
        > LONGEST_PART + 2
    ):
        size = size * 3 // 4
    end = request.offset + size
    for name in ("metadata", "provenance"):
        if len(msgspec.json.encode(getattr(memory, name))) > LONGEST_JSON_BYTES:
            setattr(memory, name, "Too long to show here. The REST API has it.")
    return msgspec.structs.asdict(memory) | {
        "content": memory.content[request.offset : end],
        "total_characters": length,
        "next_offset": end if end < length else None,
    }


@operation(
    {"GET /memories/{id}": "getMemory"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[
        Tool(
            "read_memory",
            "Read a memory",
            "Read one memory by its id. Use it when a result was truncated.",
            ["memory_id", "offset", "limit", "team_id"],
            request=ReadPart,
            present=_part,
        )
    ],
)
def get_memory(access: Access, request: GetMemory) -> Memory:
    """Read a memory.

    An expired or superseded memory is still given. One that is deleted, or fails a filter, is a
    404.
    """
    return _found(access, request)


class GatherOne(Command, frozen=True):
    id: str
    meant: Direction


class ExplainMemory(GetMemory):
    query: fields.Query | None = about("The query to compare it with.", None)
    include_embedding: bool = about(
        "Adds `embedding`: the vector of its part nearest the query, if it has one.", False
    )


@operation(
    {"GET /memories/{id}/explain": "explainMemory"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    tools=[Tool("explain_memory", "", "", is_listed=False)],
)
def explain_memory(access: Access, request: ExplainMemory) -> Explained:
    """Show which of a query's words a memory has, and how near its meaning is.

    Without a `query`, it gives the memory alone.
    """
    reply = Explained(_found(access, request))
    if not (request.query or request.include_embedding):
        return reply
    query = ranking.query_of(request.query or reply.memory.content, by_meaning=True)
    cosine, vector = None, None
    if meant := query.meaning:
        pieces = store.look_up(
            Pieces, "gather_one", access.owner, GatherOne(request.id, meant.direction())
        )
        for nearest in meant.compared(pieces).values():
            cosine, vector = round(nearest.cosine, 3), nearest.vector.tolist()
    if request.query:
        [matched] = ranking.matched(query.words, [reply.memory.content])
        reply.explanation = Explanation(matched, cosine)
    if request.include_embedding:
        reply.embedding = vector
    return reply


class GetMemories(Command, frozen=True):
    ids: list[str]
    filter: MemoryFilter


def _found(access: Access, request: GetMemory) -> Memory:
    wanted = GetMemories([request.id], request.labels("readable"))
    for memory in store.look_up(list[Memory], "get_memories", access.owner, wanted):
        return memory
    raise NotFound("memory not found")


class SeveralMemories(ByLabels):
    memory_ids: list[str]


@operation({}, scope=scopes.READ, audience=KEYS_AND_USERS)
def get_memories(access: Access, request: SeveralMemories) -> list[Memory]:
    """Several in one round trip. Those that are not found are left out."""
    wanted = GetMemories(request.memory_ids, request.labels("readable"))
    return store.look_up(list[Memory], "get_memories", access.owner, wanted)


class ListMemories(Filtered):
    never_blank = Filtered.never_blank | {"semantic_key_prefix"}
    wants_total: ClassVar[bool] = True

    status: AnyStatus = about(  # type: ignore[assignment]
        "Live memories, soft-deleted, superseded or expired ones, or all of them.", "active"
    )
    path_prefix: fields.PathFilter | None = about(
        "Only paths that start with exactly this. It cannot go with `path`.", None
    )
    semantic_key_prefix: fields.Line | None = about("Only keys that start with exactly this.", None)
    limit: int = about("The most memories.", 100, ge=1, le=500)
    cursor: str | None = about("The last reply's `next_cursor`, with the same order.", None)
    offset: int = about(
        "How many to skip. Unlike `cursor`, it loses its place if memories are added or erased.",
        0,
        ge=0,
        le=1_000_000_000,
    )

    @model_validator(mode="after")
    def _no_two_ways_of_saying_one_thing(self) -> Self:
        if self.path_prefix and self.path not in (None, *fields.ANY):
            raise PydanticCustomError("filter_conflict", "Give path or path_prefix, not both")
        if self.cursor and self.offset:
            raise PydanticCustomError("filter_conflict", "Give cursor or offset, not both")
        return self

    def filter(self) -> MemoryFilter:
        wanted = super().filter()
        path, key = self.path_prefix or wanted.path_prefix, self.semantic_key_prefix
        return msgspec.structs.replace(wanted, path_prefix=path, semantic_key_prefix=key)


class ListPlace(Command, frozen=True):
    is_working: bool
    time: datetime
    number: int


class ListPage(Command, frozen=True):
    filter: MemoryFilter
    order_by: str
    oldest_first: bool
    working_first: bool
    after: ListPlace | None
    skipped: int
    most: int
    with_total: bool
    # Whether the filter asks for all active memories, or all of one bucket's.
    is_whole_bucket: bool = False


class Listed(msgspec.Struct, Generic[M]):
    """What `list_memories` returns. `memories` may stop short of `numbers`, to fit a reply."""

    memories: list[M]
    numbers: list[int]
    total: int | None


class _Place(msgspec.Struct):
    """A cursor: a list's order, and the keys of the last memory that was given."""

    order: tuple[str, bool, bool]
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    number: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    is_working: bool


@operation({"GET /memories": "listMemories"}, scope=scopes.READ, audience=KEYS_AND_USERS)
def list_memories(access: Access, request: ListMemories) -> MemoryList:
    """List agents' memories, newest first.

    Walrus memories are not among them. `GET /v1/owners/{owner}/browse` lists both kinds.

    A page may be shorter than `limit`. Go on until `next_cursor` is null. Erasing or adding
    memories meanwhile makes it skip none of the others.
    """
    order = request.order
    after = _place(request.cursor, order) if request.cursor else None
    # A count on each page would make a whole walk take time by the square of its length.
    with_total = request.wants_total and not after
    wanted = request.filter()
    is_whole = wanted == MemoryFilter(bucket=wanted.bucket, status="live", is_expired=False)
    page = ListPage(wanted, *order, after, request.offset, request.limit, with_total, is_whole)
    found = store.run(Listed[Memory], "list_memories", access.owner, page)

    reply, given = MemoryList(found.memories, found.total, None, None), len(found.memories)
    if given < len(found.numbers):
        last = found.memories[-1]
        time = datetime.fromisoformat(getattr(last, request.ordered_by))
        place = _Place(
            order, time, cursor_at(found.numbers[given - 1]), last.memory_type == "working"
        )
        reply.next_cursor = base64url.encode(msgspec.json.encode(place))
        reply.next_offset = None if request.cursor else request.offset + given
    return reply


def _place(cursor: str, order: tuple[str, bool, bool]) -> ListPlace:
    try:
        place = msgspec.json.decode(base64url.decode(cursor.strip()), type=_Place)
        if place.order == order:
            return ListPlace(place.is_working, place.time.astimezone(UTC), number_in(place.number))
    except (ValueError, OverflowError, RecursionError):
        pass
    raise not_a_cursor()
