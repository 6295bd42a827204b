"""A query as BM25 takes it, and scores as callers see them."""

import math
import re
import string
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from memory_api.db.commands import Command
from memory_api.search import meaning, terms
from memory_api.search.meaning import Direction, Meaning
from memory_api_common.replies.fields import MeaningUse

# How soon repeats of a word stop counting, and how much length counts against a text.
K1 = 0.9
B = 0.25
# A guess at the answer says less than the question does.
HYPOTHETICAL_WEIGHT = 0.5
# In a query longer than this, the question is at one end, and the rest was pasted.
LONG_QUERY, LONG_QUESTION = 500, 300
PASTED_WEIGHT = 0.3
# The words after these are not read.
MOST_WORDS = 256
# The work that one query may do, shared between its terms. A term that is in more texts than its
# share counts only in the newest of them. Such a term is common, so it says little.
MOST_POSTINGS = 1_000_000
# Assistants call the person this in questions and memories alike, so it says nothing of either.
_THE_USER = re.compile(r"\bthe user\b(?:['\u2019]s)?", re.IGNORECASE)
_QUANTITY = re.compile(r"[\d.,:]+-?[a-z]*")
_ASKS = re.compile(
    r"\s*(?:what|when|where|which|who|why|how|do|does|did|is|are|can|tell)\b", re.IGNORECASE
)
_PARAGRAPH_END = re.compile(r"\n\s*\n")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n")


class Word(NamedTuple):
    text: str
    weight: float
    terms: set[str]
    is_extra: bool = False


class WeightedWord(Command, frozen=True):
    weight: float
    # The forms that it may be indexed under.
    terms: list[str]
    # It adds to a text's score, and a text that lacks it loses nothing.
    is_extra: bool


class WordQuery(Command, frozen=True):
    k1: float
    b: float
    words: list[WeightedWord]
    most_postings: int


class Query(NamedTuple):
    words: list[Word]
    meaning: Meaning | None = None
    use: MeaningUse = "not_asked"
    # In lower case.
    identifiers: tuple[str, ...] = ()

    def by_words(self) -> WordQuery:
        words = [WeightedWord(word.weight, list(word.terms), word.is_extra) for word in self.words]
        return WordQuery(K1, B, words, MOST_POSTINGS)

    def direction(self) -> Direction | None:
        return self.meaning.direction() if self.meaning else None


def query_of(
    text: str, hypothetical_answer: str | None = None, *, by_meaning: bool, extra: str = ""
) -> Query:
    """`extra` has words that are looked for too, but are no part of the question."""
    question = question_in(text)
    weighted = {question: 1.0}
    if hypothetical_answer:
        weighted.setdefault(hypothetical_answer, HYPOTHETICAL_WEIGHT)
    with_pasted = {text: PASTED_WEIGHT} | weighted
    meant, use = meaning.meaning_of(with_pasted) if by_meaning else (None, "not_asked")
    if meant and not terms.only_stop_words(_THE_USER.sub(" ", question)):
        weighted = {_THE_USER.sub(" ", each): weight for each, weight in weighted.items()}
    words = _words_of(weighted)
    if question != text:
        pasted = _beyond(words, text)[: max(MOST_WORDS - len(words), 0)]
        each = min(PASTED_WEIGHT * max(len(words), 1) / max(len(pasted), 1), 1)
        words += [word._replace(weight=each) for word in pasted]
    if extra:
        words += [word._replace(is_extra=bool(words)) for word in _beyond(words, extra)]
    spelled = (word.strip(string.punctuation) for word in question.lower().split())
    return Query(words, meant, use, tuple(filter(_is_identifier, spelled)))


def is_too_long(text: str) -> bool:
    """Whether some of its words will not be read. A character gives two words at most."""
    return 2 * len(text) > MOST_WORDS and len(terms.query_words(text)) > MOST_WORDS


def question_in(text: str) -> str:
    """What a long query asks, at either end of what was pasted. A short one is all question."""
    if len(text) <= LONG_QUERY:
        return text
    head, tail = text[:LONG_QUERY], text[-LONG_QUERY:].rstrip()
    first, *after_first = _PARAGRAPH_END.split(head)
    *before_last, last = _PARAGRAPH_END.split(tail)
    opening, closing = _SENTENCE_END.split(head), _SENTENCE_END.split(tail)
    asked_first = [each for each in opening if each.endswith("?")][:2]
    asked_last = [each for each in closing if each.endswith("?")][-2:]
    if after_first and len(first) <= LONG_QUESTION:
        start = [first]
    else:
        start = asked_first or [each for each in opening[:1] if each.endswith(":")]
    if before_last and len(last) <= LONG_QUESTION:
        end = [last]
    else:
        end = asked_last or ([] if asked_first or (start and _ASKS.match(first)) else closing[-2:])
    # Pasted text with no full stops runs into the question.
    end = [each if len(each) <= LONG_QUESTION else " ".join(each.split()[-12:]) for each in end]
    return " ".join(start + end)


def _beyond(words: list[Word], text: str) -> list[Word]:
    known = set().union(*(word.terms for word in words))
    return [word for word in _words_of({text: 1}) if known.isdisjoint(word.terms)]


def matched(words: list[Word], texts: Iterable[str]) -> Iterator[list[str]]:
    """For each text, the query's words that it has in some form."""
    place_of = {term: place for place, word in enumerate(words) for term in word.terms}
    for text in texts:
        held = place_of.keys() & terms.counted(text)[0].keys()
        yield [words[place].text for place in sorted({place_of[term] for term in held})]


def _is_identifier(word: str) -> bool:
    """Such as PROJ-1234, ERR_CONN or 3d5e642, but not 21st or 10:30am."""
    is_mixed = any(map(str.isdigit, word)) and any(map(str.isalpha, word))
    return "_" in word or (is_mixed and len(word) > 4 and not _QUANTITY.fullmatch(word))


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
    """From 0 to 1."""
    return round(1 - math.pow(0.1, raw), 6)


def raw_score(shown: float) -> float:
    """The least that rounds to it, and above zero, which is no match."""
    return max(-math.log10(1 - shown + 5e-7), 1e-12)
