"""mem0's own Python clients, over HTTP."""

import asyncio
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from tests.promises.doors import token_of


@pytest.fixture
def connect(mem0_library, url, monkeypatch):
    with ExitStack() as clients:

        def connect(key):
            client = mem0_library.MemoryClient(key.key, host=f"{url}/mem0/")
            clients.callback(client.client.close)
            return client

        yield connect


@pytest.fixture
def mem0(connect, agent):
    return connect(agent)


def texts(reply):
    return sorted(each["memory"] for each in reply["results"])


def everything(mem0, **options):
    anyone = {"OR": [{"user_id": "*"}, {"agent_id": "*"}, {"run_id": "*"}, {"app_id": "*"}]}
    return texts(mem0.get_all(filters=anyone, **options))


def refusal(call, *args, **options):
    with pytest.raises(Exception, match=r".") as refused:
        call(*args, **options)
    assert refused.value.debug_info["status_code"] < 500
    return refused.value.debug_info["status_code"], str(refused.value)


def test_a_memorys_life(mem0, agent):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "I drink tea"}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": ["Noted", {"type": "tool_use", "id": "1"}]},
    ]
    ids = {"user_id": "ana", "agent_id": "bot", "run_id": "r1", "app_id": "shop"}
    assert mem0.add(messages[1:2], **ids)["results"] == []
    added = mem0.add(messages, **ids, metadata={"a": 1}, timestamp=1_700_000_000, infer=True)
    assert [each["data"]["memory"] for each in added["results"]] == ["I drink tea", "Noted"]
    assert mem0.client.get(f"/v1/event/{added['event_id']}/").json().items() >= added.items()

    [hit] = mem0.search("tea", filters=ids, top_k=5, rerank=True)["results"]
    assert hit.items() >= (ids | {"metadata": {"a": 1}, "categories": []}).items()
    assert datetime.fromisoformat(hit["created_at"]) == datetime.fromtimestamp(1_700_000_000, UTC)
    changed = mem0.update(hit["id"], text="I drink mate", metadata={"b": 2})
    assert (changed, changed["metadata"]) == (mem0.get(hit["id"]), {"a": 1, "b": 2})
    assert [(e["event"], e["old_memory"], e["new_memory"]) for e in mem0.history(hit["id"])] == [
        ("ADD", None, "I drink tea"),
        ("UPDATE", "I drink tea", "I drink mate"),
    ]
    mem0.delete(hit["id"])
    assert (refusal(mem0.get, hit["id"])[0], everything(mem0)) == (404, ["Noted"])


def test_a_memory_lasts_through_its_expiration_date(mem0):
    today = f"{datetime.now(UTC):%F}"
    mem0.add("old", user_id="ana", expiration_date="2024-04-01")
    made = mem0.add("today", user_id="ana", expiration_date=today)["event_id"]
    assert (everything(mem0), everything(mem0, show_expired=True)) == (["today"], ["old", "today"])
    assert mem0.get(made)["expiration_date"] == today
    assert mem0.update(made, expiration_date=None)["expiration_date"] is None


def test_pages_batches_and_entities(mem0, agent, mem0_library):
    made = [each["id"] for each in mem0.add(list("abcde"), user_id="ana/é *")["results"]]
    for kind in ("user_id", "agent_id", "run_id", "app_id"):
        mem0.add(kind, **{kind: "x%"})
    pages = [mem0.get_all(filters={"user_id": "ana/é *"}, page=n, page_size=2) for n in (1, 2, 3)]
    assert [(texts(p), p["count"], bool(p["next"]), bool(p["previous"])) for p in pages] == [
        (["d", "e"], 5, True, False), (["b", "c"], 5, True, True), (["a"], 5, False, True),
    ]  # fmt: skip

    mem0.batch_update([{"memory_id": each, "text": "z"} for each in made[:2]])
    stopped = refusal(mem0.batch_delete, [{"memory_id": each} for each in (made[2], "?", made[3])])
    assert "Only the first 1 of the batch were done" in stopped[1]
    assert "deleted 0" in mem0.batch_delete([{"memory_id": made[2]}])["message"]
    mem0.delete_all(mem0_library.client.types.DeleteAllMemoryOptions(filters={"run_id": "x%"}))
    mem0.delete_all(app_id="x")
    assert everything(mem0) == ["agent_id", "app_id", "d", "e", "user_id", "z", "z"]

    assert [each["type"] for each in mem0.users()["results"]] == [
        "user",
        "user",
        "agent",
        "run",
        "app",
    ]
    mem0.delete_users(user_id="*")
    mem0.delete_users(user_id="ana/é *")
    assert everything(mem0) == ["agent_id", "app_id", "user_id"]
    assert agent.listed(status="all", user_id="ana/é *") == []
    mem0.reset()
    assert agent.listed(status="all") == []


