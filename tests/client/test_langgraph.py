"""The LangGraph store, against LangGraph's own in-memory one."""

import asyncio
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from memory_api_client import ApiKey, AsyncClient, errors, langgraph
from memory_api_client.langgraph import MemoryApiStore
from tests.promises.doors import token_of
from tests.support.marks import seeds

LABELS = ("a", "ab", " a ", "A%", "名\\")
KEYS = ("k", " k", "", "K" * 600)
VALUES = {
    "n": (0, 1.5, 7), "eq": ("tea", "", None, ["tea"]), "OR": ([1, 2], [2, 1], [1], 1),
    "deep": ({"x": 1}, {"x": 1, "y": "cake"}, {"x": [1]}, {}),
}  # fmt: skip


@pytest.fixture
def client(agent, connect):
    return connect(ApiKey(agent.key), page_size=3)


def seen(items):
    return sorted((item.namespace, item.key, sorted(item.value.items())) for item in items if item)


@pytest.mark.parametrize("seed", seeds(1, 2))
def test_random_operations_give_what_the_in_memory_store_gives(client, monkeypatch, seed):
    monkeypatch.setattr(langgraph, "MOST_GROUPS", 8)
    rng, ours, theirs = Random(seed), MemoryApiStore(client, erase=bool(seed)), InMemoryStore()

    def namespace(least=1, labels=LABELS[: 2 + 3 * seed]):
        return tuple(rng.choices(labels, k=rng.randint(least, 2)))

    def fields(names):
        return {name: rng.choice(VALUES[name]) for name in names}

    def test(name):
        orderings = ["$gt", "$gte", "$lt", "$lte"] * (name == "n")
        kind, operand = rng.choice([None, None, "$eq", "$ne", *orderings]), rng.choice(VALUES[name])
        return {kind: operand} if kind else operand

    for _ in range(150):
        place, step = (namespace(), rng.choice(KEYS)), rng.random()
        if step < 0.5:
            value = fields(["n", *rng.sample(list(VALUES), 2)]) if step < 0.4 else None
            ops = [GetOp(*place), PutOp(*place, value, rng.choice([None, False])), GetOp(*place)]
            assert seen(asyncio.run(ours.abatch(ops))) == seen(theirs.batch(ops))
        elif step < 0.85:
            wanted = {name: test(name) for name in rng.sample(list(VALUES), rng.randint(0, 2))}
            asked = {"filter": wanted, "query": rng.choice([None, "tea"])}
            prefix = namespace(0)[: rng.randint(0, 2)]
            expected = theirs.search(prefix, **asked, limit=999)
            cut = rng.randint(0, 4)
            first, rest = (
                ours.search(prefix, **asked, **p)
                for p in ({"limit": cut}, {"offset": cut, "limit": 999})
            )
            assert seen(first + rest) == seen(expected), asked
        else:
            asked = {side: namespace(0, (*LABELS[:2], "*")) for side in ("prefix", "suffix")}
            asked |= {"max_depth": rng.choice([None, 1]), "offset": rng.randint(0, 1)}
            # Theirs also lists namespaces that were only read, or were emptied.
            in_use = InMemoryStore()
            in_use.batch(PutOp(i.namespace, "k", {}) for i in theirs.search((), limit=999))
            assert ours.list_namespaces(**asked) == in_use.list_namespaces(**asked)


def test_a_search_is_by_meaning_over_the_chosen_fields(model, client):
    store = MemoryApiStore(client, fields=["text"])
    store.put(("u",), "hidden", {"text": "My favourite beverage is coffee"}, index=False)
    store.put(("u",), "tea", {"text": "Ana drinks green tea"})
    store.put(("u",), "car", {"text": "The car is red", "note": "favourite beverage"})
    first, *rest = store.search(("u",), query="favourite beverage")
    assert (first.key, first.score > 0, [each.score for each in rest]) == ("tea", True, [None] * 2)
    with pytest.raises(ValueError, match="operator"):
        store.search(("u",), filter={"text": {"$like": "a"}})


def test_an_item_expires_unless_it_is_read_or_put_again(service, client, monkeypatch):
    store, passed = MemoryApiStore(client, ttl={"default_ttl": 10}), timedelta()

    class Later(datetime):
        now = staticmethod(lambda zone: datetime.now(UTC) + passed)

    monkeypatch.setattr(langgraph, "datetime", Later)
    for key in ("read", "peeked at", "kept"):
        store.put(("u",), key, {})
    store.put(("u",), "kept", {}, ttl=None)
    before = store.get(("u",), "read")
    for _ in range(2):
        passed += timedelta(minutes=6)
        service.pass_time(minutes=6)
        assert store.get(("u",), "read") == before
        store.get(("u",), "peeked at", refresh_ttl=False)
    assert sorted(item.key for item in store.search(("u",))) == ["kept", "read"]


def test_no_user_and_no_other_memory_gets_into_the_keys_store(agent, client, connect):
    ours, anas = MemoryApiStore(client), MemoryApiStore(connect(ApiKey(token_of(agent).key)))
    ours.put(("u",), "k", {"of": "key"})
    anas.put(("u",), "k", {"of": "ana"})
    anas.put(("only hers",), "k", {})
    client.content.remember("of a person", bucket="langgraph", path="store.u.")
    assert (ours.get(("u",), "k").value, ours.list_namespaces()) == ({"of": "key"}, [("u",)])
    assert [item.value for item in ours.search((), query="ana")] == [{"of": "key"}]
    ours.delete(("u",), "k")
    assert (ours.get(("u",), "k"), anas.get(("u",), "k").value) == (None, {"of": "ana"})


def test_a_key_that_only_reads_gets_items_that_expire(agent, client, connect):
    MemoryApiStore(client).put(("u",), "k", {"n": 1}, ttl=10)
    [memory] = client.content.list()
    client.content.update(memory.id, metadata={"ttl": 1000})
    reader = MemoryApiStore(connect(ApiKey(agent.with_only("memory:read").key)))
    assert reader.get(("u",), "k").value == {"n": 1}


def test_an_async_client_is_refused_since_its_writes_would_never_be_sent(url, agent):
    with pytest.raises(errors.ConfigurationError, match="Give a Client"):
        MemoryApiStore(AsyncClient(url, ApiKey(agent.key)))
