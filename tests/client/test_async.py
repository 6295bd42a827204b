"""`AsyncClient`, and what keeps it the same as `Client`."""

import asyncio
import runpy

import httpx
import pytest

from memory_api_cli.server.application import ROOT
from memory_api_client import ApiKey, AsyncClient, Client, ServiceCredential, errors
from tests.support.service import SERVICE_CREDENTIAL


def test_both_clients_have_the_same_methods():
    def public(thing):
        return {name for name in dir(thing) if name[0] != "_"}

    both = [kind("http://127.0.0.1:1", ApiKey("k")) for kind in (Client, AsyncClient)]
    assert public(both[0]) == public(both[1])
    for part in ("content", "knowledge", "transfer", "account"):
        assert public(getattr(both[0], part)) == public(getattr(both[1], part))


def test_the_keywords_types_are_those_of_todays_requests():
    script = runpy.run_path(str(ROOT / "scripts/dump_keywords.py"))
    assert script["FILE"].read_text() == script["stub"](), "run `make schema`"


def test_it_writes_lists_syncs_and_follows(agent, pushing):
    async def use():
        async with AsyncClient(pushing, ApiKey(agent.key), page_size=2) as client:
            made = await asyncio.gather(*(client.content.remember(text) for text in "abc"))
            assert sorted([each.content async for each in client.content.list()]) == list("abc")
            assert (await client.owner, (await client.sync("copy.db")).received) == (agent.owner, 3)
            hook = await client.account.create_webhook("http://127.0.0.1:1/")
            assert [each.id for each in await client.account.webhooks()] == [hook.id]
            await client.account.delete_webhook(hook.id)

            changes = aiter(client.follow(await client.cursor_from_now(), interval=600))
            waiting = asyncio.ensure_future(anext(changes))
            await asyncio.sleep(0.5)
            await client.content.forget(made[0].id)
            assert (await waiting).memory_id == made[0].id
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(changes), 0.1)

    asyncio.run(use())


def test_requests_wait_together_and_share_one_token(service, user, wire):
    async def use():
        together = asyncio.Barrier(5)

        async def answer(request):
            await (together.wait() if request.method == "GET" else asyncio.sleep(0.05))
            return wire.handle_request(request)

        credential = ServiceCredential(SERVICE_CREDENTIAL, user.owner)
        client = AsyncClient(
            "http://127.0.0.1:1", credential, transport=httpx.MockTransport(answer)
        )
        await asyncio.gather(*(client.summary() for _ in range(5)))
        with pytest.raises(errors.ConfigurationError):
            await client.content.remember("only a key may")

    asyncio.run(use())
    assert wire.count("owner-tokens") == 1


def test_the_blocking_client_works_inside_an_event_loop(user, connect):
    async def use():
        return [memory.memory_id for memory in connect().memories()]

    assert [user.store()] == asyncio.run(use())
