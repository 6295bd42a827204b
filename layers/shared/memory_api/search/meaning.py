"""What a query means."""

from typing import TYPE_CHECKING, NamedTuple

from memory_api.db.commands import Command
from memory_api.search import models
from memory_api.search.indexing import IndexedText
from memory_api.search.models import EmbeddingFailed
from memory_api.search.pieces import Pieces
from memory_api_common.replies.fields import MeaningUse

if TYPE_CHECKING:
    from memory_api.search.vectors import Likeness, Vector

# The model reads no further than this.
LONGEST_QUERY = 2000


class Direction(Command, frozen=True):
    # The vectors of both are compared.
    model: int
    other_model: int
    signs: str
    strong: str


class Meaning(NamedTuple):
    model: int
    is_in_doubt: bool
    vector: "Vector"

    def direction(self) -> Direction:
        from memory_api.search import vectors

        # An English model takes any two texts in another language to be alike.
        other = self.model if self.is_in_doubt else models.in_doubt(self.model)
        return Direction(self.model, other, vectors.signs(self.vector), vectors.strong(self.vector))

    def compared(self, pieces: Pieces) -> dict[int, "Likeness"]:
        from memory_api.search import vectors

        return vectors.compared(self.vector, pieces)


def meaning_of(weighted: dict[str, float]) -> tuple[Meaning | None, MeaningUse]:
    """Of a query's texts, each with its weight. If it is missing or in doubt, it says why."""
    try:
        if (model := models.model()) is None:
            return None, "no_model"
        texts = {text[:LONGEST_QUERY]: weight for text, weight in weighted.items()}
        read = {text: model.reads(text) for text in texts}
        parts = [models.embed(model, t) * weight for t, weight in texts.items() if read[t] != "no"]
    except EmbeddingFailed:
        return None, "failed"
    if not parts:
        return None, "unreadable"
    from memory_api.search import vectors

    is_in_doubt = "yes" not in read.values()
    meant = Meaning(model.id, is_in_doubt, vectors.unit(sum(parts[1:], parts[0])))
    return meant, "unreadable" if is_in_doubt else "used"


def of_stored(indexed: IndexedText) -> Meaning | None:
    """The meaning of a text's first piece, if it has been embedded."""
    if not indexed.vectors or (model := models.model()) is None:
        return None
    from memory_api.search import vectors

    first = indexed.vectors[0]
    return Meaning(
        model.id, first.model != model.id, vectors.matrix(Pieces([0], [0], first.vector))[0]
    )
