"""A request's filters, as the `memory_filter` that the routines apply."""

from memory_api.content import periods
from memory_api.content.fields import ANY
from memory_api.content.requests import Filtered, Labelled
from memory_api.content.store import Json

_DELETED = {"active": False, "deleted": True, "expired": False}


def by_labels(request: Labelled, deleted: bool | None) -> Json:
    found: Json = {"deleted": deleted}
    if request.path and request.path not in ANY:
        if request.path.endswith(ANY):
            found["path_prefix"] = request.path[:-1]
        else:
            found["path"] = request.path
    for name in ("bucket", "scope"):
        if (label := getattr(request, name)) and label not in ANY:
            found[name] = label
    if request.memory_type not in (*ANY, "auto"):
        found["memory_type"] = request.memory_type
    return found


def by_everything(request: Filtered) -> Json:
    axis = "updated" if request.temporal_axis_mode == "updated_at" else "created"
    return by_labels(request, _DELETED.get(request.status)) | {
        f"{axis}_since": periods.in_zone(request.since, request.owner_timezone),
        f"{axis}_until": periods.in_zone(request.until, request.owner_timezone),
    }


def time_axis(request: Filtered) -> str:
    """The time that orders results."""
    return "created_at" if request.temporal_axis_mode == "created_at" else "updated_at"
