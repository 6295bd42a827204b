"""The fields by which requests select memories, and the filter that the routines apply."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace
from pydantic import AfterValidator, model_validator
from pydantic_core import PydanticCustomError

from memory_api.db.commands import Command
from memory_api.declarations import fields
from memory_api.declarations.fields import ANY, AnyCase
from memory_api.declarations.requests import InSpace, about
from memory_api.memories import metadata_filter, periods

# These have no wildcard, and a blank one is refused: taken for "everyone", it would be a leak.
_EXACT = ("user_id", "session_id", "role", "agent_id", "source", "semantic_key")
_WILDCARD = "If it ends with `%` or `*`, those that start with the rest."

AnyStatus = Annotated[
    Literal["active", "deleted", "superseded", "expired", "all", "%", "*"], AnyCase
]
# `routines/life.sql` has the states. `readable` is any but deleted, and `restorable` any but live.
State = Literal["live", "superseded", "deleted", "readable", "restorable"]
_STATES: dict[str, State] = {
    "active": "live", "expired": "live", "superseded": "superseded", "deleted": "deleted",
}  # fmt: skip


class MemoryFilter(Command, frozen=True, omit_defaults=True):
    """None admits any."""

    path: str | None = None
    path_prefix: str | None = None
    bucket: str | None = None
    bucket_prefix: str | None = None
    scope: str | None = None
    scope_prefix: str | None = None
    memory_type: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    role: str | None = None
    agent_id: str | None = None
    source: str | None = None
    semantic_key: str | None = None
    semantic_key_prefix: str | None = None
    without_user: bool = False
    without_scope: bool = False
    metadata: dict[str, Any] | None = None
    metadata_test: str | None = None
    # The same kind of test, of the labels and times too: see `routines.as_tested`.
    row_test: str | None = None
    status: State | None = None
    is_expired: bool | None = None
    # Leaves out the records that only keep track of restart snapshots.
    for_recall: bool = False
    created_since: datetime | None = None
    created_until: datetime | None = None
    updated_since: datetime | None = None
    updated_until: datetime | None = None

    def is_narrow(self) -> bool:
        """Whether it asks for less than all of the memories that are in use."""
        rest = replace(self, status=None, is_expired=None, for_recall=False)
        return self.status not in (None, "live") or bool(self.is_expired) or rest != MemoryFilter()


def exactly(label: str) -> str:
    """The filter for a label that may itself end with a wildcard."""
    return f"{label[:-1]}\\{label[-1]}" if label.endswith(ANY) else label


def _pattern(name: str, given: str | None) -> dict[str, str]:
    if given is None or given in ANY:
        return {}
    if not given.endswith(ANY):
        return {name: given}
    if given[-2] == "\\":
        return {name: given[:-2] + given[-1]}
    return {f"{name}_prefix": given[:-1]}


def _is_understood(given: dict[str, Any]) -> dict[str, Any]:
    metadata_filter.split(given)
    return given


class ByLabels(InSpace):
    never_null = frozenset({*_EXACT, "metadata", "without_user"})
    never_blank = InSpace.never_blank | never_null

    path: fields.PathFilter | None = about(f"Only this path. {_WILDCARD}", None)
    bucket: fields.PathFilter | None = about(f"Only this bucket. {_WILDCARD}", None)
    scope: fields.PathFilter | None = about(
        f"Only this scope label, such as a project's name. {_WILDCARD}", None
    )
    memory_type: Annotated[Literal[fields.MemoryTypeName, "%", "*"], AnyCase] = about(
        "Only this type. `auto`, `%` and `*` mean any.", "auto"
    )
    user_id: fields.Name | None = about("Only memories that were stored with this `user_id`.", None)
    without_user: bool = about(
        "Only those that have no user, unless `user_id` or a user token names one.", False
    )
    session_id: fields.Name | None = about("Only those stored with this `session_id`.", None)
    role: fields.Role | None = about("Only the messages of this role.", None)
    agent_id: fields.Name | None = about("Only this agent's.", None)
    source: fields.Name | None = about("Only those from this source.", None)
    semantic_key: fields.Line | None = about("Only those with this semantic key.", None)
    metadata: Annotated[fields.MetadataFilter, AfterValidator(_is_understood)] | None = about(
        "A JSON object that the memory's metadata must contain. In a query, as JSON text. A field"
        " may be compared by `eq`, `ne`, `gt`, `gte`, `lt`, `lte`, `in` or `nin`, and filters"
        " combined by `AND`, `OR` or `NOT`.",
        None,
    )

    def labels(self, status: State | None = None) -> MemoryFilter:
        found: dict[str, Any] = {name: getattr(self, name) for name in _EXACT}
        for name in ("path", "bucket", "scope"):
            found |= _pattern(name, getattr(self, name))
        if self.memory_type not in (*ANY, "auto"):
            found["memory_type"] = self.memory_type
        if self.metadata:
            found["metadata"], found["metadata_test"] = metadata_filter.split(self.metadata)
        found["without_user"] = self.without_user and self.user_id is None
        return MemoryFilter(status=status, **found)


class InPeriod(ByLabels):
    since: fields.LocalMoment | None = about(
        "From this RFC 3339 time or date. With no offset, it is in `owner_timezone` or else UTC.",
        None,
    )
    until: fields.LocalMoment | None = about(
        "Up to but not including this time, written as `since` is.", None
    )
    owner_timezone: fields.TimeZone | None = about("An IANA name, such as `Asia/Tokyo`.", None)

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        since, until = (periods.in_zone(t, self.owner_timezone) for t in (self.since, self.until))
        if since and until and until <= since:
            raise PydanticCustomError("empty_window", "until must be later than since")
        return self

    def selection(self, status: str, *, by_update: bool = False) -> MemoryFilter:
        since, until = (periods.in_zone(t, self.owner_timezone) for t in (self.since, self.until))
        is_expired = {"active": False, "expired": True}.get(status)
        wanted = replace(self.labels(_STATES.get(status)), is_expired=is_expired)
        if by_update:
            return replace(wanted, updated_since=since, updated_until=until)
        return replace(wanted, created_since=since, created_until=until)


class Filtered(InPeriod):
    status: Annotated[Literal["active", "deleted", "superseded", "all", "%", "*"], AnyCase] = about(
        "Live memories, soft-deleted ones that can be restored, superseded ones, or all of them.",
        "active",
    )
    time_order: Annotated[Literal["asc", "desc"], AnyCase] | None = about(
        "Puts the results in order of time.", None
    )
    temporal_axis_mode: Annotated[
        Literal["created_at", "updated_at", "split_filter_created_order_updated"], AnyCase
    ] = about("Which of a memory's times filters and orders.", "created_at")
    prefer_working: bool = about("Favours memories of the type `working`.", False)

    def filter(self) -> MemoryFilter:
        return self.selection(self.status, by_update=self.temporal_axis_mode == "updated_at")

    @property
    def ordered_by(self) -> str:
        return "created_at" if self.temporal_axis_mode == "created_at" else "updated_at"

    @property
    def order(self) -> tuple[str, bool, bool]:
        """The time that orders a list, and whether the oldest or the working ones come first."""
        return (
            self.ordered_by,
            self.time_order == "asc",
            self.prefer_working and not self.time_order,
        )
