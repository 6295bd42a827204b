"""Stored vectors, as SQL gives them."""

import msgspec


class Pieces(msgspec.Struct):
    """What `pieces_json` gives."""

    documents: list[int]
    starts: list[int]
    vectors: str
