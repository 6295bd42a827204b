"""All ranking: BM25 over an owner's own memories or knowledge. `routines/ranking.sql` sums it."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from memory_api.content import store, terms
from memory_api.content.store import Json

# How soon repeats of a word stop counting, and how much length counts against a text.
K1 = 0.9
B = 0.25
# A guess at the answer says less than the question does.
HYPOTHETICAL_WEIGHT = 0.5
WORKING_BOOST = 1.5
# The words after these are not read.
MOST_WORDS = 256


class Word(NamedTuple):
    text: str
    weight: float
    terms: set[str]


class Ranked(NamedTuple):
    memories: list[Json]
    # Whether some were left out to keep the reply within its size.
    truncated: bool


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
    owner: str, words: list[Word], wanted: Json, limit: int, threshold: float, prefer_working: bool
) -> Ranked:
    request = {
        "filter": wanted,
        "limit": limit,
        "working_boost": WORKING_BOOST if prefer_working else 1,
    }
    found = store.run("rank_memories", owner, request | _query(words, threshold))
    for memory, raw in zip(found["memories"], found["scores"] or (), strict=False):
        memory["score"] = memory["similarity"] = _shown(raw)
    return Ranked(found["memories"], len(found["memories"]) < found["found"])


def rank_knowledge(
    owner: str, words: list[Word], base: UUID | None, limit: int, offset: int, threshold: float
) -> list[Json] | None:
    """None if the owner has no such base."""
    request = {"base": base, "limit": limit, "offset": offset}
    hits: list[Json] | None = store.run("rank_knowledge", owner, request | _query(words, threshold))
    for hit in hits or ():
        hit["score"] = _shown(hit["score"])
    return hits


def matched(words: list[Word], texts: Iterable[str]) -> Iterator[list[str]]:
    """For each text, the query's words that it has in some form."""
    place_of = {term: place for place, word in enumerate(words) for term in word.terms}
    for text in texts:
        held = place_of.keys() & terms.document(text).terms.split(" ")
        yield [words[place].text for place in sorted({place_of[term] for term in held})]


def _query(words: list[Word], threshold: float) -> Json:
    weighted = [{"weight": word.weight, "terms": word.terms} for word in words]
    return {"query": {"k1": K1, "b": B, "words": weighted}, "least_score": _raw(threshold)}


def _shown(raw: float) -> float:
    """From 0 to 1. A text of average length that has each of the query's words once gets 0.9."""
    return round(1 - math.pow(0.1, raw), 6)


def _raw(shown: float) -> float:
    """The least that rounds to it, and above zero, which is no match."""
    return max(-math.log10(1 - shown + 5e-7), 1e-12)
