import uuid
from datetime import UTC, datetime, timedelta

import pytest
from psycopg import sql

from tests.support.writer import Writer, ok, problems


def test_a_memory_comes_back_as_written_under_both_prefixes(agent):
    fields = {
        "content": '  Ünïcode "quotes" \\ and\nlines 🧠 %s ',
        "path": "projects/alpha",
        "bucket": "work",
        "scope": "hermes/default",
        "memory_type": "procedural",
        "importance": 0.7,
        "confidence": 1.0,
        "metadata": {"tags": ["a", {"b": None}], "big": 2**60},
        "provenance": {"run": "r1"},
        "expires_at": "2999-01-01T00:00:00Z",
    }
    written = ok(agent.post("/api/v1/remember", fields | {"source": None}), 201)
    assert str(uuid.UUID(written["id"])) == written["memory_id"]
    for memory in (
        written,
        agent.memory(written["id"].upper()),
        ok(agent.get(f"/api/v1/memories/{written['id']}/explain"))["memory"],
    ):
        assert memory.items() >= (fields | {"status": "active", "version": 1}).items()


def test_attribution_is_recorded_and_opens_no_other_owners_memory(agent, service):
    headers = {"X-Memory-OS-Agent-ID": "hermes", "X-Memory-OS-Agent-Instance-ID": "laptop"}
    memory_id = agent.remember("tea", headers=headers, source="chat")
    recorded = {"agent_id": "hermes", "agent_instance_id": "laptop", "source": "chat"}
    assert agent.memory(memory_id).items() >= recorded.items()

    stranger, target = Writer.new(service), f"/v1/memories/{memory_id}"
    assert stranger.request("GET", target, headers=headers).status_code == 404
    assert stranger.patch(memory_id, content="mine").status_code == 404
    for mode in ("soft_delete", "redact", "hard_delete"):
        assert stranger.forget(memory_id, mode=mode).status_code == 404
    assert stranger.recall("tea") == stranger.recall("*") == []
    assert agent.memory(memory_id)["version"] == 1


def test_every_reply_has_an_audit_id_that_the_log_repeats(agent, service):
    for response in (agent.get("/v1/memories"), service.get("/v1/memories")):
        audit_id = str(uuid.UUID(response.headers["x-xmemo-audit-id"]))
        assert [line.get("audit_id") for line in service.logs].count(audit_id) == 1


def test_each_change_reaches_the_feed(agent):
    memory_id = agent.remember("chá", bucket="work", headers={"x-memory-os-agent-id": "hermes"})
    page = agent.feed()
    expected = {"memory_id": memory_id, "namespace_id": "work", "size": 4, "agent_id": "hermes"}
    expected |= {"blob_id": "", "package_id": None, "end_epoch": None, "status": "active"}
    assert page["memories"][0].items() >= expected.items()

    def changes(response):
        nonlocal page
        ok(response)
        page = agent.feed(updated_after=page["next_cursor"])
        return len(page["memories"]), len(page["deleted"])

    assert changes(agent.patch(memory_id, content="mate")) == (1, 0)
    assert changes(agent.patch(memory_id, content="mate")) == (0, 0)
    assert changes(agent.forget(memory_id)) == (0, 1)
    assert changes(agent.restore(memory_id)) == (1, 0)
    assert changes(agent.forget(memory_id, mode="redact")) == (1, 0)
    assert changes(agent.forget(memory_id, mode="hard_delete")) == (0, 1)


def test_an_idempotency_key_writes_once_wherever_it_is_sent(agent, service):
    first = agent.remember("tea", idempotency_key="k", metadata={"a": 1, "b": 2})
    for header in ("Idempotency-Key", "X-Idempotency-Key"):
        again = ok(agent.try_remember("tea", headers={header: "k"}, metadata={"b": 2, "a": 1}))
        assert (again["id"], again["outcome"]) == (first, "replayed")
    assert agent.try_remember("coffee", idempotency_key="k").status_code == 409
    differing = agent.try_remember("tea", headers={"Idempotency-Key": "j"}, idempotency_key="k")
    assert problems(differing) == [("header", "idempotency-key")]
    assert agent.recall("*") == ["tea"]
    assert Writer.new(service).remember("coffee", idempotency_key="k") != first


@pytest.mark.parametrize("mode", ["soft_delete", "redact", "hard_delete"])
def test_a_late_retry_does_not_bring_back_what_was_forgotten(agent, mode):
    memory_id = agent.remember("tea", idempotency_key="k")
    ok(agent.forget(memory_id, mode=mode))
    retry = agent.try_remember("tea", idempotency_key="k")
    assert retry.status_code == (200 if mode == "soft_delete" else 409)
    assert agent.try_remember("coffee", idempotency_key="k").status_code == 409
    assert agent.recall("tea coffee") == []


def test_idempotency_keys_are_kept_for_thirty_days(agent, service):
    agent.remember("tea", idempotency_key="k")
    service.pass_time(days=29)
    assert service.value("SELECT routines.purge_idempotency_keys()") == 0
    service.pass_time(days=2)
    assert service.value("SELECT routines.purge_idempotency_keys()") == 1


