"""Finding memories: by a question, or in order of time."""

from datetime import UTC, datetime
from typing import NamedTuple

from memory_api.auth import sandboxes, scopes
from memory_api.auth.caller import Caller
from memory_api.auth.spaces import authorize
from memory_api.content import filters, periods, ranking, store, terms
from memory_api.content.fields import ANY
from memory_api.content.requests import Filtered, ListMemories, Question, Recall
from memory_api.content.store import Json


class Answer(NamedTuple):
    memories: list[Json]
    truncated: bool
    words: list[ranking.Word]
    # The period that the query was taken to name.
    time_window: Json | None


def recall(caller: Caller, request: Recall) -> Json:
    found = answer(authorize(caller, scopes.READ, request.team_id), request, request.limit)
    if request.explain:
        matches = ranking.matched(found.words, (memory["content"] for memory in found.memories))
        for memory, matched in zip(found.memories, matches, strict=True):
            memory["explanation"] = {"matched_words": matched}
    sandboxes.keep_alive(caller)
    return {
        "results": in_asked_order(found.memories, request),
        "truncated": found.truncated,
        "time_window": found.time_window,
    }


def list_memories(caller: Caller, request: ListMemories) -> Json:
    owner = authorize(caller, scopes.READ, request.team_id)
    listing: Json = _listing(request, request.limit) | {"offset": request.offset, "count": True}
    # No search gives an expired memory, so this is how its owner finds it, to erase it.
    listing["expired"] = {"active": False, "expired": True}.get(request.status)
    if request.path_prefix:
        listing["filter"]["path_prefix"] = request.path_prefix
    found = store.run("list_memories", owner, listing)
    end = request.offset + len(found["memories"])
    return {
        "memories": found["memories"],
        "total": found["total"],
        "next_offset": end if end < found["total"] else None,
    }


def answer(owner: str, question: Question, limit: int) -> Answer:
    """The memories that answer it, best first."""
    query, window = question.query, None
    if period := _named_period(question):
        window = {"since": period.since, "until": period.until}
        question = question.model_copy(update=window)
        query = "*" if terms.only_stop_words(period.rest) else period.rest

    if query in ANY or question.query_mode == "activity_log":
        found = store.run("list_memories", owner, _listing(question, limit))
        memories = [memory | {"score": 1.0, "similarity": 1.0} for memory in found["memories"]]
        return Answer(memories, len(memories) < found["found"], [], window)
    words = ranking.words_of(query, question.hypothetical_answer)
    wanted = filters.by_everything(question)
    ranked = ranking.rank_memories(
        owner, words, wanted, limit, question.threshold, question.prefer_working
    )
    return Answer(*ranked, words, window)


def in_asked_order(memories: list[Json], question: Question) -> list[Json]:
    if not question.time_order:
        return memories
    axis = filters.time_axis(question)
    return sorted(
        memories,
        key=lambda memory: datetime.fromisoformat(memory[axis]),
        reverse=question.time_order == "desc",
    )


def _named_period(question: Question) -> periods.Period | None:
    """Words such as "today" select by time only for a caller who says when or where it is."""
    if question.since or question.until or not (question.reference_time or question.owner_timezone):
        return None
    now = question.reference_time or datetime.now(UTC)
    return periods.named_in(question.query, now, question.owner_timezone)


def _listing(request: Filtered, limit: int) -> Json:
    return {
        "filter": filters.by_everything(request),
        "order_by": filters.time_axis(request),
        "oldest_first": request.time_order == "asc",
        "prefer_working": request.prefer_working and not request.time_order,
        "limit": limit,
        "expired": False,
    }
