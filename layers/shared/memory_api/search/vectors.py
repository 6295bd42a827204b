"""Vectors as they are stored, and how a query's is compared with those."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_api.search.pieces import Pieces

Vector = NDArray[np.float32]


class Likeness(NamedTuple):
    """Of a text's nearest piece."""

    cosine: float
    start: int
    vector: Vector


def unit(vector: Vector) -> Vector:
    length = float(np.linalg.norm(vector))
    if not 0 < length < np.inf:
        raise ValueError("the model gave no direction")
    return (vector / length).astype(np.float32)


def signs(vector: Vector) -> str:
    return np.packbits(vector > 0).tobytes().hex()


def strong(vector: Vector) -> str:
    """Its larger half of the dimensions. The signs of the rest are mostly noise."""
    sizes = np.abs(vector)
    return np.packbits(sizes >= np.sort(sizes)[len(sizes) // 2]).tobytes().hex()


def stored(vector: Vector) -> tuple[str, str]:
    """Its signs and its values. A byte for each dimension moves a cosine by about 0.001."""
    scaled = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return signs(vector), scaled.tobytes().hex()


def matrix(pieces: Pieces) -> Vector:
    flat = np.frombuffer(bytes.fromhex(pieces.vectors), np.int8)
    rows = flat.reshape(len(pieces.documents), -1).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


def compared(query: Vector, pieces: Pieces) -> dict[int, Likeness]:
    """Each document's likeness to the query, nearest first."""
    if not pieces.documents:
        return {}
    # Unlike the @ operator, this starts no threads.
    rows = matrix(pieces)
    cosines = np.einsum("ij,j->i", rows, query).tolist()
    found: dict[int, Likeness] = {}
    for place in sorted(range(len(cosines)), key=cosines.__getitem__, reverse=True):
        likeness = Likeness(cosines[place], pieces.starts[place], rows[place])
        found.setdefault(pieces.documents[place], likeness)
    return found
