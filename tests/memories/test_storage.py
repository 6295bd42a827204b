"""What a text can cost, the owner's quota, and what belongs to an owner."""

import random

import pytest

from memory_api.auth import sandboxes
from tests.support.writer import Writer, ok

_SIZE = """
    SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relnamespace = 'memory_api'::regnamespace AND relkind = 'r'
"""


def chinese(count):
    return "".join(map(chr, random.Random(count).choices(range(0x4E00, 0x9FA5), k=count)))


def new_base(agent, **options):
    return ok(agent.post("/v1/knowledge-bases", {"name": "n"} | options), 201)["knowledge_base_id"]


def megabytes_added_by(service, write):
    before = service.value(_SIZE)
    ok(write(), 201)
    return (service.value(_SIZE) - before) / 2**20


def test_the_costliest_memory_takes_a_few_megabytes_and_its_end_is_found(agent, service):
    text = chinese(174_000) + " 龍"
    assert megabytes_added_by(service, lambda: agent.try_remember(text)) < 4
    assert len(agent.recall(text[-8:-2])) == 1


@pytest.mark.slow
def test_the_costliest_knowledge_item_is_stored_and_its_end_is_found(agent, service):
    text, path = chinese(500_000), f"/v1/knowledge-bases/{new_base(agent)}/items"
    item = {"title": chinese(500), "content": text}
    assert megabytes_added_by(service, lambda: agent.post(path, item)) < 45
    assert ok(agent.post("/v1/knowledge/search", {"query": text[-20:]}))["items"]


def test_a_full_space_takes_no_more_until_something_is_erased(agent, service):
    service.configure(OWNER_STORAGE_QUOTA_MB=1)
    large, small = agent.remember("x" * 260_000), agent.remember("tea")
    items = f"/v1/knowledge-bases/{new_base(agent)}/items"
    ok(agent.post(items, {"title": "t", "content": "y" * 130_000, "status": "draft"}), 201)

    for refused in (
        agent.try_remember("z" * 100_000),
        agent.patch(small, content="z" * 100_000),
        agent.post(items, {"title": "t", "content": "z" * 100_000}),
    ):
        assert (refused.status_code, refused.headers["x-error-code"]) == (403, "quota_exceeded")
        assert "1 MB" in refused.json()["detail"]
    assert agent.recall("tea") == ["tea"]
    Writer.new(service).remember("z" * 100_000)

    ok(agent.forget(large, mode="hard_delete"))
    agent.remember("z" * 100_000)


@pytest.mark.usefixtures("model")
def test_the_storage_in_use_covers_a_text_and_its_vectors(agent, service):
    text = "The same few words are said again. " * 600
    agent.remember(text)
    service.index_waiting()

    vectors = service.value("SELECT sum(pg_column_size(v)) FROM memory_api.vectors v")
    used = ok(agent.get("/v1/memories/stats"))["storage"]["used_bytes"]
    assert len(text) + vectors < used < 1.3 * (len(text) + vectors)


def test_knowledge_bases_count_towards_the_quota(agent, service):
    service.configure(OWNER_STORAGE_QUOTA_MB=1)
    agent.remember("x" * 259_000), agent.remember("y" * 262_000)
    body = {"name": "n", "description": "d" * 2000}
    assert [agent.post("/v1/knowledge-bases", body).status_code for _ in range(3)][-1] == 403


def test_adding_knowledge_honours_an_idempotency_key(agent):
    base = new_base(agent, idempotency_key="base")
    assert new_base(agent, idempotency_key="base") == base

    def add(content):
        body, headers = {"title": "t", "content": content}, {"Idempotency-Key": "item"}
        return agent.request("POST", f"/v1/knowledge-bases/{base}/items", body, headers)

    assert ok(add("pump"), 201) == ok(add("pump"), 201)
    assert add("valve").status_code == 409
    assert len(ok(agent.post("/v1/knowledge/search", {"query": "pump valve"}))["items"]) == 1


@pytest.mark.parametrize("way", ["restore", "move"])
def test_a_second_live_memory_cannot_take_a_semantic_key(agent, way):
    first = agent.remember("Porto", semantic_key="home", bucket="other" if way == "move" else None)
    if way == "restore":
        ok(agent.forget(first))
    agent.remember("Kyoto", semantic_key="home")

    refused = agent.restore(first) if way == "restore" else agent.patch(first, bucket="default")

    assert (refused.status_code, refused.headers["x-error-code"]) == (409, "semantic_key_taken")


def test_a_table_that_is_added_later_is_moved_and_erased_with_its_owner(agent, service):
    origin = sandboxes.by_token(sandboxes.register("test").token).owner
    service.db.execute("CREATE TABLE memory_api.later (owner text)")
    service.db.execute("INSERT INTO memory_api.later VALUES (%s), ('another')", (origin,))
    owners = "SELECT array_agg(owner ORDER BY owner) FROM memory_api.later"

    service.value(
        "SELECT routines.move_content(%s, %s, gen_random_uuid(), '{}')", origin, agent.owner
    )
    assert service.value(owners) == [agent.owner, "another"]
    service.value("SELECT routines.erase_content(%s)", agent.owner)
    assert service.value(owners) == ["another"]


def test_erasing_an_owner_empties_every_table_that_its_writes_filled(agent, service):
    def filled():
        tables = service.db.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'memory_api'"
        )
        return {t for (t,) in tables if service.value(f"SELECT count(*) FROM memory_api.{t}")}

    before = filled()
    agent.remember("tea", idempotency_key="k")
    ok(
        agent.post(f"/v1/knowledge-bases/{new_base(agent)}/items", {"title": "t", "content": "c"}),
        201,
    )
    assert len(filled() - before) >= 7

    service.value("SELECT routines.erase_content(%s)", agent.owner)

    assert filled() - before == {"outbox"}


def used_bytes(agent):
    return ok(agent.get("/v1/memories/stats"))["storage"]["used_bytes"]


def test_importing_and_erasing_in_a_loop_stops_at_the_quota_until_tombstones_are_purged(
    agent, service
):
    service.configure(OWNER_STORAGE_QUOTA_MB=1)
    rows = [{"content": f"fact {n}", "user_id": "ana"} for n in range(300)]
    rounds = 0
    while agent.try_import(rows).status_code == 200:
        service.publish()
        ok(agent.forget_all(user_id="ana", mode="hard_delete"))
        rounds += 1
        assert rounds < 10
    service.publish()
    stored = "SELECT sum(pg_column_size(feed)) FROM memory_api.feed"
    assert 0 < service.value(stored) < used_bytes(agent) < 2**20
    service.pass_time(days=32)
    assert used_bytes(agent) == 0


def test_long_labels_count_towards_the_quota(agent):
    agent.remember("tea")
    short = used_bytes(agent)
    agent.remember("tea", chinese(500), source=chinese(250), semantic_key=chinese(499))
    assert used_bytes(agent) > 2 * short + 3000


def test_a_sandbox_cannot_grow_by_its_metadata_or_its_history(service):
    sandbox = Writer(service, sandboxes.register("agent").token, None, None)
    for field in ("metadata", "provenance"):
        assert sandbox.try_remember("tea", **{field: {"a": "x" * 5000}}).status_code == 413
    for n in range(20):
        big = {"metadata": {str(n): "x" * 3000}}
        assert sandbox.try_remember(f"{n:16000}", semantic_key="k", **big).status_code < 300
        sandbox.try_remember("a copy", dedupe=True, **big)
    assert service.value("SELECT bytes FROM memory_api.corpora") < 70_000
