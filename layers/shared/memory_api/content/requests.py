"""What each operation is asked. REST and MCP both build these, with `validated`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from memory_api.content import fields, periods
from memory_api.content.fields import AnyCase
from memory_api.errors import Unprocessable

R = TypeVar("R", bound="OperationRequest")
ListedStatus = Annotated[Literal["active", "deleted", "expired", "all", "%", "*"], AnyCase]

_FILTERS = frozenset({
    "path", "path_prefix", "bucket", "scope", "memory_type", "status", "threshold", "since",
    "until", "time_order", "query_mode", "reference_time", "hypothetical_answer", "offset",
    "cursor", "agent_id", "source", "knowledge_base_id", "query",
})  # fmt: skip
# A blank one of these is a mistake, not a way of leaving it out.
_NEVER_BLANK = frozenset({"content", "query", "title", "name"})


def validated(shape: type[R], values: Mapping[str, Any], *where: str) -> R:
    """Raises a 422 that lists every wrong field, each under `where`."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        problems = [
            {"loc": [*where, *found["loc"]], "msg": found["msg"], "type": found["type"]}
            for found in error.errors(include_url=False, include_input=False)
        ]
    raise unprocessable(*problems)


def unprocessable(*problems: Mapping[str, Any]) -> Unprocessable:
    summary = "; ".join(
        f"{'.'.join(map(str, each['loc'])) or 'request'}: {each['msg']}" for each in problems
    )
    return Unprocessable(summary, problems)


class OperationRequest(BaseModel):
    """Unknown fields are ignored, and null or blank ones count as absent."""

    # Built at first use, so that a cold start pays for one model.
    model_config = ConfigDict(frozen=True, defer_build=True)
    # Whether the request selects data, so that ignoring a filter would give a wrong answer.
    selects: ClassVar[bool] = True

    team_id: fields.Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _given(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        given = {
            name: value
            for name, value in values.items()
            if value is not None
            and (name in _NEVER_BLANK or not isinstance(value, str) or value.strip())
        }
        if cls.selects:
            for name in sorted(_FILTERS.intersection(given).difference(cls.model_fields)):
                if given[name] not in (*fields.ANY, 0, "0"):
                    raise PydanticCustomError(
                        "filter_unsupported", f"This operation cannot apply the filter {name}"
                    )
        return given


class Attributed(OperationRequest):
    """Who says that they wrote it. This is recorded, and grants nothing."""

    selects = False

    source: fields.Name | None = None
    agent_id: fields.Name | None = None
    agent_instance_id: fields.Name | None = None


class Remember(Attributed):
    content: fields.Content
    path: fields.Path
    bucket: fields.Bucket = "default"
    scope: fields.Label | None = None
    memory_type: fields.MemoryType = "auto"
    importance: fields.Fraction | None = None
    confidence: fields.Fraction | None = None
    metadata: fields.Metadata | None = None
    provenance: fields.AnyJson = None
    expires_at: fields.Moment | None = None
    semantic_key: fields.Line | None = None
    dedupe: bool = False
    idempotency_key: fields.Line | None = None


class Labelled(OperationRequest):
    """Filters on a memory's labels. `%` and `*` mean any, and end a path that is a prefix."""

    path: fields.PathFilter | None = None
    bucket: fields.Name | None = None
    scope: fields.Name | None = None
    memory_type: Annotated[Literal[fields.MemoryTypeName, "%", "*"], AnyCase] = "auto"


class Filtered(Labelled):
    status: Annotated[Literal["active", "deleted", "all", "%", "*"], AnyCase] = "active"
    since: fields.LocalMoment | None = None
    until: fields.LocalMoment | None = None
    time_order: Annotated[Literal["asc", "desc"], AnyCase] | None = None
    owner_timezone: fields.TimeZone | None = None
    temporal_axis_mode: Annotated[
        Literal["created_at", "updated_at", "split_filter_created_order_updated"], AnyCase
    ] = "created_at"
    prefer_working: bool = False

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        since, until = (periods.in_zone(t, self.owner_timezone) for t in (self.since, self.until))
        if since and until and until <= since:
            raise PydanticCustomError("empty_window", "until must be later than since")
        return self


class ListMemories(Filtered):
    status: ListedStatus = "active"  # type: ignore[assignment]
    path_prefix: fields.PathFilter | None = None
    limit: int = Field(100, ge=1, le=500)
    offset: int = Field(0, ge=0, le=1_000_000_000)

    @model_validator(mode="after")
    def _one_prefix(self) -> Self:
        if self.path_prefix and self.path not in (None, *fields.ANY):
            raise PydanticCustomError("filter_conflict", "Give path or path_prefix, not both")
        return self


class Question(Filtered):
    query: fields.Query
    hypothetical_answer: fields.Query | None = None
    query_mode: Annotated[Literal["topic", "activity_log"], AnyCase] = "topic"
    reference_time: fields.Moment | None = None
    threshold: fields.Fraction = 0

    @model_validator(mode="after")
    def _log_has_bounds(self) -> Self:
        if self.query_mode == "activity_log" and not (self.since and self.until):
            raise PydanticCustomError("missing", "activity_log needs both since and until")
        return self


class Recall(Question):
    limit: int = Field(10, ge=1, le=5000)
    explain: bool = False


class Budgeted(OperationRequest):
    max_items: int = Field(8, ge=1, le=1000)
    max_tokens: int = Field(2000, ge=1, le=100_000)


class RecallContext(Question, Budgeted):
    limit: int | None = Field(None, ge=1, le=5000)
    include_knowledge: bool = False


class ProjectContext(Budgeted):
    project_id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,128}$")
    durable_query: fields.Query | None = None


