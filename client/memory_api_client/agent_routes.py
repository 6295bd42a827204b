"""What every call to the agent REST routes shares: an API key, and the team that it acts for."""

from collections.abc import AsyncIterator, Mapping
from typing import Protocol, TypeVar
from uuid import UUID, uuid4

import msgspec

from memory_api_client.connection import Connection
from memory_api_client.credentials import ApiKey
from memory_api_client.errors import ConfigurationError, InvalidRequest
from memory_api_client.feed import Feed


class _HasCursor(Protocol):
    @property
    def next_cursor(self) -> object: ...


T = TypeVar("T")
Paged = TypeVar("Paged", bound=_HasCursor)


class AgentRoutes:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.page_size = feed.page_size

    @property
    def connection(self) -> Connection:
        if not isinstance(self._feed.connection.credential, ApiKey):
            raise ConfigurationError(
                f"Only an API key ({ApiKey.variable}) reaches memories' text, knowledge and keys."
            )
        return self._feed.connection

    async def write(
        self,
        reply: type[T],
        method: str,
        path: str,
        values: Mapping[str, object],
        idempotency_key: str | None = None,
    ) -> T:
        """Applied once, however often it is retried."""
        key = (idempotency_key or "").strip() or str(uuid4())
        return await self.call(reply, method, path, {"idempotency_key": key, **values})

    async def call(
        self, reply: type[T], method: str, path: str, values: Mapping[str, object] | None = None
    ) -> T:
        connection, named = self.connection, self._feed.named_owner
        is_a_team = named and named != await self._feed.credentials_owner()
        values = {"team_id": named if is_a_team else None, **(values or {})}
        if method != "GET":
            return await connection.call(reply, method, f"/v1{path}", body=values)
        query = {
            name: msgspec.json.encode(value).decode() if isinstance(value, Mapping) else value
            for name, value in values.items()
        }
        return await connection.call(reply, method, f"/v1{path}", query=query)

    async def pages(
        self, reply: type[Paged], method: str, path: str, values: Mapping[str, object]
    ) -> AsyncIterator[Paged]:
        while True:
            yield (page := await self.call(reply, method, path, values))
            if page.next_cursor is None:
                return
            values = {**values, "cursor": page.next_cursor}


def given(keywords: Mapping[str, object], **more: object) -> dict[str, object]:
    """None is sent as a blank. The server takes that as absent, but refuses it where leaving the
    field out would select everyone's memories, or store a user's as no one's."""
    if keywords.get("user_id", "") is None:
        raise InvalidRequest("user_id is None. Give the user's id, or leave the argument out.")
    return dict(**{name: "" if each is None else each for name, each in keywords.items()}, **more)


def segment(identifier: str | UUID) -> str:
    """An id for a path, where other text could name another route."""
    try:
        return str(UUID(str(identifier).strip()))
    except ValueError:
        raise ConfigurationError(f"{identifier!r} is not an id: ids here are UUIDs.") from None
