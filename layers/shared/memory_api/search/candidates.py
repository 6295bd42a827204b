"""A search gathers candidates in SQL, scores them, chooses some, and loads those.

This is what the first step gives. `scoring.py` and `choosing.py` are the next two.
"""

from typing import Any

import msgspec

from memory_api.search.pieces import Pieces
from memory_api.search.ranking import Query


class Candidate(msgspec.Struct, array_like=True, eq=False):
    number: int
    # BM25. A text of average length that has each of the query's words once gets 1.
    words: float
    # In bytes. 0 for a passage that is too far down the list to have its meaning compared.
    size: int
    # A passage's knowledge item.
    item: str | None = None
    # The rest of what SQL gives is for memories. The time is in seconds.
    created_at: float = 0
    user_id: str | None = None
    session_id: str | None = None
    is_working: bool = False
    is_in_period: bool = False
    # Only a short one's, which states a single fact.
    text: str | None = None
    previous_turn: int | None = None
    next_turn: int | None = None

    # Of its piece that is nearest the query. None if its meaning is not known.
    cosine: float | None = None
    piece_start: int = 0
    vector: Any = None

    score: float = 0
    helped_by_session: bool = False

    def likeness_to(self, other: "Candidate") -> float:
        known = self.vector is not None and other.vector is not None
        return float(self.vector.dot(other.vector)) if known else 0


class Gathered(msgspec.Struct):
    candidates: list[Candidate]
    pieces: Pieces
    # Whether a limit of work may have left some out.
    is_cut: bool

    def compared_with(self, query: Query) -> list[Candidate]:
        if query.meaning:
            likeness = query.meaning.compared(self.pieces)
            for each in self.candidates:
                if each.number in likeness:
                    each.cosine, each.piece_start, each.vector = likeness[each.number]
                elif not each.size:
                    each.cosine = 0
        return self.candidates
