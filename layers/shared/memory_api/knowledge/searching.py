"""Searching published documents."""

from uuid import UUID

import msgspec

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations import fields
from memory_api.declarations.access import Access
from memory_api.declarations.operation import KEYS_AND_USERS, Tool, operation
from memory_api.declarations.requests import Searching, about
from memory_api.errors import NotFound
from memory_api.knowledge.paging import Paged
from memory_api.knowledge.storing import BASE
from memory_api.search import choosing, ranking, scoring
from memory_api.search.candidates import Gathered
from memory_api.search.meaning import Direction
from memory_api_common.replies.knowledge import Passage, Passages

MOST_HITS = 1000
PASSAGES_BY_MEANING = 200


class GatherPassages(Command, frozen=True):
    base: UUID | None
    user_id: str | None
    query: ranking.WordQuery
    # In items.
    by_words: int
    meant: Direction | None
    by_meaning: int


class LoadPassages(Command, frozen=True):
    numbers: list[int]
    user_id: str | None


class SearchKnowledge(Paged, Searching):
    never_null = never_blank = frozenset({"user_id"})

    query: fields.Query = about("A whole question or a few keywords.")
    knowledge_base_id: UUID | None = about("Only this base.", None)
    user_id: fields.Name | None = about("Leaves out the items of other users.", None)
    threshold: fields.Fraction = about("The least `score`, from 0 to 1.", 0)


@operation(
    {"POST /knowledge/search": "searchKnowledge"},
    scope=scopes.KNOWLEDGE_READ,
    audience=KEYS_AND_USERS,
    budget="memory_search",
    errors=[NotFound],
    example={"query": "green tea"},
    tools=[
        Tool(
            "search_knowledge",
            "Search knowledge",
            "Search the user's knowledge bases, which hold reference documents and not memories."
            " Returns passages with citations.",
            ["query", "knowledge_base_id", "limit", "team_id"],
        )
    ],
)
def search_knowledge(access: Access, request: SearchKnowledge) -> Passages:
    """Search published documents.

    Gives each matching item once, by its best passage, best first. Paging ends after 1,000 items.
    """
    skipped = min(int(request.cursor), 10**9)
    query = ranking.query_of(request.query, by_meaning=request.match == "both")
    hits, is_cut = best_passages(
        access.owner,
        query,
        request.knowledge_base_id,
        request.limit + 1,
        skipped,
        request.threshold,
        request.user_id,
    )
    following = str(skipped + request.limit) if len(hits) > request.limit else None
    truncated = is_cut or ranking.is_too_long(request.query)
    return Passages(hits[: request.limit], following, query.use, truncated)


def best_passages(
    owner: str,
    query: ranking.Query,
    base: UUID | None,
    limit: int,
    offset: int,
    least: float,
    user_id: str | None,
) -> tuple[list[Passage], bool]:
    """The passages, and whether a limit of work may have left some out."""
    last = min(offset + limit, MOST_HITS)
    gathering = GatherPassages(
        base, user_id, query.by_words(), last, query.direction(), PASSAGES_BY_MEANING
    )
    gathered = store.run(Gathered, "gather_passages", owner, gathering, what=BASE)
    scored = scoring.score(gathered.compared_with(query), query, scoring.Hints())
    chosen = choosing.choose(scored, last, least)[offset:]
    loading = LoadPassages([each.number for each in chosen], user_id)
    loaded = store.run(list[Passage | None], "load_passages", owner, loading) if chosen else []
    passages = [
        msgspec.structs.replace(passage, score=ranking.shown_score(each.score))
        for each, passage in zip(chosen, loaded, strict=True)
        if passage
    ]
    return passages, gathered.is_cut