def test_a_semantic_key_names_one_memory_in_its_bucket_and_scope(agent):
    first = agent.remember("lives in Porto", semantic_key="home", importance=0.5)
    same = ok(agent.try_remember("lives in Porto", semantic_key="home"))
    assert (same["id"], same["version"], same["outcome"]) == (first, 1, "unchanged")
    moved = ok(agent.try_remember("lives in Kyoto", semantic_key="home"))
    assert (moved["id"], moved["version"], moved["importance"]) == (first, 2, 0.5)
    assert agent.recall("Porto") == []
    assert agent.remember("lives on Mars", semantic_key="home", scope="novel") != first


def test_dedupe_joins_only_memories_that_are_the_same(agent):
    first = agent.remember("tea")
    assert ok(agent.try_remember("tea", dedupe=True))["id"] == first
    for difference in ({"path": "other"}, {"bucket": "b"}, {"expires_at": "2999-01-01T00:00:00Z"}):
        agent.remember("tea", dedupe=True, **difference)
    ok(agent.forget(first))
    agent.remember("tea", dedupe=True)
    agent.remember("tea")


def test_an_update_changes_what_it_names_and_merges_metadata(agent):
    memory_id = agent.remember("likes tea", metadata={"a": 1, "b": 1}, importance=0.2)
    memory = ok(agent.patch(memory_id, content="likes coffee", metadata={"b": 2}, path=None))
    assert (memory["metadata"], memory["path"]) == ({"a": 1, "b": 2}, "notes")
    assert (memory["importance"], memory["version"]) == (0.2, 2)
    assert (agent.recall("tea"), agent.recall("coffee")) == ([], ["likes coffee"])
    assert ok(agent.patch(memory_id, metadata={}, merge_metadata=False))["metadata"] == {}

    ok(agent.patch(memory_id, metadata={"a": "x" * 60_000}))
    assert problems(agent.patch(memory_id, metadata={"b": "x" * 60_000})) == [("body", "metadata")]


def test_a_soft_delete_hides_a_memory_until_it_is_restored(agent):
    memory_id = agent.remember("tea", bucket="work")
    assert agent.restore(memory_id).status_code == 404
    assert agent.forget(memory_id, bucket="private").status_code == 404
    assert ok(agent.forget(memory_id, bucket="%", reason="stale"))["status"] == "deleted"
    assert agent.get(f"/v1/memories/{memory_id}/explain").status_code == 404
    assert agent.patch(memory_id, content="coffee").status_code == 404
    assert agent.recall("tea") == []
    assert agent.results("tea", status="deleted")[0]["status_reason"] == "stale"
    assert ok(agent.request("POST", f"/v1/memories/{memory_id}/restore"))["id"] == memory_id
    assert agent.recall("tea") == ["tea"]


def test_a_patch_of_status_needs_the_scope_that_deletes_or_restores(agent):
    memory_id = agent.remember("tea")
    assert agent.with_only("memory:update").patch(memory_id, status="deleted").status_code == 403
    deleter = agent.with_only("memory:delete")
    assert deleter.patch(memory_id, status="deleted", content="x").status_code == 403
    ok(deleter.patch(memory_id, status="deleted"))
    assert agent.with_only("memory:write").patch(memory_id, status="active").status_code == 403
    ok(agent.with_only("memory:restore").patch(memory_id, status="active"))
    assert agent.recall("tea") == ["tea"]


def test_no_reply_gives_content_to_a_key_that_cannot_read(agent):
    blind = agent.with_only("memory:write", "memory:restore")
    memory_id = blind.remember("first", idempotency_key="k")
    ok(agent.patch(memory_id, content="secret", path="secret", metadata={"secret": 1}))
    for response in (
        blind.try_remember("first", idempotency_key="k"),
        blind.patch(memory_id, importance=1),
        blind.forget(memory_id),
        blind.restore(memory_id),
    ):
        assert ok(response)["id"] == memory_id
        assert "secret" not in response.text


@pytest.mark.parametrize("way", ["dedupe", "semantic_key", "patch"])
def test_a_key_that_cannot_read_cannot_tell_a_right_guess_from_a_wrong_one(agent, way):
    blind = agent.with_only("memory:write")

    def reply_to(guess):
        bucket = f"for {guess}"
        memory_id = agent.remember("the code is 4711", semantic_key="code", bucket=bucket)
        if way == "patch":
            response = blind.patch(memory_id, content=guess)
        else:
            option = {"dedupe": True} if way == "dedupe" else {"semantic_key": "code"}
            response = blind.try_remember(guess, bucket=bucket, **option)
        reply = response.json()
        return (
            response.status_code,
            reply.get("outcome"),
            reply["version"],
            reply["id"] == memory_id,
        )

    assert reply_to("the code is 4711") == reply_to("the code is 1234")


