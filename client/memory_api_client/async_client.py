"""The client's logic: one server, one credential, one owner."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx

from memory_api_client import credentials
from memory_api_client.account import AsyncAccount
from memory_api_client.agent_routes import AgentRoutes
from memory_api_client.connection import Connection, Credential, OnRetry
from memory_api_client.content import AsyncContent
from memory_api_client.errors import ConfigurationError, UnexpectedReply
from memory_api_client.feed import PAGE_SIZE, AsyncChanges, Feed, Page
from memory_api_client.following import INTERVAL_SECONDS, Following, OnOutage
from memory_api_client.knowledge import AsyncKnowledge
from memory_api_client.models import Agent, Memory, Namespace, Summary
from memory_api_client.replica import AsyncReplica, OnProgress, SyncReport
from memory_api_client.sync_file import begin_writing, open_scratch, open_sync_file
from memory_api_client.transfer import AsyncTransfer
from memory_api_client.waiting import Waiting, WithAsyncio
from memory_api_common.replies.feed import Agents, BrowsePage


class Options(TypedDict, total=False):
    # A team to act for. By default, the credential's own owner.
    owner: str | None
    # Seconds for one attempt, and for all of a request's retries.
    timeout: float
    patience: float
    # Called before each retry, with the failure and the seconds to wait.
    on_retry: OnRetry | None
    page_size: int
    transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None


class BrowseFilters(TypedDict, total=False):
    namespace: str | None
    agent_id: str
    status: Literal["active", "expired"] | None
    expires_before: datetime | str | None


class FromEnvironment(ABC):
    @abstractmethod
    def __init__(self, url: str, credential: Credential, **options: Unpack[Options]) -> None: ...

    @classmethod
    def from_environment(cls) -> Self:
        url = os.environ.get(credentials.URL_VARIABLE, "").strip()
        if not url:
            raise ConfigurationError(f"Set {credentials.URL_VARIABLE} to the server's URL.")
        owner = os.environ.get(credentials.OWNER_VARIABLE, "").strip() or None
        credential = credentials.credential_from_environment(owner)
        if credential is None:
            raise credentials.no_credential()
        return cls(url, credential, owner=owner)


class AsyncClient(FromEnvironment):
    _waiting: type[Waiting] = WithAsyncio

    def __init__(self, url: str, credential: Credential, **options: Unpack[Options]) -> None:
        rest: dict[str, Any] = dict(options)
        owner, page_size = rest.pop("owner", None), rest.pop("page_size", PAGE_SIZE)
        self.connection = Connection(url, credential, self._waiting, **rest)
        self.feed = Feed(self.connection, owner, page_size)
        routes = AgentRoutes(self.feed)
        self.content = AsyncContent(routes)
        self.knowledge = AsyncKnowledge(routes)
        self.transfer = AsyncTransfer(routes)
        self.account = AsyncAccount(routes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.connection.waiting.close()

    @property
    async def owner(self) -> str:
        return await self.feed.owner()

    async def agents(self) -> list[Agent]:
        """The account's delegate keys."""
        return (await self.feed.get(Agents, "agents")).agents

    async def browse(
        self,
        order: Literal["newest", "oldest", "expiring"] = "newest",
        *,
        limit: int | None = None,
        **filters: Unpack[BrowseFilters],
    ) -> AsyncIterator[Memory]:
        """Memories in this order, up to `limit` in all. Each page is fetched when it is reached."""
        if limit is not None and limit < 0:
            raise ConfigurationError("limit cannot be negative. Leave it out to get every memory.")
        if filters.get("agent_id", "") is None:
            raise ConfigurationError("agent_id is None. Give one, or leave the argument out.")
        cursor, page_size = None, self.feed.page_size
        while limit is None or limit > 0:
            paging = {"order": order, "cursor": cursor, "limit": min(limit or page_size, page_size)}
            page = await self.feed.get(BrowsePage, "browse", {**filters, **paging})
            for each in page.memories:
                yield each
            if not page.has_more:
                return
            if page.next_cursor in (None, cursor):
                raise UnexpectedReply("The server says there is more, but its cursor stays put.")
            cursor = page.next_cursor
            if limit is not None:
                limit -= len(page.memories)

    async def memory(self, memory_id: str) -> Memory:
        """One memory's metadata. Raises `NotFound` if the owner has no such memory."""
        # A relayer's id is any text, but in a path these would name another route.
        if memory_id in ("", ".", ".."):
            raise ConfigurationError(f"{memory_id!r} is not a memory's id.")
        segment = quote(str(memory_id), safe="", errors="surrogatepass")
        return await self.feed.get(Memory, f"memories/{segment}")

    async def summary(self, *, with_namespaces: bool = False) -> Summary:
        """The owner's totals, by agent and by month of expiry, in one request."""
        query = {"include": "namespaces" if with_namespaces else None}
        return await self.feed.get(Summary, "summary", query)

    async def namespaces(self) -> AsyncIterator[Namespace]:
        """Every namespace once, by name. One that was emptied lately has a count of 0."""
        found: dict[str, Namespace] = {}
        async for page in self.feed.namespace_pages():
            if page.must_resync:
                found.clear()
            found.update((namespace.id, namespace) for namespace in page.items)
        for name in sorted(found):
            yield found[name]

    async def memories(
        self, namespace: str | None = None, *, on_progress: OnProgress | None = None
    ) -> AsyncIterator[Memory]:
        """Every memory once, as they all stood at one instant.

        They are gathered in a temporary file before the first is given. `changes` streams.
        """
        with open_scratch() as db:
            replica = AsyncReplica(db, self.feed, await self.owner, namespace)
            await replica.sync_memories(on_progress)
            for each in replica.memories():
                yield each

    def changes(self, cursor: str | None = None, namespace: str | None = None) -> AsyncChanges:
        """What happened after `cursor`, until caught up. With none, it begins with everything."""
        return AsyncChanges(self.feed, cursor, namespace)

    def follow(
        self,
        cursor: str | None = None,
        namespace: str | None = None,
        *,
        interval: float = INTERVAL_SECONDS,
        on_outage: OnOutage | None = None,
    ) -> Following:
        """`changes`, and then each change as it happens, for ever and through outages.

        `interval` is the seconds between polls while the server cannot push.
        """
        return Following(self.feed, cursor, namespace, interval, on_outage)

    def pages(
        self, cursor: str | None = None, namespace: str | None = None
    ) -> AsyncIterator[Page[Memory]]:
        """`changes` a page at a time, for a store that commits each page with its cursor."""
        return self.feed.memory_pages(cursor, namespace)

    async def cursor_from_now(self, namespace: str | None = None) -> str | None:
        """A cursor after which only later changes follow."""
        return await self.feed.cursor_from_now(namespace)

    @asynccontextmanager
    async def replica(
        self, path: str | os.PathLike[str], namespace: str | None = None
    ) -> AsyncIterator[AsyncReplica]:
        """Hold a sync file open, to sync it again and again."""
        with open_sync_file(Path(path)) as db:
            replica = AsyncReplica(db, self.feed, await self.owner, namespace)
            begin_writing(db)
            yield replica

    async def sync(
        self,
        path: str | os.PathLike[str],
        namespace: str | None = None,
        *,
        on_progress: OnProgress | None = None,
    ) -> SyncReport:
        """Create a SQLite copy, or bring one up to date."""
        async with self.replica(path, namespace) as replica:
            return await replica.sync(on_progress)