class GetMemory(Labelled):
    memory_id: str


class ExplainMemory(GetMemory):
    query: fields.Query | None = None
    include_embedding: bool = False


class UpdateMemory(Attributed):
    memory_id: str
    content: fields.Content | None = None
    path: fields.Path | None = None
    bucket: fields.Bucket | None = None
    scope: fields.Label | None = None
    memory_type: fields.MemoryType | None = None
    status: Annotated[Literal["active", "deleted"], AnyCase] | None = None
    importance: fields.Fraction | None = None
    confidence: fields.Fraction | None = None
    expires_at: fields.MomentOrNever | None = None
    metadata: fields.Metadata | None = None
    merge_metadata: bool = True


class RestoreMemory(GetMemory):
    reason: fields.Note | None = None


class ForgetMemory(RestoreMemory):
    mode: Annotated[Literal["soft_delete", "hard_delete", "redact"], AnyCase] = "soft_delete"
    replacement_content: fields.Content | None = None

    @model_validator(mode="after")
    def _replacement_is_for_redaction(self) -> Self:
        # Or a caller who left out the mode would believe that the text was gone.
        if self.replacement_content and self.mode != "redact":
            raise PydanticCustomError("mode_mismatch", "replacement_content needs mode redact")
        return self


class CreateKnowledgeBase(OperationRequest):
    selects = False

    name: fields.Name
    description: fields.Note | None = None


class Paged(OperationRequest):
    limit: int = Field(20, ge=1, le=100)
    cursor: str = Field("0", pattern=r"^[0-9]{1,9}$")


class ListKnowledgeBases(Paged):
    include_archived: bool = False


class SearchKnowledge(Paged):
    query: fields.Query
    knowledge_base_id: UUID | None = None
    threshold: fields.Fraction = 0


class CreateKnowledgeItem(Attributed):
    knowledge_base_id: UUID
    title: fields.Line
    content: fields.KnowledgeContent
    status: Annotated[Literal["draft", "published"], AnyCase] = "published"


class GetKnowledgeItem(OperationRequest):
    knowledge_item_id: UUID


class GetKnowledgeRevision(GetKnowledgeItem):
    revision_id: UUID
    offset: int = Field(0, ge=0, le=500_000)
    limit_chars: int = Field(500_000, ge=1, le=500_000)
