"""A query as BM25 takes it, and scores as callers see them."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from memory_api.db.commands import Command
from memory_api.search import meaning, terms
from memory_api.search.meaning import Meaning
from memory_api.search.replies import MeaningUse

# How soon repeats of a word stop counting, and how much length counts against a text.
K1 = 0.9
B = 0.25
# A guess at the answer says less than the question does.
HYPOTHETICAL_WEIGHT = 0.5
# The words after these are not read.
MOST_WORDS = 256
# The work that one query may do, shared between its terms. A term that is in more texts than its
# share counts only in the newest of them. Such a term is common, so it says little.
MOST_POSTINGS = 1_000_000
# Assistants call the person this in questions and memories alike, so it says nothing of either.
_THE_USER = re.compile(r"\bthe user\b(?:['\u2019]s)?", re.IGNORECASE)


class Word(NamedTuple):
    text: str
    weight: float
    terms: set[str]


class WeightedWord(Command, frozen=True):
    weight: float
    # The forms that it may be indexed under.
    terms: list[str]


class WordQuery(Command, frozen=True):
    k1: float
    b: float
    words: list[WeightedWord]
    most_postings: int


class Query(NamedTuple):
    words: list[Word]
    meaning: Meaning | None = None
    use: MeaningUse = "not_asked"
    has_identifier: bool = False

    def by_words(self) -> WordQuery:
        words = [WeightedWord(word.weight, list(word.terms)) for word in self.words]
        return WordQuery(K1, B, words, MOST_POSTINGS)


def query_of(text: str, hypothetical_answer: str | None = None, *, by_meaning: bool) -> Query:
    weighted = {text: 1.0}
    if hypothetical_answer:
        weighted.setdefault(hypothetical_answer, HYPOTHETICAL_WEIGHT)
    meant, use = meaning.meaning_of(weighted) if by_meaning else (None, "not_asked")
    if meant and not terms.only_stop_words(_THE_USER.sub(" ", text)):
        weighted = {_THE_USER.sub(" ", each): weight for each, weight in weighted.items()}
    return Query(_words_of(weighted), meant, use, any(map(_is_identifier, text.split())))


def matched(words: list[Word], texts: Iterable[str]) -> Iterator[list[str]]:
    """For each text, the query's words that it has in some form."""
    place_of = {term: place for place, word in enumerate(words) for term in word.terms}
    for text in texts:
        held = place_of.keys() & terms.counted(text)[0].keys()
        yield [words[place].text for place in sorted({place_of[term] for term in held})]


def _is_identifier(word: str) -> bool:
    """Such as PROJ-1234, ERR_CONN or 3d5e642, but not 21st."""
    is_mixed = any(map(str.isdigit, word)) and any(map(str.isalpha, word))
    return "_" in word or (is_mixed and len(word.rstrip(".,?!")) > 4)


def _words_of(weighted: dict[str, float]) -> list[Word]:
    """Two forms of one word count once."""
    words: list[Word] = []
    by_term: dict[str, Word] = {}
    for text, weight in weighted.items():
        for spelled, spellings in islice(terms.query_words(text).items(), MOST_WORDS):
            word = next((by_term[term] for term in spellings if term in by_term), None)
            if word is None:
                words.append(word := Word(spelled, weight, set()))
            for term in spellings:
                by_term.setdefault(term, word).terms.add(term)
    return words


def shown_score(raw: float) -> float:
    """From 0 to 1. A text of average length that has each of the query's words once gets 0.9."""
    return round(1 - math.pow(0.1, raw), 6)


def raw_score(shown: float) -> float:
    """The least that rounds to it, and above zero, which is no match."""
    return max(-math.log10(1 - shown + 5e-7), 1e-12)
