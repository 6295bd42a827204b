"""Forgetting by filter."""

import json

import pytest

from memory_api.auth import scopes
from tests.promises.sabotage import break_sql
from tests.support.writer import Writer, ok


def in_every_state(agent, user):
    old = agent.remember(f"{user} old", user_id=user)
    agent.remember(f"{user} new", supersedes=old)
    agent.remember(f"{user} expired", user_id=user, expires_at="2020-01-01T00:00:00Z")
    ok(agent.forget(agent.remember(f"{user} deleted", user_id=user)))


def counts(response):
    reply = ok(response)
    return reply["count"], reply["knowledge_count"], reply["has_more"]


def test_erasing_a_user_takes_every_state_and_their_knowledge_and_nothing_else(agent, service):
    stranger, base = Writer.new(service), agent.new_base()
    stranger.new_item(stranger.new_base(), "their ana", user_id="ana")
    in_every_state(stranger, "ana")
    for user in ("ana", "bo"):
        in_every_state(agent, user)
        agent.new_item(base, f"{user} file", user_id=user)
        agent.new_item(base, f"{user} draft", user_id=user, status="draft")
    before = agent.feed()
    anas = {m["id"] for m in agent.listed(status="all", user_id="ana")}
    erase = {"user_id": " ana ", "mode": "HARD_DELETE"}

    assert counts(agent.forget_all(**erase, dry_run=True)) == (4, 2, False)
    assert len(agent.listed(status="all")) == 8
    assert counts(agent.forget_all(**erase)) == (4, 2, False)

    assert {m["user_id"] for m in agent.listed(status="all")} == {"bo"}
    assert agent.found_items("file") == ["bo file"]
    gone = {
        each["memory_id"] for each in agent.feed(updated_after=before["next_cursor"])["deleted"]
    }
    assert gone == anas & {each["memory_id"] for each in before["memories"]} != set()
    assert (len(stranger.listed(status="all")), stranger.found_items("ana")) == (4, ["their ana"])


def test_a_narrower_filter_leaves_knowledge_and_a_key_without_its_scope_is_told(agent):
    agent.new_item(agent.new_base(), "a file", user_id="ana")
    agent.remember("tea", user_id="ana", bucket="work"), agent.remember("jam", user_id="ana")
    eraser = agent.with_only(scopes.HARD_DELETE)

    refused = eraser.forget_all(user_id="ana", mode="hard_delete")
    assert (refused.status_code, refused.headers["x-error-code"]) == (
        403,
        "knowledge_scope_required",
    )
    assert counts(eraser.forget_all(user_id="ana", bucket="work", mode="hard_delete")) == (
        1,
        0,
        False,
    )
    assert (agent.recall("tea jam"), agent.found_items("file")) == (["jam"], ["a file"])


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"user_id": ""},
        {"user_id": None},
        {"metadata": {}},
        {"bucket": "%", "path": "*", "memory_type": "auto"},
        {"status": "active"},
        {"status": "all"},
        {"user": "ana"},
        {"bucket": "default", "user_id": None},
        {"user_id": "ana", "bucket": " "},
        {"user_id": "ana", "until": None},
        {"user_id": "ana", "dry_run": ""},
    ],
    ids=str,
)
def test_a_missing_or_blank_filter_forgets_nothing(agent, fields):
    agent.remember("tea", user_id="ana")
    assert agent.forget_all(mode="hard_delete", **fields).status_code == 422
    assert agent.recall("tea") == ["tea"]


def test_a_status_or_a_period_selects(agent):
    in_every_state(agent, "ana")
    agent.remember("ancient", created_at="2001-01-01T00:00:00Z")
    for selection in ({"status": "deleted"}, {"status": "expired"}, {"until": "2002-01-01"}):
        assert counts(agent.forget_all(mode="hard_delete", **selection)) == (1, 0, False)
    assert {m["content"] for m in agent.listed(status="all")} == {"ana old", "ana new"}


