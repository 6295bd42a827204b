"""Giving all that an owner stored, as JSON Lines that an import takes."""

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import note_returned
from memory_api.declarations.operation import KEYS_AND_USERS, operation
from memory_api.declarations.requests import about
from memory_api.memories.filters import AnyStatus, InPeriod, MemoryFilter
from memory_api.transfer.names import FORMAT
from memory_api_common.replies.transfer import Exported

# Raw, so that each number keeps all of its digits.
_Record = dict[str, msgspec.Raw]
# So that a server from before these fields still takes the lines that do not use them.
_ONLY_IF_SET = {"role", "deleted_at", "deleted_by"}


class ExportPage(Command, frozen=True):
    filter: MemoryFilter
    from_number: int
    most: int
    with_history: bool
    with_knowledge: bool


class _Page(msgspec.Struct, array_like=True):
    records: list[tuple[str, _Record, _Record]]
    next_cursor: int | None


class ExportMemories(InPeriod):
    status: AnyStatus = about("Only memories in this state.", "all")
    cursor: int = about("The last reply's `next_cursor`.", 0, ge=0, le=2**62)
    limit: int = about("The most records.", 500, ge=1, le=5000)
    include_history: bool = about("Adds the memories' earlier versions.", False)
    include_knowledge: bool = about(
        "Adds knowledge, to which only the `user_id` filter applies. It needs `knowledge:read`.",
        False,
    )


@operation(
    {"POST /memories/export": "exportMemories"},
    scope=scopes.READ,
    audience=KEYS_AND_USERS,
    scopes_for=lambda request: [scopes.READ] + [scopes.KNOWLEDGE_READ] * request.include_knowledge,
    example={"include_history": True},
)
def export_memories(access: Access, request: ExportMemories) -> Exported:
    """Export a page of JSON Lines.

    By default it has memories in every state, in the order that they were stored. A page may be
    shorter than `limit`: go on until `next_cursor` is null.
    """
    included = (request.include_history, request.include_knowledge)
    wanted = ExportPage(request.selection(request.status), request.cursor, request.limit, *included)
    page = store.run(_Page, "export_records", access.owner, wanted, patient=True)
    ids = (each.get("id") or each.get("knowledge_item_id") for _, each, _ in page.records)
    note_returned(access.call, [msgspec.json.decode(each) for each in ids if each])
    jsonl = b"".join(_line(kind, record | keys) for kind, record, keys in page.records)
    return Exported(jsonl.decode(), len(page.records), page.next_cursor)


def _line(kind: str, record: _Record) -> bytes:
    line: dict[str, object] = {"format": FORMAT, "kind": kind, **record}
    line.pop("memory_id", None)
    for name in record.keys() & _ONLY_IF_SET:
        if bytes(record[name]) == b"null":
            del line[name]
    for name in record.keys() & {"written_by", "deleted_by"}:
        if writer := msgspec.json.decode(record[name]):
            # It is true of this copy alone.
            writer.pop("imported_by", None)
            line[name] = writer
    return msgspec.json.format(msgspec.json.encode(line), indent=-1) + b"\n"
