"""A copy of an owner's memories in SQLite. Each page commits together with its cursor."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import starmap
from typing import Literal

from msgspec.structs import astuple

from memory_api_client.errors import InvalidCursor, SyncFileError
from memory_api_client.feed import Feed
from memory_api_client.models import Deletion, Memory, Namespace

Listing = Literal["memories", "namespaces"]

_COLUMNS: dict[Listing, tuple[str, ...]] = {
    "memories": Memory.__struct_fields__,
    "namespaces": Namespace.__struct_fields__,
}


@dataclass
class SyncReport:
    """What one sync has done so far."""

    received: int = 0
    # Of memories that the copy held.
    deleted: int = 0
    # This sync began with nothing, so all of the owner's memories are coming.
    from_start: bool = False
    # A new copy replaces the old one.
    resynced: bool = False
    has_more: bool = False


OnProgress = Callable[[SyncReport], None]


class AsyncReplica:
    def __init__(
        self, db: sqlite3.Connection, feed: Feed, owner: str, namespace: str | None
    ) -> None:
        self._db = db
        self._owner = owner
        self._feed = feed
        self._namespace = namespace
        for held_owner, held_namespace in db.execute("SELECT owner, namespace FROM sync_source"):
            if held_owner != owner:
                raise SyncFileError(
                    f"The file is a copy for the owner {held_owner}, not {owner}, and was left "
                    "alone. Name another file."
                )
            if held_namespace != namespace:
                raise SyncFileError(
                    f"The file is a copy of {_extent(held_namespace)}, not {_extent(namespace)}, "
                    "and was left alone. Ask for the same again, or name another file."
                )

    async def sync(self, on_progress: OnProgress | None = None) -> SyncReport:
        """Poll until caught up. If this is interrupted, the next call goes on from there."""
        report = SyncReport()
        read_at = await self._pull_memories(report, on_progress)
        await self._pull_namespaces()
        self._finish(read_at)
        return report

    async def sync_memories(self, on_progress: OnProgress | None = None) -> None:
        """For a scratch copy, whose namespaces no one will read."""
        self._finish(await self._pull_memories(SyncReport(), on_progress))

    def memories(self) -> Iterator[Memory]:
        columns = ", ".join(_COLUMNS["memories"])
        return starmap(Memory, self._db.execute(f"SELECT {columns} FROM memories ORDER BY rowid"))

    def count(self, listing: Listing = "memories") -> int:
        [(count,)] = self._db.execute(f"SELECT count(*) FROM {listing}")
        return int(count)

    async def _pull_memories(self, report: SyncReport, on_progress: OnProgress | None) -> float:
        # Another deployment could accept this one's cursor, and would then skip rows.
        moved = "SELECT 1 FROM sync_source WHERE url <> ?"
        if self._db.execute(moved, (self._feed.connection.url,)).fetchall():
            self._start_again("memories", "namespaces")
        try:
            return await self._follow_memories(report, on_progress)
        except InvalidCursor:
            self._start_again("memories", "namespaces")
            return await self._follow_memories(report, on_progress)

    async def _follow_memories(self, report: SyncReport, on_progress: OnProgress | None) -> float:
        cursor, table = self._place("memories")
        report.from_start = cursor is None
        async for page in self._feed.memory_pages(cursor, self._namespace):
            if page.must_resync:
                self._start_again("memories", "namespaces")
                _, table = self._place("memories")
                report.received, report.deleted, report.from_start = 0, 0, True
                continue
            with self._db:
                self._notice_moves([*page.items, *page.deleted])
                report.deleted += self._db.executemany(
                    f"DELETE FROM {table} WHERE memory_id = ?",
                    [(deletion.memory_id,) for deletion in page.deleted],
                ).rowcount
                self._store("memories", table, page.items, page.cursor)
            report.received += len(page.items)
            report.resynced, report.has_more = table != "memories", page.has_more
            if on_progress:
                on_progress(report)
        return page.read_at

    def _notice_moves(self, changes: Sequence[Memory | Deletion]) -> None:
        """A relayer does not send the new totals of a namespace that a memory has moved out of.

        So a move drops the namespaces' cursor, and they are all read again.
        """
        if self._place("namespaces")[0] is not None:
            self._db.executemany(
                "UPDATE sync_cursors SET cursor = NULL WHERE listing = 'namespaces'"
                " AND EXISTS (SELECT * FROM memories WHERE memory_id = ? AND namespace_id <> ?)",
                [(each.memory_id, each.namespace_id) for each in changes],
            )

    async def _pull_namespaces(self) -> None:
        # A list that fits one page costs no more to read whole than to poll, so no cursor is kept.
        cursor, table = self._place("namespaces")
        if cursor is None:
            self._start_again("namespaces")
            _, table = self._place("namespaces")
        async for page in self._feed.namespace_pages(cursor):
            if page.must_resync:
                self._start_again("namespaces")
                cursor, table = self._place("namespaces")
                continue
            if cursor is not None or page.has_more:
                cursor = page.cursor
            wanted = [each for each in page.items if self._namespace in (None, each.id)]
            with self._db:
                self._store("namespaces", table, wanted, cursor)

    def _place(self, listing: Listing) -> tuple[str | None, str]:
        """Where a listing has got to, and the table that its pages go to."""
        [(cursor, replacing)] = self._db.execute(
            "SELECT cursor, replacing FROM sync_cursors WHERE listing = ?", (listing,)
        )
        return cursor, f"sync_new_{listing}" if replacing else listing

    def _store(
        self, listing: Listing, table: str, rows: Sequence[Memory | Namespace], cursor: str | None
    ) -> None:
        self._db.executemany(_upsert(listing, table), map(astuple, rows))
        self._db.execute("UPDATE sync_cursors SET cursor = ? WHERE listing = ?", (cursor, listing))
        self._db.execute(
            "INSERT INTO sync_source (owner, namespace, url)"
            " SELECT ?, ?, ? WHERE NOT EXISTS (SELECT * FROM sync_source)",
            (self._owner, self._namespace, self._feed.connection.url),
        )

    def _start_again(self, *listings: Listing) -> None:
        with self._db:
            self._db.execute("UPDATE sync_source SET url = ?", (self._feed.connection.url,))
            for listing in listings:
                self._db.execute(f"DELETE FROM sync_new_{listing}")
                self._db.execute(
                    "UPDATE sync_cursors SET cursor = NULL, replacing = 1 WHERE listing = ?",
                    (listing,),
                )

    def _finish(self, read_at: float) -> None:
        now = f"{datetime.fromtimestamp(read_at, UTC):%Y-%m-%dT%H:%M:%S}"
        replaced = self._db.execute("SELECT listing FROM sync_cursors WHERE replacing").fetchall()
        with self._db:
            # Rows are moved, not tables renamed, so that a user's own indexes and views survive.
            for (listing,) in replaced:
                columns = ", ".join(_COLUMNS[listing])
                self._db.execute(f"DELETE FROM {listing}")
                self._db.execute(
                    f"INSERT INTO {listing} ({columns}) SELECT {columns} FROM sync_new_{listing}"
                )
                self._db.execute(f"DELETE FROM sync_new_{listing}")
            self._db.execute("UPDATE sync_cursors SET replacing = 0")
            # A server decides `status` as it is read, and a relayer never re-sends a row for it.
            self._db.execute(
                "UPDATE memories SET status = 'expired' WHERE status = 'active' AND expires_at < ?",
                (now,),
            )
            self._db.execute("UPDATE sync_source SET caught_up_at = ?", (f"{now}Z",))


@cache
def _upsert(listing: Listing, table: str) -> str:
    key, *others = columns = _COLUMNS[listing]
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        f" ON CONFLICT ({key}) DO UPDATE SET"
        f" {', '.join(f'{column} = excluded.{column}' for column in others)}"
    )


def _extent(namespace: str | None) -> str:
    return "all namespaces" if namespace is None else f"the namespace {namespace!r}"
