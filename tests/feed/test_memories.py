"""GET /v1/owners/{owner}/memories: its fields, and the rules of a walk."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest

from memory_api_cli.server.events import http_event, reply_body
from memory_api_cli.server.gateway import invoke
from tests.support.service import Replica, open_cursor


def test_a_page_has_exactly_the_specified_fields(user):
    user.store(
        "abc123",
        namespace="work",
        blob_id="blob-xyz",
        created_at="2026-08-04T10:00:00Z",
        blob_size_bytes=2048,
        agent_id="agent-abc",
        package_id="0xpkg",
        end_epoch=900,
        expires_at="2999-09-15T00:00:00Z",
        importance=0.9,
        plaintext="never shown",
    )
    response = user.get()
    page = response.json()
    updated_at = page["memories"][0]["updated_at"]

    assert response.headers["content-type"] == "application/json"
    assert page == {
        "memories": [
            {
                "memory_id": "abc123",
                "namespace_id": "work",
                "blob_id": "blob-xyz",
                "created_at": "2026-08-04T10:00:00Z",
                "updated_at": updated_at,
                "size": 2048,
                "agent_id": "agent-abc",
                "package_id": "0xpkg",
                "status": "active",
                "end_epoch": 900,
                "expires_at": "2999-09-15T00:00:00Z",
                "importance": 0.9,
            }
        ],
        "deleted": [],
        "must_resync": False,
        "next_cursor": page["next_cursor"],
        "has_more": False,
        "snapshot_version": 2,
    }
    assert abs(datetime.fromisoformat(updated_at) - datetime.now(UTC)) < timedelta(seconds=30)
    cursor = open_cursor(page["next_cursor"])
    assert (cursor["updated_at"], cursor["id"], cursor["snapshot_at"]) == (
        updated_at,
        "abc123",
        None,
    )


def test_unknown_values_are_null_and_the_memory_is_active(user):
    user.store()
    [memory] = user.page()["memories"]
    assert [memory[key] for key in ("agent_id", "package_id", "end_epoch", "expires_at")] == [
        None
    ] * 4
    assert memory["status"] == "active"


def test_status_is_decided_when_the_page_is_read(service, user):
    user.store(expires_at=datetime.now(UTC) + timedelta(hours=1))
    assert user.page()["memories"][0]["status"] == "active"
    service.pass_time(hours=2)
    assert user.page()["memories"][0]["status"] == "expired"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("2026-08-04 10:00:00+00", "2026-08-04T10:00:00Z"),
        ("2026-08-04 10:00:00.12+00", "2026-08-04T10:00:00.120Z"),
        ("2026-08-04 10:00:00.1234+00", "2026-08-04T10:00:00.123400Z"),
        ("2026-08-04 10:00:00.000001-03", "2026-08-04T13:00:00.000001Z"),
    ],
)
def test_times_are_utc_with_the_shortest_exact_fraction(user, stored, shown):
    user.store(created_at=stored)
    assert user.page()["memories"][0]["created_at"] == shown


def test_only_an_empty_first_page_has_a_null_cursor(user):
    first = user.page()
    assert (first["memories"], first["next_cursor"], first["has_more"]) == ([], None, False)

    user.store("m")
    user.page()
    user.delete("m")
    only_a_tombstone = user.page()
    empty_poll = user.page(after=only_a_tombstone["next_cursor"])
    assert only_a_tombstone["next_cursor"]
    assert (empty_poll["memories"], empty_poll["deleted"]) == ([], [])
    assert empty_poll["next_cursor"]


def test_limit_defaults_to_100_and_is_clamped_to_500(user):
    user.store_many(501)
    assert len(user.page()["memories"]) == 100
    for limit in (501, 1000, 10**30):
        page = user.page(limit=limit)
        assert (len(page["memories"]), page["has_more"]) == (500, True)


@pytest.mark.parametrize(("rows", "sizes"), [(9, [5, 4]), (10, [5, 5]), (11, [5, 5, 1])])
def test_has_more_is_exact(user, rows, sizes):
    user.store_many(rows)
    assert [len(page["memories"]) for page in user.walk(limit=5).pages] == sizes


def test_limit_counts_memories_and_tombstones_together(user):
    for memory_id in "abcd":
        user.store(memory_id)
    user.page()
    user.delete("a")
    user.delete("b")
    pages = user.walk(limit=3).pages
    assert [(len(page["memories"]), len(page["deleted"])) for page in pages] == [(2, 1), (0, 1)]


def test_rows_that_share_a_time_span_pages_in_id_order(service, user):
    user.store_many(25)
    service.db.execute("UPDATE memory_api.outbox SET written_at = now()")
    walk = user.walk(limit=4)
    assert len({memory["updated_at"] for memory in walk.all("memories")}) == 1
    assert walk.ids == sorted(user.rows())


def test_a_deleted_memory_appears_once_and_only_in_deleted(user):
    user.store("gone", namespace="work")
    replica = Replica(user)
    replica.poll()
    user.delete("gone")

    walk = replica.poll()
    [tombstone] = walk.all("deleted")
    assert walk.ids == []
    assert tombstone.keys() == {"memory_id", "namespace_id", "deleted_at"}
    assert (tombstone["memory_id"], tombstone["namespace_id"]) == ("gone", "work")
    assert replica.poll().deleted_ids == []


def test_a_change_during_a_walk_falls_to_the_next_walk(user):
    for memory_id in "abcd":
        user.store(memory_id)
    first = user.page(limit=2)
    user.store("a", blob_size_bytes=1)
    user.store("e")

    rest = user.walk(after=first["next_cursor"], limit=2)
    assert rest.ids == ["c", "d"]
    assert user.walk(after=rest.cursor).ids == ["a", "e"]


def test_a_page_emptied_by_a_race_keeps_its_position_and_drops_the_boundary(user):
    user.store("a")
    user.store("b")
    first = user.page(limit=1)
    user.store("b", blob_size_bytes=1)
    user.service.publish()

    empty = user.page(after=first["next_cursor"])
    held, given = open_cursor(first["next_cursor"]), open_cursor(empty["next_cursor"])
    assert (empty["memories"], empty["has_more"]) == ([], False)
    assert (given["updated_at"], given["id"]) == (held["updated_at"], held["id"])
    assert given["snapshot_at"] != held["snapshot_at"]
    assert user.walk(after=empty["next_cursor"]).ids == ["b"]


def test_an_old_cursor_can_be_used_again(user):
    user.store_many(6)
    pages = user.walk(limit=2).pages
    assert user.page(after=pages[0]["next_cursor"], limit=2)["memories"] == pages[1]["memories"]


def test_other_owners_rows_are_never_shown(service, user):
    service.new_user().store("theirs")
    user.store("mine")
    assert user.walk().ids == ["mine"]


def test_a_namespace_filter_shows_arrivals_and_departures(user):
    user.store("stays", namespace="a b/ü")
    user.store("leaves", namespace="a b/ü")
    user.store("arrives", namespace="other")
    filtered, whole = Replica(user, 1, "a b/ü"), Replica(user, 1)
    assert filtered.poll().ids == ["stays", "leaves"]
    whole.poll()

    user.store("leaves", namespace="other")
    user.store("arrives", namespace="a b/ü")
    walk = filtered.poll()
    assert (walk.ids, walk.deleted_ids) == (["arrives"], ["leaves"])
    walk = whole.poll()
    assert (walk.ids, walk.deleted_ids) == (["leaves", "arrives"], [])


def test_a_memory_that_wanders_and_returns_comes_once_in_every_view(user):
    views = [Replica(user, 1, namespace) for namespace in (None, "a", "b", "c")]
    for step in ("a", "b", None, "c", "a", None, "a", "b"):
        user.store("m", namespace=step) if step else user.delete("m")
        for view in views:
            view.assert_current()
            Replica(user, 1, view.namespace).assert_current()


@pytest.mark.parametrize("route", ["memories", "namespaces"])
@pytest.mark.parametrize("history", [0, 3])
def test_start_now_skips_the_past_and_misses_nothing_after(user, route, history):
    user.store_many(history, "old")
    start = user.page(route, start=" NOW")
    assert (start[route], start["has_more"]) == ([], False)
    assert user.page(route, start["next_cursor"])[route] == []

    user.store("", namespace="new")
    [item] = user.walk(route, start["next_cursor"]).all(route)
    assert item.get("namespace_id", item.get("name")) == "new"


@pytest.mark.parametrize(
    ("accept", "compressed"),
    [("gzip", True), ("br, GZIP;q=0.5", True), ("gzip;q=0", False), ("br", False), ("", False)],
)
def test_a_large_reply_is_gzipped_if_the_caller_accepts_it(user, accept, compressed):
    user.store_many(50)
    headers = user.sign(user.path()) | {"accept-encoding": accept}
    reply = invoke(http_event("GET", user.path(), headers.items()))
    body = reply_body(reply)
    assert ("content-encoding" in reply["headers"]) == compressed
    assert len(json.loads(gzip.decompress(body) if compressed else body)["memories"]) == 50
