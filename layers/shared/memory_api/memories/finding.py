"""A search's four steps, for memories: gather, score, choose and load."""

from typing import NamedTuple

import msgspec

from memory_api.db import store
from memory_api.db.commands import Command
from memory_api.memories.filters import MemoryFilter
from memory_api.search import choosing, ranking, scoring
from memory_api.search.candidates import Candidate, Gathered
from memory_api.search.meaning import Direction
from memory_api.search.ranking import Query, Word, WordQuery
from memory_api_common.replies.memories import Explanation, Match

# Unless words alone decide, this many more memories than were asked for are weighed.
EXTRA_CANDIDATES = 20
MOST_BY_MEANING = 1000
# A longer query can take seconds on a large owner, and is given the time.
MANY_WORDS = 64


class GatherMemories(Command, frozen=True):
    filter: MemoryFilter
    # Whether the filter may leave out most memories.
    is_narrow: bool
    query: WordQuery
    by_words: int
    least_score: float
    working_boost: float
    meant: Direction | None
    by_meaning: int
    # The same filter within a period, whose best are gathered too.
    period: MemoryFilter | None = None
    wants_whole_period: bool = False
    is_for_similar: bool = False
    # Loads the best by words at once, which saves a round trip when they are the answer.
    loads: bool = False


class LoadMemories(Command, frozen=True):
    numbers: list[int]
    filter: MemoryFilter


class PeriodHint(NamedTuple):
    filter: MemoryFilter
    # Whether the question asks for nothing but the period.
    is_whole_question: bool
    # A text with all of these names the period itself, as "moved in 2019" does.
    words: list[Word]


class _Gathered(Gathered):
    loaded: list[Match | None] | None = None


def find(
    owner: str,
    query: Query,
    wanted: MemoryFilter,
    period: PeriodHint | None,
    *,
    limit: int,
    threshold: float,
    prefer_working: bool,
    with_variety: bool,
) -> tuple[list[Match], bool]:
    """The best, and whether a limit of size or work may have left some out."""
    hints = scoring.Hints(prefer_working, bool(period and period.is_whole_question))
    with_variety = with_variety or query.meaning is not None
    by_words_alone = not (with_variety or period or prefer_working)
    depth = limit if by_words_alone else limit + EXTRA_CANDIDATES
    gathering = GatherMemories(
        wanted,
        # The routine looks only among a user's memories in any case.
        msgspec.structs.replace(wanted, user_id=None).is_narrow(),
        query.by_words(),
        depth,
        ranking.raw_score(threshold if by_words_alone else 0),
        scoring.WORKING_BOOST if prefer_working else 1,
        query.direction(),
        min(depth * 4 // 3, MOST_BY_MEANING),
        period.filter if period else None,
        hints.wants_whole_period,
        loads=by_words_alone,
    )
    is_heavy = len(query.words) > MANY_WORDS
    gathered = store.run(_Gathered, "gather_memories", owner, gathering, patient=is_heavy)
    candidates = gathered.compared_with(query)
    if period and period.words:
        _note_who_names(period, candidates)

    scored = scoring.score(candidates, query, hints)
    chosen = choosing.choose(scored, limit, threshold, with_variety=with_variety)
    loaded = load(owner, chosen, wanted) if gathered.loaded is None else gathered.loaded
    found = [_shown(memory, each) for memory, each in zip(loaded, chosen, strict=False) if memory]
    return found, gathered.is_cut or len(loaded) < len(chosen)


def load(owner: str, chosen: list[Candidate], wanted: MemoryFilter) -> list[Match | None]:
    """As many as fit in a reply. One that has changed since, and fails the filter, is None."""
    loading = LoadMemories([each.number for each in chosen], wanted)
    return store.run(list[Match | None], "load_memories", owner, loading) if chosen else []


def _note_who_names(period: PeriodHint, candidates: list[Candidate]) -> None:
    with_words = [each for each in candidates if each.words and each.text]
    held = ranking.matched(period.words, (each.text or "" for each in with_words))
    for each, words in zip(with_words, held, strict=True):
        each.is_in_period |= len(words) == len(period.words)


def _shown(memory: Match, candidate: Candidate) -> Match:
    memory.score = memory.similarity = ranking.shown_score(candidate.score)
    memory.passage_offset = candidate.piece_start or msgspec.UNSET
    cosine = None if candidate.cosine is None else round(candidate.cosine, 3)
    memory.explanation = Explanation([], cosine, candidate.helped_by_session)
    return memory
