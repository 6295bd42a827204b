"""Since when Redis has every nonce. A request that was signed before then may be a replay.

`charge.lua` keeps a mark beside the nonces, and makes a new one when the mark is gone or the server
is another. PostgreSQL remembers the last mark, and so tells a loss from a new stack.
"""

from collections.abc import Mapping
from typing import NamedTuple

from memory_api.config.settings import settings
from memory_api.errors import NonceUnchecked
from memory_api.process import Recent, once_per_process


class Nonce(NamedTuple):
    # The signer's public key, which is also the hash tag of its budget.
    signer: str
    value: str
    signed_at: int
    seconds: int

    @property
    def key(self) -> str:
        return f"nonce:{{{self.signer}}}:{self.value}"

    @property
    def mark_key(self) -> str:
        """In a cluster, a mark must share its nonces' slot, to be lost whenever they are."""
        return f"nonces:mark:{{{self.signer}}}" if settings().redis_cluster_mode else "nonces:mark"


class SignedBeforeALoss(NonceUnchecked):
    """Signing the request again is enough, once the signer's clock has reached the mark."""

    headers: Mapping[str, str] = {"retry-after": "1"}


@once_per_process
def accepted_here() -> Recent[bool]:
    """Timestamps are whole seconds, so the mark cannot judge those of the loss's own second."""
    return Recent()


def whole_since(nonce: Nonce, mark: bytes, marked_at: int) -> int:
    """The first timestamp that a new mark vouches for."""
    # Rarely needed, and slow to load.
    from memory_api.db.connection import database

    layout = "sharded" if settings().redis_cluster_mode else "single"
    [(since,)] = database().read(
        "SELECT routines.note_cache_use(%s, %s, %s, %s)",
        (nonce.mark_key, layout, mark.decode(), marked_at),
    )
    return int(since)
