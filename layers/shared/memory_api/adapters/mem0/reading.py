"""mem0's calls that read."""

from datetime import datetime, timedelta
from uuid import UUID

from msgspec.structs import replace

from memory_api.account.self_service import validate_key
from memory_api.adapters.mem0 import filters
from memory_api.adapters.mem0.asked import Asked, is_on, whole_number
from memory_api.adapters.mem0.filters import ENTITIES, Json, Tested
from memory_api.errors import BadRequest, NotFound
from memory_api.memories import messages, reading
from memory_api.memories.filters import MemoryFilter
from memory_api.memories.history import get_history
from memory_api.memories.recall import Recall, recall
from memory_api.memories.stats import GetStats, get_stats
from memory_api_common.replies.memories import Memory

# Of one kind.
MOST_ENTITIES = 10_000
LARGEST_PAGE = 1000


class _Search(Tested, Recall):
    pass


class _List(Tested, reading.ListMemories):
    shows_expired: bool

    def filter(self) -> MemoryFilter:
        return replace(super().filter(), is_expired=None if self.shows_expired else False)


class _Entities(GetStats):
    top_n: int = MOST_ENTITIES + 2


def shown(memory: Memory) -> Json:
    last_day = None
    if memory.expires_at:
        last_day = (datetime.fromisoformat(memory.expires_at) - timedelta(microseconds=1)).date()
    return {
        "id": memory.id,
        "memory": memory.content,
        **{theirs: getattr(memory, ours) for theirs, ours in ENTITIES.items()},
        "role": memory.role,
        "metadata": memory.metadata,
        "categories": [],
        "expiration_date": last_day,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
    }


def added(texts: dict[str, str]) -> Json:
    """An add is done when it returns. Its event's id is that of its first memory."""
    results = [
        {"id": memory_id, "event": "ADD", "memory": text, "data": {"memory": text}}
        for memory_id, text in texts.items()
    ]
    return {"event_id": next(iter(texts), None), "status": "SUCCEEDED", "results": results}


def ping(asked: Asked) -> Json:
    key = asked.run(validate_key)
    space = {"org_id": key.owner_id, "project_id": key.team_id or key.owner_id}
    return {"status": "ok", **space, "user_email": None}


def event(asked: Asked, event_id: str) -> Json:
    ids = messages.ids_from(UUID(reading.OneMemory(memory_id=event_id).id), messages.MOST_MESSAGES)
    found = {each.id: each.content for each in asked.run(reading.get_memories, memory_ids=ids)}
    if not found:
        raise NotFound("event not found")
    texts = {memory_id: found[memory_id] for memory_id in ids if memory_id in found}
    return added(texts) | {"id": ids[0], "event_id": ids[0], "event_type": "ADD"}


def search(asked: Asked) -> Json:
    given = asked.only(
        "query", "filters", "metadata", "top_k", "limit", "threshold", "reference_date"
    )
    now = given.get("reference_date")
    found = asked.run(
        recall,
        _Search,
        **_selection(asked, given.get("filters"), {"metadata": given.get("metadata")}),
        query=given.get("query"),
        limit=given.get("top_k", given.get("limit")),
        threshold=given.get("threshold"),
        reference_time=now and filters.moment(now),
    )
    return {"results": [shown(each) | {"score": each.score} for each in found.results]}


def get_all(asked: Asked) -> Json:
    given = asked.only("filters", "page", "page_size", "start_date", "end_date", "show_expired")
    page, size = whole_number(given, "page", 1), whole_number(given, "page_size", 100)
    if size > LARGEST_PAGE:
        raise BadRequest(f"page_size may be {LARGEST_PAGE} at most")
    bounds = {"gte": given.get("start_date"), "lte": given.get("end_date")}
    period = {"created_at": {name: each for name, each in bounds.items() if each}}
    wanted = _selection(asked, given.get("filters"), period)
    wanted["shows_expired"] = is_on(given, "show_expired")
    start, memories = (page - 1) * size, list[Memory]()
    # One of our pages can be shorter than one of theirs.
    while len(memories) < size:
        place = {"offset": start + len(memories), "limit": min(size - len(memories), 500)}
        listed = asked.run(reading.list_memories, _List, **wanted, **place)
        memories += listed.memories
        if listed.next_offset is None:
            break
    return _paged(asked, page, size, listed.total, [shown(each) for each in memories])


def get(asked: Asked, memory_id: str) -> Json:
    asked.only()
    return shown(asked.run(reading.get_memory, memory_id=memory_id))


def history(asked: Asked, memory_id: str) -> list[Json]:
    memory = get(asked, memory_id)
    listed = asked.run(get_history, memory_id=memory_id).versions
    versions = [each for each in reversed(listed) if each.id == memory["id"]]
    return [
        {
            "id": f"{new.id}.{new.version}",
            "memory_id": new.id,
            "event": "ADD" if new.version == 1 else "UPDATE",
            "old_memory": old and old.content,
            "new_memory": new.content,
            "user_id": memory["user_id"],
            "metadata": new.metadata,
            "created_at": memory["created_at"],
            "updated_at": new.updated_at,
        }
        for old, new in zip([None, *versions], versions, strict=False)
    ]


def entities(asked: Asked) -> Json:
    """With no page size it gives them all, since `reset` deletes only those that it is given."""
    given, found = asked.only("page", "page_size"), []
    for theirs, ours in ENTITIES.items():
        # Those with only deleted or expired memories too, or `reset` would leave their texts.
        held, active = (_counts(asked, ours, status) for status in ("all", "active"))
        counts = [(name, active.get(name, 0)) for name in sorted(held)]
        if len(counts) > MOST_ENTITIES:
            raise BadRequest(f"Over {MOST_ENTITIES} values of {theirs} cannot be listed")
        kind = theirs.removesuffix("_id")
        found += [{"id": n, "name": n, "type": kind, "total_memories": c} for n, c in counts]
    page, size = whole_number(given, "page", 1), whole_number(given, "page_size", len(found) or 1)
    return _paged(asked, page, size, len(found), found[(page - 1) * size : page * size])


def _counts(asked: Asked, field: str, status: str) -> dict[str, int]:
    groups = asked.run(get_stats, _Entities, group_by=field, status=status).groups
    return {g.group_by[field]: g.count for g in groups if g.group_by[field] is not None}


def _selection(asked: Asked, given: object, more: Json) -> Json:
    if asked.call.caller.user_id is None and not filters.names_an_entity(given):
        raise BadRequest(f"filters must name one of {', '.join(ENTITIES)}. * stands for any")
    parts = [each for each in (given, {k: v for k, v in more.items() if v}) if each]
    return filters.selection({"AND": parts}) if parts else {}


def _paged(asked: Asked, page: int, size: int, count: int, results: list[Json]) -> Json:
    http = asked.call.http
    link = f"{http.origin}{http.path}?page_size={size}&page="
    return {
        "count": count,
        "next": f"{link}{page + 1}" if page * size < count else None,
        "previous": f"{link}{page - 1}" if page > 1 else None,
        "results": results,
    }
