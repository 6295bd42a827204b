"""The one place where a text becomes what the index stores, and what that may cost.

A text past its limit keeps its first terms. Words and single characters come before pairs of
characters, so a long text in Chinese or Japanese loses those pairs first.
"""

from memory_api.search import terms
from memory_api.search.passages import passages

# English of the largest size that a memory may have has under half as many.
MOST_MEMORY_TERMS = 20_000
MOST_ITEM_TERMS = 300_000
LONGEST_PASSAGE = 1200
# A title is indexed with each of its item's passages.
TITLE_CHARACTERS = 200


def memory(text: str) -> dict[str, object]:
    return _indexed(text, MOST_MEMORY_TERMS)


def item(title: str, text: str) -> list[dict[str, object]]:
    """A knowledge item is ranked by its passages, so that a hit can cite the place."""
    pieces = list(passages(text, LONGEST_PASSAGE))
    share = MOST_ITEM_TERMS // len(pieces)
    return [
        {
            "start": start,
            "content": piece,
            "indexed": _indexed(f"{piece}\n{title[: TITLE_CHARACTERS if start else None]}", share),
        }
        for start, piece in pieces
    ]


def _indexed(text: str, most_terms: int) -> dict[str, object]:
    counts, length = terms.counted(text)
    # A term never holds a space.
    return {
        "terms": " ".join(list(counts)[:most_terms]),
        "frequencies": list(counts.values())[:most_terms],
        "length": length,
    }
