import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.auth import sandboxes
from memory_api.auth.audit import by_the_operator
from tests.support.writer import Writer, ok


def together(count, act):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(act, range(count)))


@pytest.fixture
def sandbox(service):
    token = sandboxes.register("test").token
    return Writer(service, token, "", sandboxes.by_token(token).owner)


@pytest.mark.parametrize(
    "same", [{"idempotency_key": "k"}, {"semantic_key": "k"}, {"dedupe": True}]
)
def test_simultaneous_repeats_make_one_memory(agent, same):
    responses = together(16, lambda _: agent.try_remember("tea", **same))
    assert Counter(response.status_code for response in responses) == {201: 1, 200: 15}
    assert agent.recall("*") == ["tea"]


def test_simultaneous_writers_cannot_pass_a_quota(agent, sandbox, monkeypatch):
    monkeypatch.setattr(sandboxes, "MOST_MEMORIES", 5)
    sandbox.remember("first", idempotency_key="k")
    responses = together(24, lambda n: sandbox.try_remember(f"tea {n}"))
    assert Counter(response.status_code for response in responses) == {201: 4, 403: 20}
    refused = sandbox.try_remember("more", headers={"accept": "application/problem+json"})
    assert refused.json()["code"] == "quota_exceeded"
    assert ok(sandbox.try_remember("first", idempotency_key="k"))["outcome"] == "replayed"


def test_mixed_writers_to_one_owner_neither_deadlock_nor_lose_a_change(agent):
    ids = [agent.remember(f"tea {n}", semantic_key=str(n)) for n in range(6)]

    def act(seed):
        chance = random.Random(seed)
        memory_id, text = chance.choice(ids), " ".join(chance.sample("uvwxyz", 3))
        return chance.choice([
            lambda: agent.try_remember(text, dedupe=True, idempotency_key=text),
            lambda: agent.try_remember(text, semantic_key=str(chance.randrange(6))),
            lambda: agent.patch(memory_id, content=text, bucket=chance.choice(["default", "b"])),
            lambda: agent.forget(memory_id, mode=chance.choice(["soft_delete", "redact"])),
            lambda: agent.forget(chance.choice(ids[:2]), mode="hard_delete"),
            lambda: agent.restore(memory_id),
            lambda: agent.get("/v1/recall", query=text),
        ])().status_code  # fmt: skip

    assert set(together(300, act)) <= {200, 201, 404, 409}
    holders = [(m["bucket"], m["semantic_key"]) for m in agent.results("*", limit=500)]
    assert max(Counter(each for each in holders if each[1]).values(), default=1) == 1
    stored = {m["id"]: (m["bucket"], len(m["content"])) for m in agent.results("*", limit=500)}
    fed = agent.feed(limit=500)["memories"]
    assert {m["memory_id"]: (m["namespace_id"], m["size"]) for m in fed} == stored


def test_moved_memories_keep_their_ids_keys_and_words(agent, sandbox, service):
    agent.remember("own tea", semantic_key="drink", idempotency_key="both")
    moved = sandbox.remember("sandbox tea", semantic_key="drink", idempotency_key="one")
    sandbox.remember("other", idempotency_key="both")
    assert (
        service.value(
            "SELECT routines.move_content(%s, %s, %s, %s)",
            sandbox.owner,
            agent.owner,
            *by_the_operator().arguments(),
        )
        == 2
    )
    assert agent.recall("tea") == ["sandbox tea"]
    assert agent.recall("tea", status="deleted") == ["own tea"]
    assert sandbox.recall("*") == []
    assert moved in [memory["memory_id"] for memory in agent.feed()["memories"]]
    retried = agent.try_remember("sandbox tea", semantic_key="drink", idempotency_key="one")
    assert ok(retried)["id"] == ok(agent.try_remember("mate", semantic_key="drink"))["id"] == moved


def test_a_write_that_races_a_sandboxs_end_is_refused_and_leaves_nothing(agent, sandbox, service):
    agent.remember("kept")
    sandbox.remember("tea", idempotency_key="k")
    closer = service.writer()
    closer.execute("DELETE FROM memory_api.sandboxes")
    closer.execute("SELECT routines.erase_content(%s)", (sandbox.owner,))
    with ThreadPoolExecutor(1) as threads:
        late = threads.submit(sandbox.try_remember, "late")
        while not (late.done() or service.value("SELECT bool_or(NOT granted) FROM pg_locks")):
            time.sleep(0.01)
        closer.commit()
        assert late.result().status_code == 401
    assert service.value("SELECT array_agg(content) FROM memory_api.memories") == ["kept"]
    assert service.value("SELECT count(*) FROM memory_api.idempotency_keys") == 0
