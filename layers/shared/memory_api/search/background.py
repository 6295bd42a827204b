"""Indexes what writes leave for later: long texts, imports, and all that an older recipe indexed.

Owners take turns, and each turn is committed, so a round can end anywhere.
"""

import random
import time
from collections import Counter

import msgspec
import psycopg

from memory_api.db.commands import Command
from memory_api.db.connection import Database
from memory_api.search import indexing
from memory_api.search.indexing import IndexedText
from memory_api.search.models import EmbeddingFailed

# Under a second's work.
PIECES_IN_A_TURN = 32
# This many failures end a turn, and this many turns in a row that get nowhere end the round.
MOST_FAILURES = 3

_NEXT = "SELECT routines.next_to_index(%s, %s, %s)"
_STORE = "SELECT routines.store_indexed(%s, %s)"
_BACKLOG = """
    SELECT ARRAY[waiting, coalesce(extract(epoch FROM now() - since), 0)]::float8[]
    FROM routines.index_backlog(NULL, NULL)
"""


class _Waiting(msgspec.Struct):
    corpus: int
    document: int
    ticket: int
    start: int
    hash: str | None
    # None if it has been erased.
    content: str | None
    title: str | None
    heading: str | None
    is_first: bool | None
    passages: int | None


class IndexingResult(Command, frozen=True):
    document: int
    ticket: int
    start: int
    hash: str | None
    indexed: IndexedText
    # None once all of its pieces are done.
    next_start: int | None


def index_waiting(database: Database, seconds: float) -> dict[str, float]:
    """Works until nothing waits or the time is up, and returns the round's metrics."""
    deadline, counts = time.monotonic() + seconds, Counter(TextsIndexed=0)
    try:
        recipe = indexing.recipe()
        # Half of the round at most, so that a long list of corpora does not stop the embedding.
        while time.monotonic() < deadline - seconds / 2 and _queue_one(database, recipe):
            pass
        _take_turns(database, deadline, counts)
    except EmbeddingFailed:
        # The model did not load. That is logged once, but the alarm must go on.
        counts["EmbeddingFailures"] = 1
    waiting, age = backlog(database)
    return {**counts, "TextsWaiting": waiting, "OldestWaitingTextAge": age}


def backlog(database: Database) -> tuple[int, float]:
    """How many texts wait, and the seconds for which the oldest has."""
    waiting, age = database.call(_BACKLOG)
    return int(waiting), age


def _queue_one(database: Database, recipe: str) -> bool:
    try:
        return bool(database.call("SELECT routines.queue_outdated(%s)", recipe))
    except psycopg.errors.LockNotAvailable:
        return False


def _take_turns(database: Database, deadline: float, counts: Counter[str]) -> None:
    # A round may end before every owner has had a turn, so each starts somewhere else.
    corpus = database.call("SELECT (random() * max(id))::integer FROM memory_api.corpora") or 0
    failures = 0
    while time.monotonic() < deadline and failures < MOST_FAILURES:
        characters = PIECES_IN_A_TURN * indexing.LONGEST_PIECE
        found = database.call(_NEXT, corpus, PIECES_IN_A_TURN, characters)
        if found is None and corpus == 0:
            return
        if found is None:
            corpus = 0
            continue
        texts = msgspec.json.decode(found, type=list[_Waiting])
        corpus = texts[0].corpus
        results, has_failed = _results(texts)
        try:
            stored = database.call(_STORE, corpus, msgspec.json.encode(results).decode())
        except psycopg.errors.LockNotAvailable:
            stored, has_failed = 0, True
        counts["TextsIndexed"] += stored
        failures = failures + 1 if has_failed and not stored else 0


def _results(texts: list[_Waiting]) -> tuple[list[IndexingResult], bool]:
    """As far as each text got, and whether the model failed on the way."""
    results, room, failures = [], PIECES_IN_A_TURN, 0
    # In another order each time, so that texts which always fail cannot hold the others up.
    for each in random.sample(texts, len(texts)):
        text = indexing.Text(
            each.content or "", each.title, each.heading, each.is_first, each.passages
        )
        # Its terms were stored with its first pieces.
        indexed = IndexedText("", [], 0) if each.start else text.terms()
        pieces = [piece for piece in text.pieces() if piece[0] >= each.start]
        try:
            while pieces and room:
                indexed = indexing.embedded(indexed, pieces[:1])
                pieces, room = pieces[1:], room - 1
        except EmbeddingFailed:
            failures += 1
        next_start = pieces[0][0] if pieces else None
        results.append(
            IndexingResult(each.document, each.ticket, each.start, each.hash, indexed, next_start)
        )
        if not room or failures == MOST_FAILURES:
            break
    return results, failures > 0
