"""The list of memories. Walrus memories and agents' come together, unless a filter needs text."""

import hashlib
from datetime import UTC, datetime, time
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from memory_api.auth import scopes
from memory_api.console.overview import summary_of
from memory_api.console.selection import BROWSED, VIEWS, Selection
from memory_api.console.visit import LIST_PARAMETERS, Visit
from memory_api.console.writers import Writers
from memory_api.errors import BadRequest
from memory_api.feed import browsing
from memory_api.memories import reading, recall
from memory_api.web.messages import Response
from memory_api_common.replies.memories import Memory

ON_A_PAGE = 25
# Of a search's results.
MOST_PAGES = 8
IS_LIVE = "New memories appear by themselves."
# An agent's memory, or else a memory's metadata as the read API gives it.
_Entry = Memory | dict[str, Any]


class _Found(NamedTuple):
    entries: list[_Entry]
    # The parameter that leads to the next page.
    onward: dict[str, object] | None = None
    total: int | None = None


def show(visit: Visit) -> Response:
    selection = Selection(visit)
    chosen, view = selection.chosen, selection.view
    if not visit.can(scopes.READ_METADATA):
        return visit.page("memories", chosen=chosen, view=view, entries=None)
    found = _found(visit, selection)
    # An action has emptied this page.
    if not found.entries and (paging := visit.query.keys() & {"cursor", "page"}):
        kept = visit.query.keys() & {*LIST_PARAMETERS, "done", "count", "undo"} - paging
        return visit.redirect("memories", **{name: visit.query[name] for name in sorted(kept)})

    state = hashlib.sha256(msgspec.json.encode(found)).hexdigest()[:16]
    is_poll = "hx-request" in visit.request.headers
    if is_poll and visit.query.get("seen") == state:
        return Response(IS_LIVE, 200, "text/plain")
    is_live = not (chosen["q"] or "cursor" in visit.query or view == "deleted")
    writers = Writers(visit)
    rows = {
        "entries": _with_texts(visit, found.entries),
        "older": found.onward and visit.link("memories", **chosen | found.onward),
        "poll": is_live and visit.link("memories", **chosen, seen=state),
        "is_live": IS_LIVE,
        "here": urlencode({n: visit.query[n] for n in LIST_PARAMETERS if n in visit.query}),
        "selection": selection,
        "total": found.total,
        "most_hits": MOST_PAGES * ON_A_PAGE,
        "chosen": chosen,
        "view": view,
        "writers": writers,
        **_hint(visit, selection, found),
    }
    if is_poll:
        reply = visit.page("memory_rows", **rows)
        reply.headers |= {"hx-retarget": "#list", "hx-reswap": "outerHTML"}
        return reply
    return visit.page("memories", **rows, **_choices(visit, writers))


def _found(visit: Visit, selection: Selection) -> _Found:
    if selection.is_browsed:
        return _browsed(visit, selection)
    if selection.chosen["q"]:
        is_searched = selection.view not in ("expiring", "expired")
        return _searched(visit, selection) if is_searched else _Found([])
    if selection.status is None:
        return _Found([])
    # The last to be deleted comes first, since deleting a memory is its last update.
    axis = "split_filter_created_order_updated" if selection.view == "deleted" else "created_at"
    listed = visit.run(
        reading.list_memories,
        status=selection.status,
        limit=ON_A_PAGE,
        cursor=visit.query.get("cursor"),
        temporal_axis_mode=axis,
        **selection.labels(),
    )
    return _Found(
        listed.memories, listed.next_cursor and {"cursor": listed.next_cursor}, listed.total
    )


def _hint(visit: Visit, selection: Selection, found: _Found) -> dict[str, int]:
    """Memories that the person may have meant, and that this list leaves out. One count at most."""
    chosen, counts = selection.chosen, {"of_that_user": 0, "in_any_state": 0}
    may_hide_some = not found.entries or (found.total and selection.view == "all")
    if chosen["q"] and not chosen["user"]:
        counts["of_that_user"] = visit.count_memories(user_id=chosen["q"])
    elif not chosen["q"] and selection.is_filtered and selection.view != "every" and may_hide_some:
        counts["in_any_state"] = visit.count_memories(**selection.labels())
    return counts


def _choices(visit: Visit, writers: Writers) -> dict[str, dict[str, str]]:
    """What each of the filters offers: values, and their names."""
    summary, has_text = summary_of(visit, writers), visit.can(scopes.READ)
    return {
        "views": {key: name for key, (name, _) in VIEWS.items() if has_text or key in BROWSED},
        "namespaces": {name: name for name in sorted(n["name"] for n in summary["namespaces"])},
        "agents": {agent["agent_id"]: agent["label"] for agent in summary["agents"]},
    }


def _browsed(visit: Visit, selection: Selection) -> _Found:
    given = BROWSED[selection.view] | {
        "namespace": selection.chosen["namespace"],
        "agent_id": selection.chosen["agent"],
        "cursor": visit.query.get("cursor", ""),
        "limit": str(ON_A_PAGE),
    }
    start = None
    if selection.view == "expiring" and (month := selection.month()):
        start, given["expires_before"] = (
            datetime.combine(month[0], time(), UTC),
            f"{month[1]}T00:00:00Z",
        )
    parameters = [(name, value) for name, value in given.items() if value]
    page = msgspec.json.decode(browsing.browse_page(visit.feed_owner, parameters, start))
    return _Found(page["memories"], page["next_cursor"] and {"cursor": page["next_cursor"]})


def _searched(visit: Visit, selection: Selection) -> _Found:
    number = visit.query.get("page", "1")
    if number not in map(str, range(1, MOST_PAGES + 1)):
        raise BadRequest("There is no such page of results.")
    end = int(number) * ON_A_PAGE
    # Each page ranks as many as any other, so that none is on two pages or on none.
    asked = {"query": selection.chosen["q"], "limit": MOST_PAGES * ON_A_PAGE}
    best = visit.run(recall.recall, status=selection.status, **asked, **selection.labels()).results
    onward: dict[str, object] | None = {"page": int(number) + 1} if len(best) > end else None
    return _Found(best[end - ON_A_PAGE : end], onward, len(best))


def _with_texts(visit: Visit, entries: list[_Entry]) -> list[_Entry]:
    # Only a Walrus memory has a blob.
    ids = [each["memory_id"] for each in entries if isinstance(each, dict) and not each["blob_id"]]
    if not (ids and visit.can(scopes.READ)):
        return entries
    read = {memory.id: memory for memory in visit.run(reading.get_memories, memory_ids=ids)}
    return [
        read.get(each["memory_id"], each) if isinstance(each, dict) else each for each in entries
    ]
