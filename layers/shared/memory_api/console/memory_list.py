"""The list of memories. Walrus memories and agents' come together, unless a filter needs text."""

import hashlib
import re
from typing import Any, NamedTuple

import msgspec

from memory_api.auth import scopes
from memory_api.console.overview import summary_of
from memory_api.console.visit import Visit
from memory_api.console.writers import Writers
from memory_api.errors import BadRequest
from memory_api.feed import browsing
from memory_api.memories import reading, recall
from memory_api.memories.filters import exactly
from memory_api.web.messages import Response
from memory_api_common.replies.memories import Memory

ON_A_PAGE = 25
IS_LIVE = "New memories appear by themselves."
FILTERS = ("q", "show", "namespace", "agent", "user")
# Each view's name, and what `browse` is asked for it. The others are lists of agents' memories.
VIEWS: dict[str, tuple[str, dict[str, str] | None]] = {
    "all": ("All memories", {}),
    "expiring": ("Expiring soonest", {"order": "expiring", "status": "active"}),
    "expired": ("Expired", {"status": "expired"}),
    "active": ("With text", None),
    "superseded": ("Replaced", None),
    "deleted": ("Deleted", None),
}

# As the feed marks a name that could be taken for a delegate's key.
_MARKED_AS_AN_AGENT = re.compile(r"^agent:(?=(0x)?[0-9a-f]{64}$)", re.IGNORECASE)

# An agent's memory, or else a memory's metadata as the read API gives it.
_Entry = Memory | dict[str, Any]


class _Found(NamedTuple):
    entries: list[_Entry]
    next_cursor: str | None


def show(visit: Visit) -> Response:
    chosen = {name: visit.query.get(name, "") for name in FILTERS}
    view = chosen["show"].strip().lower() or "all"
    if view not in VIEWS:
        raise BadRequest("There is no such view of memories.")
    if not visit.can(scopes.READ_METADATA):
        return visit.page("memories", chosen=chosen, view=view, entries=None)
    found = _found(visit, chosen, view)

    state = hashlib.sha256(msgspec.json.encode(found)).hexdigest()[:16]
    is_poll = "hx-request" in visit.request.headers
    if is_poll and visit.query.get("seen") == state:
        return Response(IS_LIVE, 200, "text/plain")
    # A refresh would close the dialogs that the deleted memories have.
    is_live = not (chosen["q"] or "cursor" in visit.query or view == "deleted")
    writers = Writers(visit)
    rows = {
        "entries": _with_texts(visit, found.entries),
        "older": found.next_cursor and visit.link("memories", **chosen, cursor=found.next_cursor),
        "poll": is_live and visit.link("memories", **chosen, seen=state),
        "is_live": IS_LIVE,
        "is_cut": chosen["q"] and len(found.entries) == ON_A_PAGE,
        "chosen": chosen,
        "view": view,
        "writers": writers,
    }
    if is_poll:
        reply = visit.page("memory_rows", **rows)
        reply.headers |= {"hx-retarget": "#list", "hx-reswap": "outerHTML"}
        return reply
    return visit.page("memories", **rows, **_choices(visit, writers))


def _found(visit: Visit, chosen: dict[str, str], view: str) -> _Found:
    if (asked := VIEWS[view][1]) is None:
        return _by_text(visit, chosen, view)
    if not (chosen["q"] or chosen["user"]):
        return _browsed(visit, chosen, asked)
    # Only agents' memories have text or users, and those are not found by their expiry.
    return _by_text(visit, chosen, "active") if view == "all" else _Found([], None)


def _choices(visit: Visit, writers: Writers) -> dict[str, dict[str, str]]:
    """What each of the filters offers: values, and their names."""
    summary, has_text = summary_of(visit, writers), visit.can(scopes.READ)
    return {
        "views": {key: name for key, (name, by) in VIEWS.items() if has_text or by is not None},
        "namespaces": {name: name for name in sorted(n["name"] for n in summary["namespaces"])},
        "agents": {agent["agent_id"]: agent["label"] for agent in summary["agents"]},
    }


def _browsed(visit: Visit, chosen: dict[str, str], asked: dict[str, str]) -> _Found:
    given = asked | {
        "namespace": chosen["namespace"],
        "agent_id": chosen["agent"],
        "cursor": visit.query.get("cursor", ""),
        "limit": str(ON_A_PAGE),
    }
    parameters = [(name, value) for name, value in given.items() if value]
    page = msgspec.json.decode(browsing.browse_page(visit.feed_owner, parameters))
    return _Found(page["memories"], page["next_cursor"])


def _by_text(visit: Visit, chosen: dict[str, str], status: str) -> _Found:
    labels = {
        "bucket": exactly(chosen["namespace"]),
        "agent_id": _MARKED_AS_AN_AGENT.sub("", chosen["agent"]),
        "user_id": chosen["user"],
    }
    filters = {field: value for field, value in labels.items() if value}
    if not chosen["q"]:
        cursor = visit.query.get("cursor")
        listed = visit.run(
            reading.list_memories, status=status, limit=ON_A_PAGE, cursor=cursor, **filters
        )
        return _Found(listed.memories, listed.next_cursor)
    best = visit.run(recall.recall, query=chosen["q"], status=status, limit=ON_A_PAGE, **filters)
    return _Found(best.results, None)


def _with_texts(visit: Visit, entries: list[_Entry]) -> list[_Entry]:
    # Only a Walrus memory has a blob.
    ids = [each["memory_id"] for each in entries if isinstance(each, dict) and not each["blob_id"]]
    if not (ids and visit.can(scopes.READ)):
        return entries
    read = {memory.id: memory for memory in visit.run(reading.get_memories, memory_ids=ids)}
    return [
        read.get(each["memory_id"], each) if isinstance(each, dict) else each for each in entries
    ]
