"""What an owner has now, without a walk of the feed. A relayer has none of these routes."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote

from memory_api.feed.replies import BrowsePage
from memory_api_client.errors import ConfigurationError, UnexpectedReply
from memory_api_client.feed import Feed
from memory_api_client.models import Memory, Summary


def browse(feed: Feed, query: Mapping[str, object], limit: int | None) -> Iterator[Memory]:
    if limit is not None and limit < 0:
        raise ConfigurationError("limit cannot be negative. Leave it out to get every memory.")
    cursor = None
    while limit is None or limit > 0:
        paging = {"cursor": cursor, "limit": min(limit or feed.page_size, feed.page_size)}
        page = feed.connection.call(
            BrowsePage, "GET", feed.path("browse"), query={**query, **paging}
        )
        yield from page.memories
        if not page.has_more:
            return
        if page.next_cursor in (None, cursor):
            raise UnexpectedReply("The server says there is more, but its cursor stays put.")
        cursor = page.next_cursor
        if limit is not None:
            limit -= len(page.memories)


def one_memory(feed: Feed, memory_id: str) -> Memory:
    # A relayer's id is any text, but in a path these would name another route.
    if memory_id in ("", ".", ".."):
        raise ConfigurationError(f"{memory_id!r} is not a memory's id.")
    segment = quote(memory_id, safe="", errors="surrogatepass")
    return feed.connection.call(Memory, "GET", feed.path(f"memories/{segment}"))


def summary(feed: Feed, with_namespaces: bool) -> Summary:
    query = {"include": "namespaces" if with_namespaces else None}
    return feed.connection.call(Summary, "GET", feed.path("summary"), query=query)
