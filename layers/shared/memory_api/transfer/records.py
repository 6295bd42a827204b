"""What one line of an import may hold: a record of our own export, or another program's row."""

import hashlib
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, ClassVar, Literal, get_args
from uuid import UUID

import msgspec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from memory_api.auth.audit import Actor
from memory_api.db.commands import Command
from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.requests import Input, unprocessable, validated
from memory_api.knowledge.items import ItemStatus, passages_of
from memory_api.memories.forgetting import REDACTED
from memory_api.search import indexing
from memory_api.search.indexing import IndexedPassage, IndexedText
from memory_api.transfer import names
from memory_api_common.replies.memories import MemoryType, Status

DEFAULT_PATH = "imported"
# A memory records this many of the rows that updated it, so that importing them again skips them.
MOST_LATER_KEYS = 1000

_Address = Annotated[str, Field(pattern="^0x[0-9a-f]{64}$")]
_Version = Annotated[int, Field(ge=1, le=2**30)]
_Metadata = Annotated[
    dict[str, Any],
    AfterValidator(lambda value: fields.storable_json(value, fields.MOST_MERGED_METADATA_BYTES)),
]
_CHOICES = {
    "status": ("active", "deleted"),
    "memory_type": get_args(MemoryType),
    "role": get_args(get_args(fields.Role)[0]),
}


class ImportEntry(Command, frozen=True):
    # Its line in the page.
    place: int
    kind: str
    # A record's fields, which are columns of its table.
    columns: Json
    indexed: IndexedText | None
    passages: list[IndexedPassage]


class Record(Input):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    kind: ClassVar[str]

    def entry(self, place: int, importer: Actor) -> ImportEntry:
        return ImportEntry(place, self.kind, self.stored(importer), self.indexed(), self.passages())

    def stored(self, importer: Actor) -> Json:
        return self.columns()

    def indexed(self) -> IndexedText | None:
        return None

    def passages(self) -> list[IndexedPassage]:
        return []

    def columns(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}


class _Attributed(Record):
    source: fields.Name | None = None
    agent_id: fields.Name | None = None
    agent_instance_id: fields.Name | None = None
    updated_at: fields.Moment | None = None


class _Text(_Attributed):
    content: fields.Content
    path: fields.Path = DEFAULT_PATH
    bucket: fields.Bucket
    scope: fields.Label | None = None
    session_id: fields.Name | None = None
    memory_type: Annotated[MemoryType, fields.AnyCase] = "semantic"
    importance: fields.Fraction | None = None
    confidence: fields.Fraction | None = None
    metadata: _Metadata | None = None
    provenance: fields.AnyJson = None
    expires_at: fields.Moment | None = None


class _Memory(_Text):
    kind = "memory"

    user_id: fields.Name | None = None
    role: fields.Role | None = None
    semantic_key: fields.Line | None = None
    created_at: fields.Moment | None = None
    status: Annotated[Status, fields.AnyCase] = "active"

    def stored(self, importer: Actor) -> Json:
        columns = super().stored(importer)
        status = columns.pop("status")
        deleted_at = columns.pop("deleted_at", None) if status == "deleted" else None
        deleted_by = columns.pop("deleted_by", None)
        columns["deleted_at"] = None
        if status in ("deleted", "superseded"):
            columns["deleted_at"] = deleted_at or self.updated_at or datetime.now(UTC)
        if status == "deleted" and (deleted_by or columns.get("superseded_by")):
            columns["deleted_by"] = deleted_by or importer
        return {name: value for name, value in columns.items() if value is not None}

    def indexed(self) -> IndexedText:
        return indexing.memory(self.searched_text(), at_once=False)

    def searched_text(self) -> str:
        return self.content


class ForeignMemory(_Memory):
    metadata: Annotated[fields.Metadata, BeforeValidator(fields.from_json_text)] | None = None
    source_key: str | None = None

    def stored(self, importer: Actor) -> Json:
        columns = super().stored(importer)
        # A semantic key already says which memory a row is.
        if columns.pop("source_key", None) and not self.semantic_key:
            columns["source_key"] = _hash((self.source_key, self.bucket, self.user_id))
        return columns | {"written_by": importer, "import_key": self.import_key()}

    def import_key(self) -> str:
        """The same for the same row, in whichever file it comes, and on whichever stack."""
        # Not `updated_at`, which for a note changes when its file is copied.
        columns = self.columns() | {"updated_at": None}
        columns.pop("source_key", None)
        return _hash(columns)


