"""The import and export routes."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.auth import scopes
from memory_api.transfer import importing
from memory_api_common import import_pages
from tests.support.writer import Writer, ok


def notes(count, **fields):
    return [{"content": f"note {n} on tea", **fields} for n in range(count)]


def store_one_of_everything(agent):
    full = {
        "bucket": "work", "scope": "s", "user_id": "ana", "session_id": "chat", "agent_id": "bot",
        "memory_type": "episodic", "importance": 0.1, "confidence": 1, "source": "mail",
        "metadata": {"big": 10**30, "small": 1e-7, "deep": [{"é": None}]}, "provenance": [1],
        "created_at": "1999-12-31T23:59:59.123456Z", "semantic_key": "home",
    }  # fmt: skip
    old = agent.remember(' Lisbon\u2028"東京"\n', **full)
    ok(agent.patch(old, content="Porto"))
    base = agent.new_base(description="How we work")
    ok(agent.patch(agent.remember("Berlin", supersedes=old), path="moved"))
    ok(agent.forget(agent.remember("deleted"), reason="stale"))
    ok(agent.forget(agent.remember("secret"), mode="redact"))
    agent.remember("expired", expires_at="2020-01-01T00:00:00Z")
    merged = agent.remember("merged", metadata={"a": "a" * 45_000})
    ok(agent.patch(merged, metadata={"b": "b" * 45_000}))
    item = agent.new_item(base, "Fire the kiln", user_id="ana")["knowledge_item_id"]
    ok(agent.request("PATCH", f"/v1/knowledge-items/{item}", {"title": "Pottery"}))
    agent.new_item(base, "A draft", status="draft")
    agent.import_rows([{"memory": "imported", "id": "7"}])


@pytest.mark.parametrize("limit", [1, 500])
def test_an_export_imported_into_an_empty_stack_exports_the_same(agent, service, limit):
    store_one_of_everything(agent)
    first = agent.exported()
    kinds = [json.loads(line)["kind"] for line in first]
    assert [
        kinds.count(kind) for kind in ("memory", "version", "knowledge_base", "knowledge_item")
    ] == [7, 3, 1, 2]
    service.value("SELECT routines.erase_content(%s)", agent.owner)
    moved = Writer.new(service)

    assert moved.import_rows(first, limit=limit, dry_run=True) == {"imported": 13}
    assert moved.exported() == []
    assert moved.import_rows(first, limit=limit) == {"imported": 13}

    assert moved.exported(limit=limit) == first
    assert moved.import_rows(first) == {"skipped": 13}
    assert moved.recall("Lisbon Porto Berlin redacted deleted expired") == ["Berlin"]
    assert moved.found_items("pottery draft") == ["Fire the kiln"]
    assert len(moved.feed()["memories"]) == 5
    assert moved.results("Berlin")[0]["written_by"]["imported_by"] == moved.key_id


def test_another_owner_of_the_same_stack_gets_a_copy_with_its_own_ids(agent, service):
    store_one_of_everything(agent)
    lines, other = agent.exported(), Writer.new(service)

    assert other.import_rows(lines, limit=2) == {"imported": 13}
    assert agent.exported() == lines
    service.value("SELECT routines.erase_content(%s)", agent.owner)
    assert other.import_rows(lines) == {"skipped": 13}

    [berlin] = other.results("Berlin")
    assert berlin["id"] not in "".join(lines)
    assert [v["content"][:7] for v in other.history(berlin["id"])] == [
        "Berlin",
        "Berlin",
        "Porto",
        " Lisbon",
    ]


def test_an_old_export_does_not_undo_a_redaction(agent):
    memory_id = agent.remember("secret one")
    ok(agent.patch(memory_id, content="secret two"))
    lines = agent.exported()
    ok(agent.forget(memory_id, mode="redact"))

    assert agent.import_rows(lines) == {"skipped": 2}
    assert "secret" not in "".join(agent.exported())


def test_another_programs_row_keeps_its_date_and_every_field(agent):
    row = {
        "id": "m-1", "Memory": "Ana likes tea", "User ID": 42, "run_id": "r", "status": "open",
        "metadata": {"topic": "food"}, "categories": ["drink"], "text": "a summary", "score": None,
        "created_at": "2024-07-20T01:30:36.275141-07:00", "updated_at": None,
    }  # fmt: skip
    assert agent.import_rows([row], bucket="private") == {"imported": 1}

    [memory] = agent.results("tea", user_id="42", session_id="r", bucket="private")
    assert memory["created_at"] == memory["updated_at"] == "2024-07-20T08:30:36.275141Z"
    assert memory["metadata"] == {
        "topic": "food", "id": "m-1", "categories": ["drink"], "text": "a summary", "status": "open"
    }  # fmt: skip


def test_each_bad_line_is_named_and_the_rest_are_stored(agent):
    bad = {
        "{broken": "Not a JSON object",
        "[1]": "Not a JSON object",
        "[" * 5000: "Not a JSON object",
        '{"content": "\\ud83d"}': "Not a JSON object",
        '{"title": "no text"}': "no text",
        '{"content": "a\\u0000"}': "NUL",
        '{"content": "a", "created_at": "01/02/2024"}': "created_at",
        '{"content": "a", "importance": 7}': "importance",
        '{"content": "a", "metadata": "tags", "b": 1}': "metadata",
        '{"content": "a", "metadata": {"b": 2}, "b": 1}': "another value",
        '{"format": "memory-api/2", "kind": "memory"}': "Upgrade",
        '{"format": "memory-api/1", "kind": []}': "kind",
        '{"format": "memory-api/1", "kind": "memory", "content": "a"}': "id",
    }
    result = agent.import_rows(
        ['\ufeff{"content": "first"}\r', "", *bad, {"content": "last"}], limit=4
    )

    assert [line for line, _ in result["errors"]] == list(range(3, 3 + len(bad)))
    for (_, message), expected in zip(result["errors"], bad.values(), strict=True):
        assert expected in message
    assert (result["imported"], len(agent.recall("first last"))) == (2, 2)


def test_a_record_without_its_parent_is_named(agent, service):
    store_one_of_everything(agent)
    orphans = [
        line
        for line in agent.exported()
        if json.loads(line)["kind"] in ("version", "knowledge_item")
    ]
    assert [line for line, _ in Writer.new(service).import_rows(orphans)["errors"]] == [
        1,
        2,
        3,
        4,
        5,
    ]


@pytest.mark.parametrize("limit", [1, 500])
def test_a_second_import_adds_nothing_whatever_has_happened_since(agent, limit):
    rows = notes(3) + notes(1) + notes(1, user_id="bo")
    assert agent.import_rows(rows, limit=limit) == {"imported": 4, "skipped": 1}
    first, second, *_ = agent.listed()
    ok(agent.patch(first["id"], content="edited")), ok(agent.forget(second["id"]))

    assert agent.import_rows(notes(4)[::-1] + rows, limit=limit) == {"imported": 1, "skipped": 8}


@pytest.mark.parametrize("limit", [1, 500])
def test_the_last_row_under_a_semantic_key_wins_each_time(agent, limit):
    rows = [{"content": city, "semantic_key": "home"} for city in ("Lisbon", "Porto", "Berlin")]
    assert agent.import_rows(rows, limit=limit) == {"imported": 1, "updated": 2}
    [memory] = agent.listed(status="all")
    assert memory["content"] == "Berlin"
    ok(agent.patch(memory["id"], content="Paris"))
    assert agent.import_rows(rows, limit=limit) == {"skipped": 3}

    moved = {"content": "Rome", "semantic_key": "home", "created_at": "2020-01-01T00:00:00Z"}
    assert agent.import_rows([*rows, moved], limit=limit) == {"skipped": 3, "updated": 1}
    assert agent.memory(memory["id"]).items() >= moved.items()


def test_one_users_export_has_no_one_elses_knowledge(agent):
    base = agent.new_base()
    for user in ("ana", "bo"):
        agent.new_item(base, f"about {user}", user_id=user)
    assert [json.loads(line).get("content") for line in agent.exported(user_id="ana")] == [
        None,
        "about ana",
    ]


def test_a_page_ends_early_when_it_is_much_work(agent, monkeypatch):
    monkeypatch.setattr(importing, "MOST_WORK", 30)
    assert ok(agent.try_import(notes(9)))["next_cursor"] == 3
    assert agent.import_rows(notes(9)) == {"imported": 6, "skipped": 3}


def test_a_page_weighs_on_the_budget_and_a_whole_budget_is_always_enough(agent, service):
    def remaining(response):
        return response.status_code, response.headers["x-ratelimit-remaining"]

    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_WRITE=4)
    assert remaining(agent.try_import(notes(2001), limit=5000, dry_run=True)) == (200, "1")
    assert agent.try_import(notes(2001), limit=5000).status_code == 429
    assert agent.listed() == []
    service.redis.flushall()
    assert remaining(agent.try_import(notes(5000), limit=5000, dry_run=True)) == (200, "0")


def test_an_export_costs_no_more_writes_to_import_than_its_rows_did(agent):
    def pages(rows):
        return [len(lines) for lines, _ in import_pages._pages(rows)]

    agent.import_rows(notes(1, user_id="ana", content="A sentence of a usual length. " * 4))
    assert pages(agent.exported() * 2000) == [1000, 1000]
    assert pages([{"content": "茶" * 150_000}] * 4) == [2, 2]


def test_a_page_that_passes_the_quota_stores_nothing(agent, service):
    service.configure(OWNER_STORAGE_QUOTA_MB=1)
    assert agent.try_import(notes(1000), limit=1000).headers["x-error-code"] == "quota_exceeded"
    assert agent.listed() == []


def test_knowledge_needs_its_scopes_both_ways(agent):
    agent.new_base()
    limited = agent.with_only(scopes.READ, scopes.WRITE)
    assert limited.try_import(agent.exported()).status_code == 403
    assert limited.exported(include_knowledge=False) == []


def test_imports_and_single_writes_do_not_deadlock_or_duplicate(agent, service):
    rows = [{"content": f"fact {n}", "semantic_key": f"key {n}"} for n in range(60)] + notes(200)
    done = threading.Event()

    def write_singly():
        statuses, n = set(), 0
        while not done.is_set():
            n += 7
            statuses.add(
                agent.try_remember(f"single {n}", semantic_key=f"key {n % 60}").status_code
            )
        return statuses

    with ThreadPoolExecutor(4) as threads:
        singles = [threads.submit(write_singly) for _ in range(2)]
        imports = [
            threads.submit(agent.import_rows, order, limit=40) for order in (rows, rows[::-1])
        ]
        try:
            assert all("errors" not in each.result() for each in imports)
        finally:
            done.set()
    assert all(each.result() <= {200, 201} for each in singles)
    assert len(agent.listed(status="all", limit=500)) == 260


def test_a_write_that_waits_too_long_for_another_is_told_to_retry(agent, service):
    service.writer().execute("SELECT routines.lock_writes(%s)", (agent.owner,))
    refused = agent.try_remember("tea")
    assert (refused.status_code, refused.json()["policy"]) == (429, "owner_concurrency")
    Writer.new(service).remember("another owner's")


def test_a_page_of_the_largest_records_fits_in_a_reply(agent):
    for letter in "abcd":
        agent.remember(letter + '"\x01' * 260_000)
    assert len(agent.post("/v1/memories/export").content) < 3_000_000
    assert len(agent.exported()) == 4


def test_the_original_file_is_still_known_after_a_move_but_not_to_other_owners(agent, service):
    rows = [*notes(3), *({"content": text, "semantic_key": "drink"} for text in ("tea", "rum"))]
    agent.import_rows(rows)
    successor = Writer.new(service)
    successor.import_rows(agent.exported())

    assert successor.import_rows(rows) == {"skipped": 5}
    assert Writer.new(service).import_rows(rows) == {"imported": 4, "updated": 1}
