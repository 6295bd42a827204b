"""Earlier versions, superseding, and edits that race."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.auth import scopes
from tests.promises.sabotage import break_sql
from tests.support.writer import Writer, ok, problems


def code(response):
    return response.status_code, response.headers.get("x-error-code")


def test_an_edit_keeps_the_earlier_version_and_who_made_it(agent):
    other = agent.with_only(scopes.READ, scopes.WRITE)
    memory_id = agent.remember("Lisbon", metadata={"a": 1}, agent_id="first")
    ok(other.patch(memory_id, content="Berlin", agent_id="second"))
    ok(agent.patch(memory_id, metadata={"b": 2}))

    assert [
        (
            v["version"],
            v["status"],
            v["content"],
            v["metadata"],
            v["agent_id"],
            v["written_by"]["key_id"],
        )
        for v in agent.history(memory_id)
    ] == [
        (3, "active", "Berlin", {"a": 1, "b": 2}, "second", other.key_id),
        (2, "edited", "Berlin", {"a": 1}, "second", other.key_id),
        (1, "edited", "Lisbon", {"a": 1}, "first", agent.key_id),
    ]
    assert agent.recall("Lisbon") == []


def test_fifty_earlier_versions_are_kept_and_come_in_pages(agent):
    for n in range(56):
        memory_id = ok(agent.try_remember(f"count {n}", semantic_key="count"), 200 if n else 201)[
            "id"
        ]
    said, cursor = [], "0"
    while cursor:
        page = ok(agent.get(f"/v1/memories/{memory_id}/history", limit=20, cursor=cursor))
        said, cursor = said + [v["content"] for v in page["versions"]], page["next_cursor"]
    assert said == [f"count {n}" for n in range(55, 4, -1)]


def test_a_history_of_large_texts_fits_in_replies(agent):
    memory_id = agent.remember("a" * 500_000)
    for letter in "bcdefg":
        ok(agent.patch(memory_id, content=letter * 500_000))
    page = ok(agent.get(f"/v1/memories/{memory_id}/history"))
    assert (len(page["versions"]), page["next_cursor"]) == (4, "4")


def test_a_superseded_memory_leaves_recall_and_the_feed_and_stays_readable(agent):
    old = agent.remember("Marta lives in Lisbon", user_id="marta")
    cursor = agent.feed()["next_cursor"]
    new = agent.remember("Marta lives in Berlin", supersedes=old.upper())

    assert agent.recall("Where does Marta live?", user_id="marta") == ["Marta lives in Berlin"]
    assert (agent.memory(old)["status"], agent.memory(old)["superseded_by"]) == ("superseded", new)
    assert [(v["id"], v["status"]) for v in agent.history(new)] == [
        (new, "active"),
        (old, "superseded"),
    ]
    assert [m["id"] for m in agent.listed(status="superseded")] == [old]
    assert agent.listed(status="deleted") == []
    assert [gone["memory_id"] for gone in agent.feed(updated_after=cursor)["deleted"]] == [old]

    assert code(agent.patch(old, content="x")) == (409, "superseded")
    assert ok(agent.restore(old))["superseded_by"] is None
    assert len(agent.recall("Marta")) == 2


def test_what_cannot_be_superseded_leaves_nothing_stored(agent, service):
    taken, deleted, anas = (agent.remember("old", user_id="ana") for _ in range(3))
    agent.remember("newer", supersedes=taken)
    ok(agent.forget(deleted))
    strangers = Writer.new(service).remember("theirs")

    assert code(agent.try_remember("zebra", supersedes=taken)) == (409, "superseded")
    assert code(agent.try_remember("zebra", supersedes=anas, user_id="bo")) == (
        409,
        "another_users_memory",
    )
    for missing in (deleted, strangers, str(uuid.uuid4())):
        assert agent.try_remember("zebra", supersedes=missing).status_code == 404
    assert agent.recall("zebra") == []
    assert agent.memory(anas)["status"] == "active"


def test_a_retry_of_a_superseding_write_is_a_replay(agent):
    fields = {"supersedes": agent.remember("old"), "idempotency_key": "k"}
    made = agent.remember("new", **fields)
    assert ok(agent.try_remember("new", **fields))["id"] == made


@pytest.mark.parametrize(
    ("fields", "headers", "status"),
    [
        ({"expected_version": 1}, {}, 409),
        ({}, {"If-Match": '"1"'}, 412),
        ({}, {"If-Match": 'W/"1"'}, 412),
        ({}, {"If-Match": "1"}, 412),
        ({}, {"If-Match": '"soon"'}, 422),
        ({}, {"If-Match": '""'}, 422),
        ({"expected_version": 2}, {"If-Match": '"1"'}, 422),
    ],
)
def test_a_stale_version_loses_nothing(agent, fields, headers, status):
    path = f"/v1/memories/{agent.remember('one')}"
    tag = agent.get(path).headers["etag"]
    assert (
        agent.request("PATCH", path, {"content": "two"}, {"If-Match": tag}).headers["etag"] == '"2"'
    )

    for method, target, body in [
        ("PATCH", path, {"content": "three"}),
        ("POST", f"{path}/forget", {"mode": "hard_delete"}),
    ]:
        assert agent.request(method, target, body | fields, headers).status_code == status
    assert agent.recall("one two three") == ["two"]


def test_of_edits_that_expect_one_version_exactly_one_wins(agent):
    memory_id = agent.remember("start")
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(
            lambda n: agent.patch(memory_id, content=f"by {n}", expected_version=1), range(4)
        )
        assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    assert len(agent.history(memory_id)) == 2


def test_an_edit_with_nothing_to_change_is_refused(agent):
    assert problems(agent.patch(agent.remember("tea"), agent_id="bot")) == [("body",)]


def test_stats_count_exactly_and_show_the_quota(agent, service):
    service.configure(OWNER_STORAGE_QUOTA_MB=5)
    empty = ok(agent.get("/v1/memories/stats"))
    assert (empty["total_count"], empty["latest_at"], empty["groups"]) == (0, None, [])
    old = agent.remember("a", user_id="ana", created_at="2020-01-01T00:00:00Z")
    agent.remember("b", supersedes=old, bucket="work", created_at="2021-01-01T00:00:00Z")
    ok(agent.forget(agent.remember("c", memory_type="episodic")))
    agent.remember("d", expires_at="2020-01-01T00:00:00Z")
    Writer.new(service).remember("another owner's")

    stats = ok(agent.get("/v1/memories/stats", group_by=" User_ID, bucket", top_n=1))
    assert stats["status_counts"] == dict.fromkeys(
        ("active", "deleted", "expired", "superseded"), 1
    )
    assert stats["type_counts"] == {"episodic": 1, "semantic": 3}
    assert stats["bucket_counts"] == {"default": 3, "work": 1}
    assert stats["groups"] == [{"group_by": {"user_id": None, "bucket": "default"}, "count": 2}]
    assert stats["storage"]["quota_bytes"] == 5 * 2**20
    assert 6400 < stats["storage"]["used_bytes"] < 7400
    anas = ok(agent.get("/v1/memories/stats", user_id="ana"))
    assert [anas[name] for name in ("total_count", "filtered_count", "oldest_at", "latest_at")] == [
        4, 2, "2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"
    ]  # fmt: skip
    assert problems(agent.get("/v1/memories/stats", group_by="content")) == [("query", "group_by")]


def chain_of(agent, texts):
    ids = [str(uuid.uuid4()) for _ in texts]
    known = {"format": "memory-api/1", "kind": "memory", "version": 1, "bucket": "b"}
    rows = [
        known | {"id": own, "content": text, "superseded_by": newer}
        | {"status": "superseded" if newer else "active"}
        for own, text, newer in zip(ids, texts, [*ids[1:], None], strict=True)
    ]  # fmt: skip
    size = max(1, 1_000_000 // (len(texts[0]) + 300))
    for start in range(0, len(rows), size):
        assert "errors" not in agent.import_rows(rows[start : start + size], limit=5000)
    return ids[-1]


def forget_to_the_end(agent, memory_id, mode):
    for tries in range(1, 30):
        reply = agent.forget(memory_id, mode=mode, expected_version=1, idempotency_key="k")
        if code(reply) != (503, "unfinished"):
            ok(reply)
            left = agent.listed(status="all")
            assert {each["content"] for each in left} == (
                {"[redacted]"} if mode == "redact" else set()
            )
            return tries
    raise AssertionError("it never ended")


@pytest.mark.parametrize("mode", ["redact", "hard_delete"])
def test_forgetting_a_chain_goes_on_from_where_a_request_stopped(agent, service, monkeypatch, mode):
    newest = chain_of(agent, [f"fact {n}" for n in range(5)])
    break_sql(service, "batch_is_over", "0.7 s", "0 s")
    break_sql(service, "forgetting_steps", "/ 150000", "")
    monkeypatch.setattr("memory_api.memories.forgetting.FORGETTING_SECONDS", 0)
    assert forget_to_the_end(agent, newest, mode) == 5


@pytest.mark.slow
@pytest.mark.parametrize(("length", "words"), [(150, 20_000), (40_000, 3)])
def test_the_newest_of_a_long_chain_can_be_erased(agent, length, words):
    chance = random.Random(0)
    vocabulary = [f"w{n}" for n in range(100_000, 103_000)]
    newest = chain_of(agent, [" ".join(chance.choices(vocabulary, k=words)) for _ in range(length)])
    forget_to_the_end(agent, newest, "hard_delete")


def test_setting_the_status_to_active_makes_any_memory_active(agent):
    old = agent.remember("Lisbon")
    agent.remember("Berlin", supersedes=old)
    ok(agent.forget(old))
    assert [ok(agent.patch(old, status="active"))["status"] for _ in range(2)] == ["active"] * 2
