"""The client: one server, one credential, one owner."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self, Unpack

import httpx

from memory_api.feed.replies import Agents
from memory_api_client import browsing, credentials
from memory_api_client.account import Account
from memory_api_client.agent_routes import AgentRoutes, known
from memory_api_client.arguments import BrowseFilters
from memory_api_client.connection import (
    PATIENCE_SECONDS,
    TIMEOUT_SECONDS,
    Connection,
    Credential,
    OnRetry,
)
from memory_api_client.content import Content
from memory_api_client.errors import ConfigurationError
from memory_api_client.feed import PAGE_SIZE, Changes, Feed, Page
from memory_api_client.following import INTERVAL_SECONDS, Following, OnOutage
from memory_api_client.knowledge import Knowledge
from memory_api_client.models import Agent, Memory, Namespace, Summary
from memory_api_client.replica import OnProgress, Replica, SyncReport
from memory_api_client.sync_file import begin_writing, open_scratch, open_sync_file
from memory_api_client.transfer import Transfer


class Client:
    """`owner` names a team to act for; by default it is the credential's own.

    `patience` is how many seconds one request may spend on retries, and `on_retry` is told the
    failure and the seconds before each. `timeout` is for one attempt.
    """

    def __init__(
        self,
        url: str,
        credential: Credential,
        *,
        owner: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
        patience: float = PATIENCE_SECONDS,
        on_retry: OnRetry | None = None,
        page_size: int = PAGE_SIZE,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.connection = Connection(
            url,
            credential,
            timeout=timeout,
            patience=patience,
            on_retry=on_retry,
            transport=transport,
        )
        self.feed = Feed(self.connection, owner, page_size)
        routes = AgentRoutes(self.feed)
        self.content = Content(routes, min(page_size, PAGE_SIZE))
        self.knowledge = Knowledge(routes, page_size)
        self.transfer = Transfer(routes)
        self.account = Account(self.connection, routes)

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @property
    def owner(self) -> str:
        return self.feed.owner

    def agents(self) -> list[Agent]:
        """The account's delegate keys."""
        return self.connection.call(Agents, "GET", self.feed.path("agents")).agents

    def browse(
        self,
        order: Literal["newest", "oldest", "expiring"] = "newest",
        *,
        limit: int | None = None,
        **filters: Unpack[BrowseFilters],
    ) -> Iterator[Memory]:
        """Memories in this order, up to `limit` in all. Each page is fetched when it is reached."""
        return browsing.browse(self.feed, known(filters, BrowseFilters, order=order), limit)

    def memory(self, memory_id: str) -> Memory:
        """One memory's metadata. Raises `NotFound` if the owner has no such memory."""
        return browsing.one_memory(self.feed, str(memory_id))

    def summary(self, *, with_namespaces: bool = False) -> Summary:
        """The owner's totals, by agent and by month of expiry, in one request."""
        return browsing.summary(self.feed, with_namespaces)

    def namespaces(self) -> Iterator[Namespace]:
        """Every namespace once, by name. One that was emptied lately has a count of 0."""
        found: dict[str, Namespace] = {}
        for page in self.feed.namespace_pages():
            if page.must_resync:
                found.clear()
            found.update((namespace.id, namespace) for namespace in page.items)
        return (found[name] for name in sorted(found))

    def memories(
        self, namespace: str | None = None, *, on_progress: OnProgress | None = None
    ) -> Iterator[Memory]:
        """Every memory once, as they all stood at one instant.

        They are gathered in a temporary file before the first is given. `changes` streams.
        """
        with open_scratch() as db:
            replica = Replica(db, self.feed, namespace)
            replica.sync_memories(on_progress)
            yield from replica.memories()

    def changes(self, cursor: str | None = None, namespace: str | None = None) -> Changes:
        """What happened after `cursor`, until caught up. With none, it begins with everything."""
        return Changes(self.feed, cursor, namespace)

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
    ) -> Iterator[Page[Memory]]:
        """`changes` a page at a time, for a store that commits each page with its cursor."""
        return self.feed.memory_pages(cursor, namespace)

    def cursor_from_now(self, namespace: str | None = None) -> str | None:
        """A cursor after which only later changes follow."""
        return self.feed.cursor_from_now(namespace)

    @contextmanager
    def replica(
        self, path: str | os.PathLike[str], namespace: str | None = None
    ) -> Iterator[Replica]:
        """Hold a sync file open, to sync it again and again."""
        with open_sync_file(Path(path)) as db:
            replica = Replica(db, self.feed, namespace)
            begin_writing(db)
            yield replica

    def sync(
        self,
        path: str | os.PathLike[str],
        namespace: str | None = None,
        *,
        on_progress: OnProgress | None = None,
    ) -> SyncReport:
        """Create a SQLite copy, or bring one up to date."""
        with self.replica(path, namespace) as replica:
            return replica.sync(on_progress)