@pytest.mark.parametrize("mode", ["redact", "hard_delete"])
@pytest.mark.parametrize("deleted_first", [False, True])
def test_redaction_and_hard_deletion_leave_no_copy_in_any_table(
    agent, service, mode, deleted_first
):
    def tables_with_a_copy():
        tables = service.db.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'memory_api'"
        )
        query = sql.SQL("SELECT count(*) FROM memory_api.{} t WHERE t::text ILIKE '%zanzib%'")
        return {name for (name,) in tables if service.value(query.format(sql.Identifier(name)))}

    quoting = {"metadata": {"q": "Zanzibar"}, "provenance": "Zanzibar", "semantic_key": "zanzibar"}
    memory_id = agent.remember("once in Zanzibar", idempotency_key="zanzibar", **quoting)
    ok(agent.patch(memory_id, content="the Zanzibari key"))
    if deleted_first:
        ok(agent.forget(memory_id, reason="mentions Zanzibar"))
    assert tables_with_a_copy() == {"memories", "memory_versions", "postings"}
    agent.remember("a second row, so that there are statistics")
    service.db.execute("ANALYZE memory_api.memories, memory_api.postings")

    ok(agent.forget(memory_id, mode=mode, reason="mentions Zanzibar"))
    assert tables_with_a_copy() == set()
    assert not service.value("SELECT count(*) FROM pg_stats s WHERE s::text ILIKE '%zanzib%'")
    assert service.value("SELECT count(request_hash) FROM memory_api.idempotency_keys") == 0
    assert "zanzib" not in (agent.restore(memory_id).text + str(service.logs)).lower()


def test_redaction_leaves_its_replacement(agent):
    memory_id = agent.remember("the code is 1234")
    assert problems(agent.forget(memory_id, replacement_content="a code was here")) == [("body",)]
    ok(agent.forget(memory_id, mode="redact", replacement_content="a code was here"))
    assert agent.recall("code") == ["a code was here"]
    assert agent.memory(memory_id)["redacted_at"]


def test_a_memory_past_its_expiry_is_not_recalled(agent, service):
    soon = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    memory_id = agent.remember("door code", expires_at=soon, semantic_key="door")
    assert agent.recall("door") == ["door code"]
    service.pass_time(hours=2)
    assert agent.recall("door") == agent.recall("*") == agent.context("door")["items"] == []
    assert ok(agent.get("/v1/memories"))["total"] == 0
    assert agent.memory(memory_id)["status"] == agent.feed()["memories"][0]["status"] == "expired"

    ok(agent.try_remember("door code", semantic_key="door"))
    assert agent.recall("door") == ["door code"]


def test_a_list_pages_newest_first_under_a_literal_prefix(agent):
    ids = [agent.remember(str(n), f"a_%/{n}") for n in range(5)]
    agent.remember("other", "ab/c")
    pages = [
        ok(agent.get("/v1/memories", path_prefix="a_%", limit=2, offset=offset))
        for offset in (0, 2, 4, 6)
    ]
    assert [memory["id"] for page in pages for memory in page["memories"]] == ids[::-1]
    assert [(page["total"], page["next_offset"]) for page in pages] == [
        (5, 2), (5, 4), (5, None), (5, None),
    ]  # fmt: skip


def test_the_largest_memories_are_searchable_and_replies_stay_within_lambdas_limit(agent):
    content = " ".join(f"w{n}" for n in range(15_000)).ljust(524_281, '"') + " needle"
    for _ in range(3):
        agent.remember(content)
    found = ok(agent.get("/v1/recall", query="needle"))
    assert [memory["content"] for memory in found["results"]] == [content] * 2
    assert found["truncated"]
    assert ok(agent.get("/v1/memories"))["next_offset"] == 2


def test_an_expiry_can_be_found_and_removed(agent):
    memory_id = agent.remember("tea", expires_at="2020-01-01T00:00:00Z")
    listed = {
        s: ok(agent.get("/v1/memories", status=s))["total"] for s in ("active", "expired", "all")
    }
    assert (listed, agent.recall("tea", status="all")) == (
        {"active": 0, "expired": 1, "all": 1},
        [],
    )
    assert ok(agent.patch(memory_id, expires_at=" Never "))["expires_at"] is None
    assert agent.recall("tea") == ["tea"]


def test_new_content_is_attributed_to_its_writer(agent):
    path = f"/v1/memories/{agent.remember('tea', agent_id='first')}"
    second = {"x-memory-os-agent-id": "second"}
    assert ok(agent.request("PATCH", path, {"importance": 1}, second))["agent_id"] == "first"
    assert ok(agent.request("PATCH", path, {"content": "coffee"}, second))["agent_id"] == "second"


def test_a_selector_that_a_route_cannot_apply_is_refused(agent):
    assert agent.get("/v1/recall", query="*", offset=5).status_code == 422
    assert agent.get("/v1/recall", query="*", offset=0).status_code == 200


def test_a_bucket_is_never_too_long_to_be_a_namespace_filter(agent):
    body = {"content": "tea", "path": "p", "bucket": "é" * 128}
    assert agent.post("/v1/remember", body).status_code == 422
