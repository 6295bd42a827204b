"""The stored memories that a new one may restate or replace."""

from memory_api.config.settings import settings
from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations.access import Access
from memory_api.errors import OverBudget, Unavailable
from memory_api.memories.filters import MemoryFilter
from memory_api.memories.ranking import FindNearest
from memory_api.memories.replies import Memory, Similar
from memory_api.search import meaning
from memory_api.search.indexing import IndexedText
from memory_api.search.replies import Pieces

MOST_SIMILAR = 3
CANDIDATES = 20
LONGEST_QUOTATION = 300
# As a multiple of EMBEDDING_LEAST_SIMILARITY. A changed fact is over twice that near its old one.
NEARNESS = 1.8


class GatherSimilar(Command, frozen=True):
    nearest: FindNearest
    only_user: str | None


class QuoteSimilar(Command, frozen=True):
    id: str
    numbers: list[int]
    most: int
    characters: int


def similar_to(access: Access, memory: Memory, indexed: IndexedText) -> list[Similar]:
    """They are the same user's, and in the same scope. `indexed` holds the memory's own vectors."""
    if (meant := meaning.of_stored(indexed)) is None:
        return []
    wanted = MemoryFilter(
        user_id=memory.user_id,
        without_user=memory.user_id is None,
        scope=memory.scope,
        without_scope=memory.scope is None,
        status="live",
        is_expired=False,
        for_recall=True,
    )
    is_narrow = bool(memory.user_id or memory.scope)
    nearest = FindNearest(wanted, is_narrow, meant.direction(), CANDIDATES)
    try:
        gathering = GatherSimilar(nearest, access.only_user)
        pieces = store.run(Pieces, "gather_similar", access.owner, gathering)
        least = NEARNESS * settings().embedding_least_similarity
        likeness = meant.compared(pieces).items()
        cosines = {number: each.cosine for number, each in likeness if each.cosine >= least}
        # The memory itself is usually one of them.
        if len(cosines) < 2 and memory.status == "active":
            return []
        quoting = QuoteSimilar(memory.id, list(cosines), MOST_SIMILAR, LONGEST_QUOTATION)
        found = store.look_up(list[tuple[int, Similar]], "quote_similar", access.owner, quoting)
    except (OverBudget, Unavailable):
        # The memory is stored, and its reply must say so.
        return []
    for number, each in found:
        each.similarity = round(min(cosines[number], 1), 3)
    return [each for _, each in found]
