"""What a query means, and how much being near it adds to a text's score by words."""

from typing import TYPE_CHECKING, NamedTuple

from memory_api.config.settings import settings
from memory_api.db.commands import Command
from memory_api.search import models
from memory_api.search.indexing import IndexedText
from memory_api.search.models import EmbeddingFailed
from memory_api.search.replies import MeaningUse, Pieces

if TYPE_CHECKING:
    from memory_api.search.vectors import Likeness, Vector

# What each unit of cosine adds. A text that has all of the query's words scores 1 by words.
WEIGHT = 0.8
# Once a query has proved to be about something stored, a text needs only this share of
# EMBEDDING_LEAST_SIMILARITY, and this share of the best cosine.
SHARE_OF_LEAST = 0.5
SHARE_OF_BEST = 0.4
# With a score like this, words have answered the query, and the first share is not lowered.
WHOLE_MATCH = 0.8
# The model reads no further than this.
LONGEST_QUERY = 2000


class Direction(Command, frozen=True):
    model: int
    signs: str


class Meaning(NamedTuple):
    model: int
    vector: "Vector"

    def direction(self) -> Direction:
        """For the routines that gather."""
        from memory_api.search import vectors

        return Direction(self.model, vectors.signs(self.vector))

    def compared(self, pieces: Pieces) -> dict[int, "Likeness"]:
        from memory_api.search import vectors

        return vectors.compared(self.vector, pieces)

    def nearest_piece(self, pieces: Pieces) -> tuple[float, list[float]] | tuple[None, None]:
        """The cosine and the vector of the nearest of one text's pieces."""
        from memory_api.search import vectors

        if not pieces.documents:
            return None, None
        rows = vectors.matrix(pieces)
        nearest = max(rows, key=self.vector.dot)
        return round(float(self.vector.dot(nearest)), 3), nearest.tolist()


def meaning_of(weighted: dict[str, float]) -> tuple[Meaning | None, MeaningUse]:
    """Of a query's texts, each with its weight. If there is none, it says why."""
    try:
        if (model := models.model()) is None:
            return None, "no_model"
        texts = {text[:LONGEST_QUERY]: weight for text, weight in weighted.items()}
        parts = [models.embed(model, t) * weight for t, weight in texts.items() if model.reads(t)]
    except EmbeddingFailed:
        return None, "failed"
    if not parts:
        return None, "unreadable"
    from memory_api.search import vectors

    return Meaning(model.id, vectors.unit(sum(parts[1:], parts[0]))), "used"


def of_stored(indexed: IndexedText) -> Meaning | None:
    """The meaning of a text's first piece, if it has been embedded."""
    if not indexed.vectors or indexed.model is None:
        return None
    from memory_api.search import vectors

    return Meaning(indexed.model, vectors.matrix(Pieces([0], [0], indexed.vectors[0].vector))[0])


def bonus(cosine: float) -> float:
    return WEIGHT * max(cosine, 0)


def found_by_meaning(likeness: dict[int, "Likeness"], best_by_words: float = 0) -> list[int]:
    """The documents that are near enough to need none of the query's words, nearest first."""
    least = settings().embedding_least_similarity
    best = max((each.cosine for each in likeness.values()), default=0)
    if best < least and not best_by_words:
        return []
    share = 1 if best_by_words >= WHOLE_MATCH else SHARE_OF_LEAST
    enough = max(share * least, SHARE_OF_BEST * best)
    return [document for document, each in likeness.items() if each.cosine >= enough]
