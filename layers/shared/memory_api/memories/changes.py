"""What the writes of one memory share: what they give, and what their caller may be told."""

import msgspec

from memory_api.auth import scopes
from memory_api.db.store import Json
from memory_api.declarations.access import Access
from memory_api_common.replies.memories import ForgetMode, Memory, Outcome, Receipt


class Written(msgspec.Struct):
    outcome: Outcome
    memory: Memory


def as_allowed(access: Access, memory: Memory) -> Memory | Receipt:
    """The right to change a memory is not the right to read it."""
    return memory if scopes.READ in access.caller.scopes else receipt(memory)


def receipt(
    memory: Memory,
    path: str | None = None,
    outcome: Outcome | None = None,
    mode: ForgetMode | None = None,
) -> Receipt:
    return Receipt(memory.id, memory.id, memory.status, memory.version, path, outcome, mode)


def briefly(reply: Memory | Receipt, request: object) -> Json:
    """For a model, which has no use for its own text back."""
    shown = ("id", "status", "version", "path", "outcome", "similar")
    return {name: getattr(reply, name, None) for name in shown}
