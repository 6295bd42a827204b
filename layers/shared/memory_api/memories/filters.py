"""The fields by which requests select memories, and the `memory_filter` that the routines apply."""

from typing import Annotated, Literal, Self

from pydantic import model_validator
from pydantic_core import PydanticCustomError

from memory_api.db.store import Json
from memory_api.declarations import fields
from memory_api.declarations.fields import ANY, AnyCase
from memory_api.declarations.requests import InSpace, about
from memory_api.memories import periods

# These have no wildcard, and a blank one is refused: taken for "everyone", it would be a leak.
_EXACT = ("user_id", "session_id", "agent_id", "source", "semantic_key", "metadata")
_DELETED = {"active": False, "deleted": True, "expired": False}


class ByLabels(InSpace):
    never_blank = InSpace.never_blank.union(_EXACT)

    path: fields.PathFilter | None = about(
        "Only this path, or those that start with it if it ends with `%` or `*`.", None
    )
    bucket: fields.Name | None = about("Only this bucket. `%` or `*` means any.", None)
    scope: fields.Name | None = about("Only this scope label. `%` or `*` means any.", None)
    memory_type: Annotated[Literal[fields.MemoryTypeName, "%", "*"], AnyCase] = about(
        "Only this type. `auto`, `%` and `*` mean any.", "auto"
    )
    user_id: fields.Name | None = about("Only memories that were stored with this `user_id`.", None)
    session_id: fields.Name | None = about("Only those stored with this `session_id`.", None)
    agent_id: fields.Name | None = about("Only this agent's.", None)
    source: fields.Name | None = about("Only those from this source.", None)
    semantic_key: fields.Line | None = about("Only those with this semantic key.", None)
    metadata: fields.MetadataFilter | None = about(
        "A JSON object that the memory's metadata must contain. In a query, as JSON text.", None
    )

    def labels(self, deleted: bool | None) -> Json:
        found: Json = {"deleted": deleted}
        if self.path and self.path not in ANY:
            if self.path.endswith(ANY):
                found["path_prefix"] = self.path[:-1]
            else:
                found["path"] = self.path
        for name in ("bucket", "scope"):
            if (label := getattr(self, name)) and label not in ANY:
                found[name] = label
        if self.memory_type not in (*ANY, "auto"):
            found["memory_type"] = self.memory_type
        return found | {name: value for name in _EXACT if (value := getattr(self, name))}


class Filtered(ByLabels):
    status: Annotated[Literal["active", "deleted", "all", "%", "*"], AnyCase] = about(
        "Live memories, soft-deleted ones that can be restored, or both.", "active"
    )
    since: fields.LocalMoment | None = about(
        "From this RFC 3339 time or date. With no offset, it is in `owner_timezone` or else UTC.",
        None,
    )
    until: fields.LocalMoment | None = about(
        "Up to but not including this time, written as `since` is.", None
    )
    time_order: Annotated[Literal["asc", "desc"], AnyCase] | None = about(
        "Puts the results in order of time.", None
    )
    owner_timezone: fields.TimeZone | None = about("An IANA name, such as `Asia/Tokyo`.", None)
    temporal_axis_mode: Annotated[
        Literal["created_at", "updated_at", "split_filter_created_order_updated"], AnyCase
    ] = about("Which of a memory's times filters and orders.", "created_at")
    prefer_working: bool = about("Favours memories of the type `working`.", False)

    @model_validator(mode="after")
    def _window_has_room(self) -> Self:
        since, until = (periods.in_zone(t, self.owner_timezone) for t in (self.since, self.until))
        if since and until and until <= since:
            raise PydanticCustomError("empty_window", "until must be later than since")
        return self

    def filter(self) -> Json:
        axis = "updated" if self.temporal_axis_mode == "updated_at" else "created"
        return self.labels(_DELETED.get(self.status)) | {
            f"{axis}_since": periods.in_zone(self.since, self.owner_timezone),
            f"{axis}_until": periods.in_zone(self.until, self.owner_timezone),
        }

    @property
    def ordered_by(self) -> str:
        return "created_at" if self.temporal_axis_mode == "created_at" else "updated_at"

    def listing(self, limit: int) -> Json:
        """The request for `list_memories`."""
        return {
            "filter": self.filter(),
            "order_by": self.ordered_by,
            "oldest_first": self.time_order == "asc",
            "prefer_working": self.prefer_working and not self.time_order,
            "limit": limit,
            "expired": False,
        }
