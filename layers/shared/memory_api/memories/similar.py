"""The stored memories that a new one may restate or replace."""

from memory_api.config.settings import settings
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.errors import OverBudget, Unavailable
from memory_api.memories.replies import Memory, Similar
from memory_api.search import meaning

MOST_SIMILAR = 3
CANDIDATES = 20
LONGEST_QUOTATION = 300
# As a multiple of EMBEDDING_LEAST_SIMILARITY. A changed fact is over twice that near its old one.
NEARNESS = 1.8


def similar_to(owner: str, memory: Memory, indexed: Json) -> list[Similar]:
    """They are the same user's, and in the same scope. `indexed` holds the memory's own vectors."""
    if not indexed.get("vectors"):
        return []
    meant = meaning.of_stored(indexed)
    labels = {"user_id": memory.user_id, "scope": memory.scope}
    request = {"filter": labels | {"deleted": False}, "is_narrow": True}
    try:
        pieces = store.run(
            Json, "gather_similar", owner, request | meant.request() | {"candidates": CANDIDATES}
        )
        least = NEARNESS * settings().embedding_least_similarity
        likeness = meant.compared(pieces or {}).items()
        cosines = {number: each.cosine for number, each in likeness if each.cosine >= least}
        others = {"numbers": list(cosines), "id": memory.id, "most": MOST_SIMILAR}
        # The memory itself is usually one of them.
        if len(cosines) < 2 and memory.status == "active":
            return []
        quoting = others | {"characters": LONGEST_QUOTATION}
        found = store.look_up(list[tuple[int, Similar]], "quote_similar", owner, quoting) or []
    except (OverBudget, Unavailable):
        # The memory is stored, and its reply must say so.
        return []
    for number, each in found:
        each.similarity = round(min(cosines[number], 1), 3)
    return [each for _, each in found]
