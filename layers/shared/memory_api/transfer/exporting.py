"""Giving all that an owner stored, as JSON Lines that an import takes."""

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.db.record_cursors import cursor_at, number_in
from memory_api.declarations.access import Access
from memory_api.declarations.invocation import note_returned
from memory_api.declarations.operation import KEYS_AND_USERS, operation
from memory_api.declarations.requests import about
from memory_api.memories.filters import AnyStatus, InPeriod, MemoryFilter
from memory_api.transfer.names import FORMAT
from memory_api_common.replies.transfer import Exported

# Raw, so that each number keeps all of its digits.
_Record = dict[str, msgspec.Raw]


class ExportPage(Command, frozen=True):
    filter: MemoryFilter
    from_number: int
    most: int
    with_history: bool
    with_knowledge: bool


class _Page(msgspec.Struct, array_like=True):
    records: list[tuple[str, _Record, _Record]]
    next_number: int | None


class ExportMemories(InPeriod):
    status: AnyStatus = about("Only memories in this state.", "all")
    cursor: int = about("The last reply's `next_cursor`.", 0, ge=0, le=2**62)
    limit: int = about("The most records.", 500, ge=1, le=5000)
    include_history: bool = about("Adds the memories' earlier versions.", False)
    include_knowledge: bool = about(
        "Adds knowledge, which only `user_id` and `without_user` filter. Needs `knowledge:read`.",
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
    start = number_in(request.cursor)
    wanted = ExportPage(request.selection(request.status), start, request.limit, *included)
    page = store.run(_Page, "export_records", access.owner, wanted, patient=True)
    ids = (each.get("id") or each.get("knowledge_item_id") for _, each, _ in page.records)
    note_returned(access.call, [msgspec.json.decode(each) for each in ids if each])
    jsonl = b"".join(_line(kind, record | keys) for kind, record, keys in page.records)
    following = page.next_number and cursor_at(page.next_number, request.cursor)
    return Exported(jsonl.decode(), len(page.records), following)


def _line(kind: str, record: _Record) -> bytes:
    line: dict[str, object] = {"format": FORMAT, "kind": kind, **record}
    line.pop("memory_id", None)
    for name in record.keys() & {"written_by", "deleted_by"}:
        if writer := msgspec.json.decode(record[name]):
            # The next import names its own key.
            writer.pop("imported_by", None)
            line[name] = writer
    return msgspec.json.format(msgspec.json.encode(line), indent=-1) + b"\n"
