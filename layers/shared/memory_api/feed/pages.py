"""The rules of a walk: where it ends, which cursor comes next, and when to start over."""

from datetime import UTC
from typing import Any

from msgspec import UNSET

from memory_api.errors import InvalidCursor
from memory_api.feed import cursor as cursors
from memory_api.feed import reading
from memory_api.feed.cursor import START_OF_FEED, Cursor, Listing
from memory_api.feed.query import PageQuery
from memory_api.feed.reading import Page, Position
from memory_api_common.replies.feed import SNAPSHOT_VERSION

_FROM_THE_START = Position(Cursor(updated_at=START_OF_FEED).stamp, None, None)


def memories_page(owner: str, query: PageQuery) -> str:
    walk = _Walk("memories", owner, query)
    complete_through = None if walk.position.boundary else walk.synced_through
    page = reading.memories(
        owner, walk.position, walk.limit, query.namespace, complete_through, walk.era
    )
    if walk.is_the_relayers or walk.is_outdated(page) or walk.has_missed_deletions(page):
        return f'{{"memories":[],"deleted":[],"must_resync":true,{walk.restart(page)}}}'
    return (
        f'{{"memories":[{page.items or ""}],"deleted":[{page.deleted or ""}],'
        f'"must_resync":false,{walk.ending(page)}}}'
    )


def namespaces_page(owner: str, query: PageQuery) -> str:
    """Without `must_resync`, a relayer's cursor starts a fresh walk, and an outdated one fails."""
    walk = _Walk("namespaces", owner, query)
    page = reading.namespaces(owner, walk.position, walk.limit, walk.synced_through, walk.era)
    if walk.is_outdated(page) or walk.has_missed_a_purge(page):
        raise InvalidCursor(
            "cursor is out of date: start again without updated_after", reason="cursor_outdated"
        )
    return f'{{"namespaces":[{page.items or ""}],{walk.ending(page)}}}'


class _Walk:
    def __init__(self, listing: Listing, owner: str, query: PageQuery) -> None:
        self._listing = listing
        self._scope = cursors.scope_of(listing, owner, query.namespace)
        self._query = query
        given = None
        if query.updated_after is not None:
            given = cursors.decode(query.updated_after, listing, self._scope)
        self.is_the_relayers = given is not None and given.scope is UNSET
        self.cursor = None if self.is_the_relayers else given
        self.position = _FROM_THE_START
        if self.cursor:
            self.position = Position(self.cursor.stamp, self.cursor.name, self.cursor.snapshot_at)
        self.synced_through = (self.cursor and self.cursor.synced_through) or None
        self.era = None if self.cursor is None else _era_of(self.cursor)
        self.limit = 0 if query.start_now else query.limit

    def is_outdated(self, page: Page) -> bool:
        """After `memory-api resync`, or if the database has lost what the client has seen."""
        cursor = self.cursor
        if cursor is None:
            return False
        start = _FROM_THE_START.stamp
        seen = max(
            cursor.stamp,
            cursor.seen_through or cursor.snapshot_at or cursor.synced_through or start,
        )
        return cursor.generation != page.generation or seen > (page.end_of_cursors_era or start)

    def has_missed_deletions(self, page: Page) -> bool:
        synced_at = self.cursor and self.cursor.synced_at
        # Age alone would miss a deletion stamped before that walk began, but committed after.
        return bool(synced_at and synced_at < page.horizon) or self.has_missed_a_purge(page)

    def has_missed_a_purge(self, page: Page) -> bool:
        return (
            self.synced_through is not None
            and page.purged_through > self.synced_through
            and page.purged_through >= self.position.stamp > _FROM_THE_START.stamp
        )

    def restart(self, page: Page) -> str:
        return _ending(self._cursor_at(page, START_OF_FEED, None), has_more=False)

    def ending(self, page: Page) -> str:
        """The JSON members after a page's rows: its cursor, `has_more` and the like."""
        held = self.cursor
        name: str | None
        if self._query.start_now:
            updated_at, name = page.last_stamp.astimezone(UTC).isoformat(), None
        elif page.last_time is not None:
            updated_at, name = page.last_time, page.last_name
        elif held:
            updated_at, name = held.updated_at, held.name
        elif self.is_the_relayers or page.behind:
            updated_at, name = START_OF_FEED, None
        else:
            return _ending(None, has_more=False)

        seen: dict[str, Any] = {"era": page.era, "seen_through": page.last_stamp}
        if page.behind:
            # The walk has not begun, so it has no boundary yet, and the last one still counts.
            kept = ("synced_at", "synced_through", "era", "seen_through")
            last = {key: getattr(held, key) for key in kept} if held else {}
            last |= seen if self._query.start_now else {}
            return _ending(
                self._cursor_at(page, updated_at, name, waited_at=page.read_at, **last), True
            )

        began_at = (held and held.walk_began_at) or page.read_at
        boundary = min(self.position.boundary or page.last_stamp, page.last_stamp)
        if not page.has_more:
            progress = {"synced_at": began_at, "synced_through": boundary}
        else:
            progress = {
                "snapshot_at": boundary,
                "walk_began_at": began_at,
                "synced_at": (held and held.synced_at) or began_at,
                "synced_through": (held and held.synced_through) or boundary,
            }
        return _ending(self._cursor_at(page, updated_at, name, **seen, **progress), page.has_more)

    def _cursor_at(self, page: Page, updated_at: str, name: str | None, **progress: Any) -> Cursor:
        progress["id" if self._listing == "memories" else "namespace"] = name
        return Cursor(
            updated_at=updated_at, scope=self._scope, generation=page.generation, **progress
        )


def _era_of(cursor: Cursor) -> int | None:
    if cursor.era is not UNSET:
        return cursor.era
    began_at = cursor.walk_began_at or cursor.synced_at
    return reading.era_at(began_at) if began_at else None


def _ending(cursor: Cursor | None, has_more: bool) -> str:
    next_cursor = "null" if cursor is None else f'"{cursors.encode(cursor)}"'
    return (
        f'"next_cursor":{next_cursor},"has_more":{"true" if has_more else "false"},'
        f'"snapshot_version":{SNAPSHOT_VERSION}'
    )