class _Writer(BaseModel):
    key_id: fields.Name | None = None
    oauth_client_id: fields.Note | None = None
    member: _Address | None = None
    person: _Address | None = None
    via: Literal["console", "user_token", "operator"] | None = None

    def vouched_for_by(self, importer: Actor) -> Json:
        """Anyone can write a file, so the key that imported it is named too."""
        absent = {name for name in ("person", "via") if getattr(self, name) is None}
        return self.model_dump(exclude=absent) | {"imported_by": importer["key_id"]}


class _Exported(_Text):
    id: UUID
    version: _Version
    written_by: _Writer | None = None

    def stored(self, importer: Actor) -> Json:
        return {
            name: value.vouched_for_by(importer) if isinstance(value, _Writer) else value
            for name, value in super().stored(importer).items()
        }


class ExportedMemory(_Exported, _Memory):
    status_reason: fields.Note | None = None
    superseded_by: UUID | None = None
    redacted_at: fields.Moment | None = None
    deleted_at: fields.Moment | None = None
    deleted_by: _Writer | None = None
    import_key: UUID | None = None
    source_key: UUID | None = None
    later_import_keys: Annotated[list[UUID], Field(max_length=MOST_LATER_KEYS)] | None = None

    def columns(self) -> Json:
        successor = self.superseded_by if self.status in ("superseded", "deleted") else None
        return super().columns() | {"superseded_by": successor}

    def searched_text(self) -> str:
        return "" if self.redacted_at and self.content == REDACTED else self.content


class ExportedVersion(_Exported):
    kind = "version"

    metadata: _Metadata = Field(default_factory=dict)
    updated_at: fields.Moment


class ExportedBase(Record):
    kind = "knowledge_base"

    id: UUID = Field(alias="knowledge_base_id")
    name: fields.Name
    description: fields.Note | None = None
    created_at: fields.Moment | None = None


class ExportedItem(_Attributed):
    kind = "knowledge_item"

    id: UUID = Field(alias="knowledge_item_id")
    base: UUID = Field(alias="knowledge_base_id")
    revision_id: UUID | None = Field(None, alias="current_revision_id")
    version: _Version = 1
    status: ItemStatus
    title: fields.Line
    content: fields.KnowledgeContent
    user_id: fields.Name | None = None
    created_at: fields.Moment | None = None

    def passages(self) -> list[IndexedPassage]:
        return passages_of(self.title, self.content, self.status, at_once=False)


_EXPORTED: dict[str, type[Record]] = {
    shape.kind: shape for shape in (ExportedMemory, ExportedVersion, ExportedBase, ExportedItem)
}


def record_of(row: Json, defaults: Json) -> Record:
    """Raises a 422 that says what is wrong. `defaults` are for another program's row."""
    if not names.is_exported(row):
        return validated(ForeignMemory, defaults | _in_our_fields(row))
    if row.pop("format") != names.FORMAT:
        raise _wrong("format", f"This server reads {names.FORMAT}. Upgrade it")
    if not (shape := _EXPORTED.get(str(row.pop("kind", None)))):
        raise _wrong("kind", f"It must be one of {', '.join(_EXPORTED)}")
    return validated(shape, row)


def _in_our_fields(row: Json) -> Json:
    row = {name: value for name, value in row.items() if not names.is_empty(value)}
    ours = {"source_key": row.pop(names.SOURCE, None)}
    is_withdrawn = names.is_withdrawn(row)
    for field, name in names.columns_of(row).items():
        if _means_the_same(field, str(row[name]).strip().lower()):
            ours[field] = row.pop(name)
    if "content" not in ours:
        raise _wrong(
            "content",
            "The row has no text. Its cell is empty, or no column is named content, memory or text",
        )
    if is_withdrawn:
        ours["status"] = "deleted"
    if names.LAST_DAY in row and "expires_at" not in ours:
        ours["expires_at"] = _end_of(row.pop(names.LAST_DAY))
    if not row:
        return ours
    try:
        metadata = fields.from_json_text(ours.get("metadata", {}))
    except ValueError:
        metadata = None
    if not isinstance(metadata, dict):
        raise _wrong("metadata", "Input must be a JSON object")
    for name, value in row.items():
        if metadata.setdefault(name, value) != value:
            raise _wrong(name[:100], "The metadata has another value under this name")
    return ours | {"metadata": metadata}


def _means_the_same(field: str, value: str) -> bool:
    """Other programs have kinds and statuses of their own, which go into the metadata."""
    if field in names.FRACTIONS:
        return not value.isalpha()
    return value in _CHOICES.get(field, (value,))


def _end_of(last_day: object) -> object:
    try:
        return datetime.combine(date.fromisoformat(str(last_day).strip()), time.max, UTC)
    except ValueError:
        return last_day


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def _wrong(field: str, message: str) -> Exception:
    return unprocessable({"loc": [field], "msg": message, "type": "value_error"})
