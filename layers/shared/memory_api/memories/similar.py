"""The stored memories that a new one may restate or replace."""

import msgspec

from memory_api.config.settings import settings
from memory_api.db import store
from memory_api.errors import OverBudget, Unavailable
from memory_api.memories import finding
from memory_api.memories.filters import MemoryFilter
from memory_api.search import choosing, meaning, models, ranking
from memory_api.search.candidates import Gathered
from memory_api.search.indexing import IndexedText
from memory_api_common.replies.memories import Memory, Similar

MOST_SIMILAR = 3
CANDIDATES = 20
LONGEST_QUOTATION = 300
# As a multiple of EMBEDDING_LEAST_SIMILARITY. A fact and its update usually pass twice that.
NEARNESS = 1.8
# Words only help to gather from a large corpus, and must be quick about it.
MOST_WORDS, MOST_POSTINGS = 12, 2000


def similar_to(owner: str, memory: Memory, indexed: IndexedText) -> list[Similar]:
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
    words = [ranking.Word(term, 1, {term}) for term in indexed.terms.split()[:MOST_WORDS]]
    query = ranking.Query(words, meant._replace(is_in_doubt=False))
    gathering = finding.GatherMemories(
        wanted,
        is_narrow=memory.scope is not None,
        query=msgspec.structs.replace(query.by_words(), most_postings=MOST_POSTINGS),
        by_words=CANDIDATES,
        least_score=ranking.raw_score(0),
        working_boost=1,
        meant=query.direction(),
        by_meaning=CANDIDATES,
        is_for_similar=True,
    )
    least = NEARNESS * settings().embedding_least_similarity
    try:
        candidates = store.run(Gathered, "gather_memories", owner, gathering).compared_with(query)
        for each in candidates:
            may_mislead = meant.is_in_doubt and not _can_be_compared(each.text or "", words)
            each.score = 0 if may_mislead else each.cosine or 0
        # The memory itself is usually one of them.
        chosen = choosing.choose([c for c in candidates if c.score >= least], MOST_SIMILAR + 1, 0)
        if len(chosen) < 2 and memory.status == "active":
            return []
        loaded = finding.load(owner, chosen, wanted)
    except (OverBudget, Unavailable):
        # The memory is stored, and its reply must say so.
        return []
    return [
        Similar(
            other.id,
            other.content[:LONGEST_QUOTATION],
            other.created_at,
            round(min(each.score, 1), 3),
        )
        for each, other in zip(chosen, loaded, strict=False)
        if other and other.id != memory.id
    ][:MOST_SIMILAR]


def _can_be_compared(text: str, words: list[ranking.Word]) -> bool:
    """An English model takes any two texts in another language to be alike."""
    model = models.model()
    is_read = bool(text and model and model.reads(text) == "yes")
    return is_read or any(ranking.matched(words, [text]))
