"""Ranking an owner's memories: BM25, plus what meaning and a session's other turns add."""

import msgspec

from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.declarations.access import Access
from memory_api.memories.filters import MemoryFilter
from memory_api.memories.replies import Explanation, Match
from memory_api.search import meaning
from memory_api.search.meaning import Direction, Meaning
from memory_api.search.ranking import Query, WordQuery, raw_score, shown_score
from memory_api.search.replies import Pieces

WORKING_BOOST = 1.5
# With meaning, this many more memories than were asked for are weighed, by words and by meaning.
EXTRA_CANDIDATES = 20
# The most that are found by their meaning alone, and the most look-ups of their words.
MOST_BY_MEANING = 500
MOST_LOOK_UPS = 20_000
# Each of this many best turns gives these shares of its score to the next turn of its session, to
# the previous, and to the session's other candidates.
# An answer often has none of the words of the question that came before it.
SESSION = (30, 0.4, 0.2, 0.8)


class RankMemories(Command, frozen=True):
    filter: MemoryFilter
    # Ranks as if no one else had stored anything.
    only_user: str | None
    query: WordQuery
    most: int
    least_score: float
    working_boost: float


class FindNearest(Command, frozen=True):
    filter: MemoryFilter
    # Whether the filter may leave out most memories.
    is_narrow: bool
    meant: Direction
    candidates: int


class GatherMemories(Command, frozen=True):
    by_words: RankMemories
    by_meaning: FindNearest


class FuseMemories(Command, frozen=True):
    filter: MemoryFilter
    weighed: msgspec.Raw
    numbers: list[int]
    scores: list[float]
    unscored: list[int]
    most: int
    least_score: float
    working_boost: float
    helpers: int
    to_next: float
    to_previous: float
    to_session: float


class _Found(msgspec.Struct):
    # They may stop short of `scores`, to fit a reply.
    hits: list[Match]
    scores: list[float]
    is_cut: bool = False
    numbers: list[int] = []
    own_scores: list[float] = []


class _Gathered(msgspec.Struct):
    weighed: msgspec.Raw
    is_cut: bool
    # The best by words.
    numbers: list[int]
    scores: list[float]
    pieces: Pieces


def best(
    access: Access,
    query: Query,
    wanted: MemoryFilter,
    limit: int,
    threshold: float,
    prefer_working: bool,
) -> tuple[list[Match], bool]:
    """The best, and whether a limit of size or work may have left some out."""
    boost = WORKING_BOOST if prefer_working else 1
    asked = RankMemories(
        wanted, access.only_user, query.by_words(), limit, raw_score(threshold), boost
    )
    if query.meaning:
        found = _by_both(access.owner, query, query.meaning, asked)
    else:
        found = store.run(_Found, "rank_by_words", access.owner, asked)
    for memory, score in zip(found.hits, found.scores, strict=False):
        memory.score = memory.similarity = shown_score(score)
    return found.hits, found.is_cut or len(found.hits) < len(found.scores)


def _by_both(owner: str, query: Query, meant: Meaning, asked: RankMemories) -> _Found:
    wanted, depth = asked.filter, asked.most + EXTRA_CANDIDATES
    by_meaning = min(depth, MOST_BY_MEANING)
    gathering = GatherMemories(
        msgspec.structs.replace(asked, most=depth, least_score=raw_score(0)),
        FindNearest(wanted, wanted.is_narrow(), meant.direction(), 2 * by_meaning),
    )
    gathered = store.run(_Gathered, "gather_memories", owner, gathering)
    likeness = meant.compared(gathered.pieces)

    by_words = dict(zip(gathered.numbers, gathered.scores, strict=True))
    nearest = meaning.found_by_meaning(likeness, max(gathered.scores, default=0))
    near = [n for n in nearest[:by_meaning] if n not in by_words]
    scores = dict.fromkeys(near, 0.0) | by_words
    if not scores:
        return _Found([], [], gathered.is_cut)
    # If the list by words has room to spare, no other memory has any of them.
    unscored = near if len(by_words) >= depth else []
    fusing = FuseMemories(
        wanted,
        gathered.weighed,
        list(scores),
        [
            s + (meaning.bonus(likeness[n].cosine) if n in likeness else 0)
            for n, s in scores.items()
        ],
        unscored[: MOST_LOOK_UPS // max(sum(len(word.terms) for word in query.words), 1)],
        asked.most,
        asked.least_score,
        asked.working_boost,
        # Several near misses in one session would together outrank the one exact match.
        *((0, 0, 0, 0) if query.has_identifier else SESSION),
    )
    found = store.run(_Found, "fuse_memories", owner, fusing)
    for memory, score, number, own in zip(
        found.hits, found.scores, found.numbers, found.own_scores, strict=False
    ):
        piece = likeness.get(number)
        memory.passage_offset = (piece and piece.start) or msgspec.UNSET
        cosine = round(piece.cosine, 3) if piece else None
        memory.explanation = Explanation([], cosine, score > own * 1.001)
    found.is_cut = gathered.is_cut
    return found