@pytest.mark.parametrize(("mode", "total"), [("soft_delete", 3), ("redact", 4), ("hard_delete", 4)])
def test_each_mode_ends_when_it_takes_many_batches(agent, service, mode, total):
    in_every_state(agent, "ana")
    break_sql(service, "batch_is_over", "0.7 s", "0 s")
    break_sql(service, "forgetting_steps", "/ 150000", "")

    request = {"user_id": "ana", "mode": mode, "idempotency_key": "one for all"}
    batches = [counts(agent.forget_all(**request)) for _ in range(total)]

    assert batches == [(1, 0, True)] * (total - 1) + [(1, 0, False)]
    assert agent.recall("ana") == []
    agent.remember("ana is back", user_id="ana")
    assert counts(agent.forget_all(**request)) == (1, 0, False)
    assert agent.recall("ana") == ["ana is back"]


def test_a_full_space_can_redact_but_cannot_store_a_text_that_way(agent, service):
    first, second = agent.remember("a"), agent.remember("b")
    agent.remember("x" * 524_000), agent.remember("y" * 524_000)
    service.configure(OWNER_STORAGE_QUOTA_MB=1)

    assert agent.forget(first, mode="redact", replacement_content="z" * 9000).status_code == 403
    ok(agent.forget(second, mode="redact"))
    assert counts(agent.forget_all(path="notes", reason="tidying")) == (4, 0, False)


def test_a_key_that_cannot_read_cannot_confirm_a_guess_by_anothers_idempotency_key(agent):
    agent.remember("the code is 4711", idempotency_key="k")
    blind = agent.with_only(scopes.WRITE)
    for guess in ("the code is 4711", "the code is 1234"):
        assert blind.try_remember(guess, idempotency_key="k").status_code == 409
    made = blind.remember("its own", idempotency_key="own")
    assert ok(blind.try_remember("its own", idempotency_key="own"))["id"] == made


def test_a_null_filter_is_not_everyone(agent):
    agent.remember("tea", user_id="bo")
    assert agent.post("/v1/recall/context", {"query": "tea", "user_id": None}).status_code == 422


def test_a_key_that_cannot_read_learns_nothing_by_editing_a_memory_and_then_guessing(
    agent, service
):
    blind = agent.with_only(scopes.WRITE)
    ok(blind.patch(agent.remember("the code is 4711"), importance=1))
    ok(blind.try_remember("the code is 4711", dedupe=True), 201)
    ok(blind.try_remember("the code is 4711", dedupe=True), 200)
    service.pass_time(minutes=11)
    ok(blind.try_remember("the code is 4711", dedupe=True), 201)


@pytest.mark.parametrize("by", ["id", "filter"])
@pytest.mark.parametrize(("mode", "left"), [("hard_delete", []), ("redact", ["[redacted]"] * 3)])
def test_erasing_or_redacting_a_memory_reaches_those_that_it_superseded(agent, by, mode, left):
    first = agent.remember("Marta lives in Porto")
    ok(agent.patch(first, content="Marta lives in Faro"))
    second = agent.remember("Marta lives in Lyon", supersedes=first)
    third = agent.remember("Marta lives in Bern", "chosen", supersedes=second)
    agent.remember("Marta lives in Oslo", supersedes=third)

    if by == "id":
        ok(agent.forget(third, mode=mode))
    else:
        assert counts(agent.forget_all(path="chosen", mode=mode, dry_run=True)) == (3, 0, False)
        assert counts(agent.forget_all(path="chosen", mode=mode)) == (3, 0, False)

    texts = [json.loads(line)["content"] for line in agent.exported()]
    assert texts == [*left, "Marta lives in Oslo"]


def test_a_soft_delete_leaves_the_superseded_memory_as_it_is(agent):
    old = agent.remember("old")
    ok(agent.forget(agent.remember("new", supersedes=old)))
    assert agent.memory(old)["status"] == "superseded"


def test_what_is_kept_of_an_erasure_does_not_depend_on_its_filters_alone(agent, service):
    for key in ("one", "two", "two"):
        ok(agent.forget_all(user_id="ana", mode="hard_delete", idempotency_key=key))

    assert (
        service.value("SELECT count(DISTINCT request_hash) FROM memory_api.idempotency_keys") == 2
    )
