"""All ranking: BM25 over an owner's own memories or knowledge. `routines/ranking.sql` sums it."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar
from uuid import UUID

import msgspec

from memory_api.db import store
from memory_api.db.store import Json
from memory_api.search import terms

T = TypeVar("T")

# How soon repeats of a word stop counting, and how much length counts against a text.
K1 = 0.9
B = 0.25
# A guess at the answer says less than the question does.
HYPOTHETICAL_WEIGHT = 0.5
WORKING_BOOST = 1.5
# The words after these are not read.
MOST_WORDS = 256
# The work that one query may do, shared between its terms. A term that is in more texts than its
# share counts only in the newest of them. Such a term is common, so it says little.
MOST_POSTINGS = 1_000_000
MOST_KNOWLEDGE_HITS = 1000


class Word(NamedTuple):
    text: str
    weight: float
    terms: set[str]


class _Found(msgspec.Struct, Generic[T]):
    hits: list[T]
    scores: list[float]
    is_cut: bool = False

    def scored(self) -> list[tuple[T, float]]:
        return list(zip(self.hits, map(_shown, self.scores), strict=False))


def words_of(query: str, hypothetical_answer: str | None = None) -> list[Word]:
    """Two forms of one word count once."""
    words: list[Word] = []
    by_term: dict[str, Word] = {}
    for text, weight in ((query, 1.0), (hypothetical_answer or "", HYPOTHETICAL_WEIGHT)):
        for spelled, spellings in islice(terms.query_words(text).items(), MOST_WORDS):
            word = next((by_term[term] for term in spellings if term in by_term), None)
            if word is None:
                words.append(word := Word(spelled, weight, set()))
            for term in spellings:
                by_term.setdefault(term, word).terms.add(term)
    return words


def rank_memories(
    model: type[T],
    owner: str,
    words: list[Word],
    wanted: Json,
    limit: int,
    threshold: float,
    prefer_working: bool,
) -> tuple[list[tuple[T, float]], bool]:
    """The best with their scores, and whether a limit of size or work may have left some out."""
    request = {
        "filter": wanted,
        "limit": limit,
        "working_boost": WORKING_BOOST if prefer_working else 1,
    }
    found = _retrieve(model, "rank_memories", owner, request, words, threshold)
    assert found is not None
    return found.scored(), found.is_cut or len(found.hits) < len(found.scores)


def rank_knowledge(
    model: type[T],
    owner: str,
    words: list[Word],
    base: UUID | None,
    limit: int,
    offset: int,
    threshold: float,
) -> list[tuple[T, float]] | None:
    """None if the owner has no such base."""
    request = {"base": base, "last": min(offset + limit, MOST_KNOWLEDGE_HITS), "offset": offset}
    found = _retrieve(model, "rank_knowledge", owner, request, words, threshold)
    return found.scored() if found else None


def matched(words: list[Word], texts: Iterable[str]) -> Iterator[list[str]]:
    """For each text, the query's words that it has in some form."""
    place_of = {term: place for place, word in enumerate(words) for term in word.terms}
    for text in texts:
        held = place_of.keys() & terms.counted(text)[0].keys()
        yield [words[place].text for place in sorted({place_of[term] for term in held})]


def _retrieve(
    model: type[T], routine: str, owner: str, request: Json, words: list[Word], threshold: float
) -> _Found[T] | None:
    """Every search comes this way."""
    query = {
        "k1": K1,
        "b": B,
        "words": [{"weight": word.weight, "terms": word.terms} for word in words],
        "most_postings": MOST_POSTINGS,
        "term_count": sum(len(word.terms) for word in words),
    }
    request = request | {"query": query, "least_score": _raw(threshold)}
    return store.run(_Found[model], routine, owner, request)  # type: ignore[valid-type]


def _shown(raw: float) -> float:
    """From 0 to 1. A text of average length that has each of the query's words once gets 0.9."""
    return round(1 - math.pow(0.1, raw), 6)


def _raw(shown: float) -> float:
    """The least that rounds to it, and above zero, which is no match."""
    return max(-math.log10(1 - shown + 5e-7), 1e-12)
