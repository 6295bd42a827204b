"""The published Walrus Memory SDK, unmodified, against the local gateway over HTTP."""

import asyncio

from memwal import MemWal


def test_the_sdk_pages_through_namespaces_and_then_polls(url, user):
    for number in range(5):
        user.store_many(number + 1, f"namespace {number}")

    async def use_the_sdk():
        sdk = MemWal.create(key=bytes(user.key).hex(), account_id=user.account_id, server_url=url)
        try:
            assert (await sdk.health()).status == "ok"
            pages = [await sdk.list_namespaces(limit=2)]
            while pages[-1].has_more:
                pages.append(await sdk.list_namespaces(cursor=pages[-1].next_cursor, limit=2))
            quiet = await sdk.list_namespaces(cursor=pages[-1].next_cursor)
            user.store(namespace="namespace 0")
            return pages, quiet, await sdk.list_namespaces(cursor=quiet.next_cursor)
        finally:
            await sdk.close()

    pages, quiet, changed = asyncio.run(use_the_sdk())
    assert [[n.memory_count for n in page.namespaces] for page in pages] == [[1, 2], [3, 4], [5]]
    assert quiet.namespaces == []
    assert [(n.name, n.memory_count) for n in changed.namespaces] == [("namespace 0", 2)]
