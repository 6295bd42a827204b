"""What the operations on bases and on items share."""

from typing import TypeVar

from memory_api.auth import scopes
from memory_api.db import store
from memory_api.db.store import Json
from memory_api.declarations.operation import Access
from memory_api.declarations.requests import Write
from memory_api.errors import NotFound

T = TypeVar("T")


def write(reply: type[T], routine: str, access: Access, request: Write, change: Json) -> T | None:
    """Patient, because a short request can take a long text out of the index."""
    asked = request.model_dump(exclude={"team_id", "idempotency_key"}) | {"routine": routine}
    change = change | access.unless_allowed(scopes.KNOWLEDGE_READ)
    key = request.idempotency_key
    return store.write(reply, routine, access.owner, change, key, asked, patient=True)


def found(reply: T | None, what: str) -> T:
    if reply is None:
        raise NotFound(f"{what} not found")
    return reply
