"""What an owner has now, without a walk of the feed. A relayer has none of these routes."""

from collections.abc import AsyncIterator, Mapping
from datetime import datetime
from typing import Literal, TypedDict
from urllib.parse import quote

from memory_api_client.errors import ConfigurationError, UnexpectedReply
from memory_api_client.feed import Feed
from memory_api_client.models import Memory, Summary
from memory_api_common.replies.feed import BrowsePage


class BrowseFilters(TypedDict, total=False):
    namespace: str | None
    agent_id: str
    status: Literal["active", "expired"] | None
    expires_before: datetime | str | None


async def browse(
    feed: Feed, query: Mapping[str, object], limit: int | None
) -> AsyncIterator[Memory]:
    if limit is not None and limit < 0:
        raise ConfigurationError("limit cannot be negative. Leave it out to get every memory.")
    if query.get("agent_id", "") is None:
        raise ConfigurationError("agent_id is None. Give one, or leave the argument out.")
    cursor = None
    while limit is None or limit > 0:
        paging = {"cursor": cursor, "limit": min(limit or feed.page_size, feed.page_size)}
        page = await feed.connection.call(
            BrowsePage, "GET", await feed.path("browse"), query={**query, **paging}
        )
        for each in page.memories:
            yield each
        if not page.has_more:
            return
        if page.next_cursor in (None, cursor):
            raise UnexpectedReply("The server says there is more, but its cursor stays put.")
        cursor = page.next_cursor
        if limit is not None:
            limit -= len(page.memories)


async def one_memory(feed: Feed, memory_id: str) -> Memory:
    # A relayer's id is any text, but in a path these would name another route.
    if memory_id in ("", ".", ".."):
        raise ConfigurationError(f"{memory_id!r} is not a memory's id.")
    segment = quote(memory_id, safe="", errors="surrogatepass")
    return await feed.connection.call(Memory, "GET", await feed.path(f"memories/{segment}"))


async def summary(feed: Feed, with_namespaces: bool) -> Summary:
    query = {"include": "namespaces" if with_namespaces else None}
    return await feed.connection.call(Summary, "GET", await feed.path("summary"), query=query)
