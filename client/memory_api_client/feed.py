"""Follows the two paged routes until caught up, on this server or on a relayer."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Generic, TypeVar

from memory_api_client.connection import Connection
from memory_api_client.credentials import checked_address
from memory_api_client.errors import ConfigurationError, InvalidCursor, UnexpectedReply
from memory_api_client.models import Change, Deletion, Memory, Namespace, Resync
from memory_api_client.refusals import server_time
from memory_api_common.replies.feed import MemoriesPage, NamespacesPage

T = TypeVar("T")
Item = TypeVar("Item", Memory, Namespace)

PAGE_SIZE = 500
MOST_RESTARTS = 3


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Apply it and store its cursor in one transaction. No id is in both lists."""

    items: Sequence[Item] = field(default_factory=list)
    deleted: Sequence[Deletion] = ()
    cursor: str | None = None
    has_more: bool = False
    # This page is empty, and those after it are a whole new copy.
    must_resync: bool = False
    # Unix time, by the server's clock.
    read_at: float = 0


class Feed:
    """One owner's pages."""

    def __init__(self, connection: Connection, owner: str | None, page_size: int) -> None:
        self.connection = connection
        self.page_size = page_size
        self.named_owner = None if owner is None else checked_address(owner, "The owner")
        self._found_owner: str | None = None
        # Cursors that are known to be at the end of a walk. A poll from one saves a request.
        self._caught_up_at: deque[str | None] = deque(maxlen=16)

    async def owner(self) -> str:
        return self.named_owner or await self.credentials_owner()

    async def credentials_owner(self) -> str:
        if self._found_owner is None:
            found = await self.connection.credential.find_owner(self.connection)
            self._found_owner = checked_address(found, "The credential's owner")
        return self._found_owner

    async def path(self, route: str) -> str:
        return f"/v1/owners/{await self.owner()}/{route}"

    async def get(self, reply: type[T], route: str, query: Mapping[str, object] | None = None) -> T:
        return await self.connection.call(reply, "GET", await self.path(route), query=query)

    def memory_pages(
        self, cursor: str | None = None, namespace: str | None = None
    ) -> AsyncIterator[Page[Memory]]:
        if namespace == "":
            raise ConfigurationError("A namespace's name cannot be empty.")
        return self._until_caught_up(lambda after: self._memories(after, namespace), cursor)

    def namespace_pages(self, cursor: str | None = None) -> AsyncIterator[Page[Namespace]]:
        return self._until_caught_up(self._namespaces, cursor)

    async def cursor_from_now(self, namespace: str | None = None) -> str | None:
        page = await self._memories(None, namespace, start="now")
        if page.has_more:
            # A relayer ignores `start`, and its end can only be walked to.
            async for later in self.memory_pages(page.cursor, namespace):
                page = later
        return page.cursor

    async def _until_caught_up(
        self, fetch: Callable[[str | None], Awaitable[Page[Item]]], cursor: str | None
    ) -> AsyncIterator[Page[Item]]:
        """Walk after walk, until one fits in a single page.

        A row that changes during a walk drops out of it and into the next. Nothing can drop out
        of a walk of one page, so after that the caller holds what the server held at one instant.
        """
        restarts = 0
        # A stored cursor may be from mid-walk, and a walk's last page looks like a whole one.
        begins_walk = cursor is None or cursor in self._caught_up_at
        while True:
            page = await fetch(cursor)
            if page.must_resync:
                restarts += 1
                if cursor is None or restarts > MOST_RESTARTS:
                    raise UnexpectedReply("The server keeps asking to start again. Try later.")
                cursor, begins_walk = None, True
                yield page
                continue
            if page.has_more and page.cursor in (None, cursor):
                raise UnexpectedReply("The server says there is more, but its cursor stays put.")
            cursor = page.cursor or cursor
            yield replace(page, cursor=cursor)
            if begins_walk and not page.has_more:
                self._caught_up_at.append(cursor)
                return
            begins_walk = not page.has_more

    async def _memories(
        self, cursor: str | None, namespace: str | None, start: str | None = None
    ) -> Page[Memory]:
        query = {"updated_after": cursor, "limit": self.page_size}
        request = self.connection.build(
            "GET",
            await self.path("memories"),
            query=query | {"namespace": namespace, "start": start},
        )
        response = await self.connection.send(request)
        reply = self.connection.decode(MemoriesPage, response)
        if reply.must_resync:
            return Page(must_resync=True)
        memories, deleted = _without_overlap(reply.memories, reply.deleted)
        if namespace is not None:
            # A relayer ignores the filter, and leaves no tombstone where a memory moves from.
            deleted += [
                Deletion(memory.memory_id, memory.namespace_id, memory.updated_at)
                for memory in memories
                if memory.namespace_id != namespace
            ]
            memories = [memory for memory in memories if memory.namespace_id == namespace]
        return Page(
            memories, deleted, reply.next_cursor, reply.has_more, read_at=server_time(response)
        )

    async def _namespaces(self, cursor: str | None) -> Page[Namespace]:
        query = {"updated_after": cursor, "limit": self.page_size}
        try:
            reply = await self.get(NamespacesPage, "namespaces", query)
        except InvalidCursor:
            # This route has no `must_resync`, so this is how it says the same.
            return Page(must_resync=True)
        return Page(reply.namespaces, cursor=reply.next_cursor, has_more=reply.has_more)


class AsyncChanges:
    """The changes after a cursor, oldest page first. Iterate again to poll again."""

    def __init__(self, feed: Feed, cursor: str | None, namespace: str | None) -> None:
        self._feed = feed
        self._namespace = namespace
        # Safe to store at any moment: it passes a page only once all of the page has been taken.
        self.cursor = cursor

    async def __aiter__(self) -> AsyncIterator[Change]:
        async for page in self._feed.memory_pages(self.cursor, self._namespace):
            if page.must_resync:
                yield Resync()
            for memory in page.items:
                yield memory
            for deletion in page.deleted:
                yield deletion
            self.cursor = page.cursor


def _without_overlap(
    memories: list[Memory], deleted: list[Deletion]
) -> tuple[list[Memory], list[Deletion]]:
    """A relayer reads the two lists apart, so an id can be in both. The later event stands."""
    deleted_at = {deletion.memory_id: deletion.deleted_at for deletion in deleted}
    standing = [
        memory
        for memory in memories
        if memory.memory_id not in deleted_at
        or _moment(memory.updated_at) > _moment(deleted_at[memory.memory_id])
    ]
    live = {memory.memory_id for memory in standing}
    return standing, [deletion for deletion in deleted if deletion.memory_id not in live]


def _moment(text: str) -> datetime:
    # Fractions vary in length, so the texts do not sort as the times do.
    return datetime.fromisoformat(text)
