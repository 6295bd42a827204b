"""The read API's objects, which are the server's own models, and the changes made of them."""

from msgspec import Struct

from memory_api_common.replies.feed import (
    Agent,
    AgentTotals,
    Deletion,
    MonthOfExpiry,
    Namespace,
    NamespaceTotals,
    Summary,
    Totals,
)
from memory_api_common.replies.feed import MemoryMetadata as Memory

__all__ = [
    "Agent", "AgentTotals", "Change", "Deletion", "Memory", "MonthOfExpiry", "Namespace",
    "NamespaceTotals", "Resync", "Summary", "Totals",
]  # fmt: skip


class Resync(Struct, frozen=True):
    """Changes were missed. All that follows is a new, whole copy, which replaces what you hold."""


Change = Memory | Deletion | Resync
