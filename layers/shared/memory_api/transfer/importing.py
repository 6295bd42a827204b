"""Storing a page of JSON Lines in one statement."""

import math
from functools import cached_property
from typing import Any

import msgspec

from memory_api.auth import scopes
from memory_api.auth.spaces import authorize
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import changes_content
from memory_api.declarations.requests import Write, about
from memory_api.errors import Unprocessable
from memory_api.transfer import records
from memory_api_common.import_pages import PAGE_CHARACTERS, PAGE_LINES
from memory_api_common.replies.transfer import BadLine, Imported

# A page ends early after this much work, so that the owner's other writes wait under a second.
# The unit is one term of the index. A row costs several, and far more if it is stored by itself.
MOST_WORK = 60_000
ROW_WORK = 10
SINGLE_ROW_WORK = 60
LONGEST_MESSAGE = 300

_row = msgspec.json.Decoder(dict[str, Any])


class ImportMemories(Write):
    never_blank = frozenset({"jsonl", "user_id"})

    jsonl: str = about("One JSON object on each line: our own export, or rows with a text.")
    cursor: int = about(
        "How many lines to skip: the last reply's `next_cursor`.", 0, ge=0, le=2**31
    )
    limit: int = about("The most lines to take.", 500, ge=1, le=5000)
    bucket: fields.Bucket = about("For rows that have none. Its limit counts bytes.", "default")
    scope: fields.Label | None = about("For rows that have none.", None)
    user_id: fields.Name | None = about("For rows that have none.", None)
    dry_run: bool = about("Checks and counts the rows, and stores nothing.", False)
    idempotency_key: fields.Line | None = about("Has no effect: a repeat is always safe.", None)

    @cached_property
    def lines(self) -> list[str]:
        """From the cursor on. The last holds all that is past the limit."""
        text = self.jsonl.removeprefix("\ufeff").rstrip()
        return text.split("\n", self.cursor + self.limit)[self.cursor :]

    def weight(self) -> int:
        taken = min(len(self.lines), self.limit)
        return math.ceil(max(taken / PAGE_LINES, len(self.jsonl) / PAGE_CHARACTERS))


class ImportPage(Command, frozen=True):
    entries: list[records.ImportEntry]
    lines: int
    dry_run: bool
    most_keys: int


class _Stored(msgspec.Struct):
    imported: int
    updated: int
    # The places of versions and items whose memory or base is not there.
    orphans: list[int]


class _Page:
    """Gathers the entries that `import_records` takes."""

    def __init__(self, access: Access, request: ImportMemories) -> None:
        self._importer = access.act.actor
        self._defaults = request.model_dump(include={"bucket", "scope", "user_id"})
        # By what makes each the same as another, so that a repeat within the page counts once.
        self.entries: dict[object, records.ImportEntry] = {}
        self.errors: list[BadLine] = []
        self.good_rows = 0
        self.work = 0

    def add(self, place: int, line: str) -> None:
        try:
            record = records.record_of(_row.decode(line), self._defaults)
        except (Unprocessable, ValueError, RecursionError) as error:
            cause = error if isinstance(error, Unprocessable) else f"Not a JSON object: {error}"
            self.errors.append(BadLine(place, str(cause)[:LONGEST_MESSAGE]))
            return
        entry = record.entry(place, self._importer)
        columns = entry.columns
        identity: object
        if isinstance(record, records.ForeignMemory):
            identity = columns["import_key"]
        else:
            identity = (record.kind, columns["id"], record.kind == "version" and columns["version"])
        # Under one semantic key the last row wins. Of other repeats, the first keeps its place.
        if "semantic_key" in columns:
            self.entries.pop(identity, None)
        self.entries.setdefault(identity, entry)
        self.good_rows += 1
        texts = [entry.indexed] if entry.indexed else [each.indexed for each in entry.passages]
        is_single = record.kind != "memory" or "semantic_key" in columns
        self.work += SINGLE_ROW_WORK if is_single else ROW_WORK
        self.work += sum(len(text.frequencies) for text in texts)


@changes_content(
    {"POST /memories/import": "importMemories"},
    scope=scopes.WRITE,
    # A skipped row shows that it is stored already, so importing is also reading.
    second_scope=scopes.READ,
    weight=ImportMemories.weight,
    example={"jsonl": '{"content": "Ana prefers green tea", "created_at": "2024-03-01T09:00:00Z"}'},
)
def import_memories(access: Access, request: ImportMemories) -> Imported:
    """Import a page of JSON Lines.

    Only a row's text is required, and fields that are not ours go into `metadata`. A row that was
    imported before is skipped. A page may end before `limit`: go on until `next_cursor` is null. It
    counts as one write for each 1,000 lines or 1,048,576 characters. Knowledge also needs
    `knowledge:write`.
    """
    page, taken = _Page(access, request), 0
    for taken, line in enumerate(request.lines[: request.limit], 1):
        if line.strip():
            page.add(taken, line)
        if page.work >= MOST_WORK:
            break
    entries = list(page.entries.values())
    if any(entry.kind.startswith("knowledge") for entry in entries):
        authorize(access.caller, scopes.KNOWLEDGE_WRITE, request.team_id)

    batch = ImportPage(entries, taken, request.dry_run, records.MOST_LATER_KEYS)
    writing = access.writing(None, {})
    stored = store.run(_Stored, "import_records", access.owner, writing, batch, patient=True)
    orphaned = "The memory or knowledge base that it belongs to must be imported first"
    errors = page.errors + [BadLine(place, orphaned) for place in stored.orphans]
    return Imported(
        stored.imported,
        stored.updated,
        skipped=page.good_rows - stored.imported - stored.updated - len(stored.orphans),
        errors=[
            BadLine(request.cursor + bad.line, bad.message)
            for bad in sorted(errors, key=lambda bad: bad.line)
        ],
        next_cursor=request.cursor + taken if taken < len(request.lines) else None,
    )
