"""The one place where a text becomes what the index stores, and what that may cost.

A text past its limit keeps its first terms. Words and single characters come before pairs of
characters, so a long text in Chinese or Japanese loses those pairs first. A text that is given no
`vectors` here waits for the background indexer.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from memory_api.db.commands import Command
from memory_api.search import models, terms
from memory_api.search.models import EmbeddingFailed
from memory_api.search.passages import paragraphs, passages, sections

# Raise it when `pieces` or `embedded` change: the indexer then embeds stored texts again.
VERSION = 2
# English of the largest size that a memory may have has under half as many.
MOST_MEMORY_TERMS = 20_000
MOST_ITEM_TERMS = 300_000
LONGEST_PASSAGE = 1200
# A title is indexed with each of its item's passages.
TITLE_CHARACTERS = 200
# One vector stands for this many characters at most, which is about 128 tokens.
LONGEST_PIECE = 600
# A text up to this long, in up to this many pieces, is embedded before its write returns.
SHORT_TEXT = 1200
FEW_PIECES = 12


class Piece(Command, frozen=True):
    """A vector, and its signs, in hex."""

    start: int
    model: int
    signs: str
    vector: str


class IndexedText(Command, frozen=True):
    # With spaces between, since a term never holds one.
    terms: str
    frequencies: list[int]
    length: int
    recipe: str | None = None
    vectors: list[Piece] | None = None


class IndexedPassage(Command, frozen=True):
    start: int
    content: str
    heading: str
    indexed: IndexedText


class Text(NamedTuple):
    """A memory's, or with a title a passage of a knowledge item's."""

    content: str
    title: str | None = None
    heading: str | None = None
    is_first: bool | None = None
    passages: int | None = None

    def terms(self) -> IndexedText:
        most, text = MOST_MEMORY_TERMS, self.content
        if self.title and self.passages:
            most = MOST_ITEM_TERMS // self.passages
            text = f"{text}\n{self.title[: None if self.is_first else TITLE_CHARACTERS]}"
            text += f"\n{self.heading or ''}"
        counts, length = terms.counted(text)
        return IndexedText(" ".join(list(counts)[:most]), list(counts.values())[:most], length)

    def pieces(self) -> list[tuple[int, str]]:
        """What is embedded, by where it starts. Each carries its title and headings."""
        title = self.title and self.title[:TITLE_CHARACTERS]
        own = [(0, self.content, self.heading)] if self.title else sections(self.content)
        return [
            (offset + start, "\n".join(filter(None, (title, heading, piece))))
            for offset, text, heading in own
            for start, piece in paragraphs(text, LONGEST_PIECE)
        ]


def memory(content: str, *, at_once: bool = True) -> IndexedText:
    text = Text(content)
    return _indexed(
        text, at_once and len(content) <= SHORT_TEXT and len(text.pieces()) <= FEW_PIECES
    )


def item(title: str, content: str, *, at_once: bool = True) -> list[IndexedPassage]:
    """A knowledge item is ranked by its passages, so that a hit can cite the place."""
    cut = [
        (section.start + start, text, section.heading)
        for section in sections(content)
        for start, text in passages(section.text, LONGEST_PASSAGE)
    ]
    at_once = at_once and len(content) <= SHORT_TEXT and len(cut) <= FEW_PIECES
    return [
        IndexedPassage(
            start,
            text,
            heading,
            _indexed(Text(text, title, heading, start == 0, len(cut)), at_once),
        )
        for start, text, heading in cut
    ]


def recipe() -> str:
    """All that decides what the index holds. When it changes, stored texts are indexed again."""
    model = models.model()
    return f"{terms.VERSION}.{VERSION} {model.id if model else models.NO_MODEL}"


def embedded(indexed: IndexedText, pieces: Iterable[tuple[int, str]]) -> IndexedText:
    """With these pieces' vectors too. A piece that the model cannot read gets none."""
    if (model := models.model()) is None:
        return replace(indexed, vectors=[])
    from memory_api.search import vectors

    made = []
    for start, text in pieces:
        if text.strip() and (read := model.reads(text)) != "no":
            model_id = model.id if read == "yes" else models.in_doubt(model.id)
            made.append(Piece(start, model_id, *vectors.stored(models.embed(model, text))))
    return replace(indexed, vectors=(indexed.vectors or []) + made)


def _indexed(text: Text, at_once: bool) -> IndexedText:
    indexed = text.terms()
    with suppress(EmbeddingFailed):
        indexed = replace(indexed, recipe=recipe())
        if at_once or models.model() is None:
            return embedded(indexed, text.pieces())
    return indexed