def test_nothing_that_matters_is_passed_over(mem0):
    made = mem0.add("kept", user_id="ana")["event_id"]
    picture = {"role": "user", "content": {"type": "image_url", "image_url": {"url": "x"}}}
    of_ana = {"filters": {"user_id": "ana"}}
    for cause, refused in {
        "excludes": refusal(mem0.add, "pin 1234", user_id="ana", excludes="secrets"),
        "immutable": refusal(mem0.add, "x", user_id="ana", immutable=True),
        "at least one": refusal(mem0.add, "x", user_id=None),
        "one id": refusal(mem0.add, "x", user_id="ana", filters={"user_id": "bo"}),
        "Only text": refusal(mem0.add, [picture], user_id="ana"),
        "timestamp": refusal(mem0.update, made, text="x", timestamp=5),
        "categories": refusal(mem0.search, "x", **of_ana, categories=["food"]),
        "show_expired": refusal(mem0.search, "x", **of_ana, show_expired=True),
        "own metadata": refusal(mem0.add, [{"content": "x", "metadata": {"a": 1}}], user_id="a"),
        "only be alone": refusal(mem0.get_all, filters={"user_id": ["*"]}),
        "must name": refusal(mem0.search, "x"),
        "not empty": refusal(mem0.get_all, filters={"user_id": None}),
        "keywords": refusal(mem0.get_all, filters={"user_id": "ana", "keywords": "x"}),
        "icontains": refusal(mem0.get_all, filters={"user_id": {"icontains": "a"}}),
        "Name one": refusal(mem0.delete_all),
        "JSON object": refusal(mem0.delete_all, user_id="ana", metadata="[object Object]"),
        "not supported": refusal(mem0.feedback, made, feedback="POSITIVE"),
    }.items():
        assert cause in refused[1]
    assert everything(mem0) == ["kept"]


def test_scopes_user_tokens_and_owners_hold(service, agent, mem0, connect):
    theirs = mem0.add("tea of bo", user_id="bo", agent_id="bot")["event_id"]
    ana, stranger = connect(token_of(agent)), connect(type(agent).new(service))
    own = mem0.add("tea", user_id="ana", agent_id="bot")["event_id"]
    ana.add("more tea")
    assert ana.update(own, text="tea of ana")["agent_id"] == "bot"

    either = {"OR": [{"user_id": "bo"}, {"agent_id": "bot"}]}
    assert texts(ana.search("tea", filters=either)) == ["tea of ana"]
    assert texts(ana.get_all()) == ["more tea", "tea of ana"]
    assert [each["name"] for each in ana.users()["results"]] == ["ana", "bot"]
    assert refusal(ana.add, "x", user_id="bo")[0] == 403
    for other in (ana, stranger):
        assert {refusal(call, theirs)[0] for call in (other.get, other.history, other.delete)} == {
            404
        }
        assert other.client.get(f"/v1/event/{theirs}/").status_code == 404
        other.delete_all(user_id="*")
    assert everything(mem0) == ["tea of bo"]

    usual = connect(agent.with_only("memory:read", "memory:write"))
    assert refusal(usual.reset) == (403, "hard_delete scope required")
    guess = refusal(
        connect(agent.with_only("memory:write")).delete_all, user_id="bo", metadata={"a": 1}
    )
    assert guess[0] == 403
    assert refusal(connect(agent.with_only("memory:read")).add, "x", user_id="a")[0] == 403


def test_a_batch_counts_as_several_writes(service, mem0):
    made = mem0.add(["x"] * 60, user_id="ana")["results"]
    service.redis.flushall()
    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_WRITE=3)
    mem0.batch_delete([{"memory_id": each["id"]} for each in made])
    assert refusal(mem0.add, "x", user_id="ana")[0] == 429


def test_the_asynchronous_client(mem0_library, url, agent):
    async def use():
        async with mem0_library.AsyncMemoryClient(agent.key, host=f"{url}/mem0") as mem0:
            made = (await mem0.add("tea", user_id="ana"))["results"][0]["id"]
            await mem0.update(made, text="green tea")
            found = await mem0.search("tea", filters={"user_id": "ana"})
            await mem0.reset()
            return texts(found), (await mem0.get_all(filters={"user_id": "ana"}))["count"]

    assert asyncio.run(use()) == (["green tea"], 0)
