"""Bad queries, foreign cursors, and when a client must start over."""

import pytest

from tests.support.command import run
from tests.support.service import Replica, b64, make_cursor, open_cursor

ROUTES = ["memories", "namespaces"]
RELAYER_TIME = "2026-08-04T10:00:00.123456789Z"


def assert_told_to_resync(user, cursor):
    page = user.page(after=cursor)
    assert page | {"next_cursor": None} == {
        "memories": [],
        "deleted": [],
        "must_resync": True,
        "next_cursor": None,
        "has_more": False,
        "snapshot_version": 2,
    }
    # The cursor that comes with it starts the new walk.
    Replica(user, limit=2, cursor=page["next_cursor"]).assert_current()


@pytest.mark.parametrize("route", ROUTES)
def test_bad_queries_get_a_400_in_the_envelope(user, route):
    for query, message in {
        "limit=0": "limit must be positive",
        "limit=-1": "limit must be positive",
        "limit=000": "limit must be positive",
        "limit=abc": "invalid query parameters",
        "limit=1.5": "invalid query parameters",
        "limit=1_0": "invalid query parameters",
        "limit=%D9%A3": "invalid query parameters",
        "limit=": "invalid query parameters",
        "limit=1&limit=2": "invalid query parameters",
        "updated_after=%FF": "invalid query parameters",
        "updated_after=": "invalid cursor",
        "updated_after=2026-08-04T10:00:00Z": "invalid cursor",
        "updated_after=work": "invalid cursor",
        "updated_after=%00%C3%A9": "invalid cursor",
        "start=yesterday": "start must be now",
        "start=now&updated_after=x": "start=now cannot be used with updated_after",
    }.items():
        response = user.get(f"{user.path(route)}?{query}")
        assert (response.status_code, response.json()) == (400, {"error": message}), query


@pytest.mark.parametrize("namespace", ["", "%00", "%FF", "x" * 256])
def test_a_namespace_that_cannot_exist_is_a_400(user, namespace):
    assert user.get(f"{user.path()}?namespace={namespace}").status_code == 400


def test_stray_spaces_and_unknown_parameters_change_nothing(user):
    user.store_many(3)
    cursor = user.page(limit=1)["next_cursor"]
    response = user.get(f"{user.path()}?limit=+1%20&updated_after=%20{cursor}%0A&other=1&other=2")
    assert response.json()["memories"] == user.page(after=cursor, limit=1)["memories"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_cursor_that_decodes_to_nonsense_is_a_400(user, route):
    user.store_many(2, "a")
    user.store_many(2, "b")
    good = open_cursor(user.page(route, limit=1)["next_cursor"])
    name = "id" if route == "memories" else "namespace"
    changes = [
        {"updated_at": value}
        for value in (None, 5, "", "infinity", "2026-13-01T00:00:00Z", "2026-01-01T00:00:00",
                      "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00")
    ]  # fmt: skip
    changes += [{name: 7}, {name: "a\0b"}, {name: "\ud800"}, {"snapshot_at": []}, {"scope": "x"}]
    cursors = [make_cursor(good | change) for change in changes]
    cursors += [make_cursor(value) for value in ([], {}, None, "text")]
    cursors += [b64(b'{"x":' + b"[" * 5000), b64(b"\xff"), "A" * 20_000]
    for cursor in cursors:
        response = user.get(user.path(route, updated_after=cursor))
        assert (response.status_code, response.json()) == (400, {"error": "invalid cursor"}), cursor


def test_a_cursor_works_only_on_its_own_route_owner_and_filter(service, user):
    user.store()
    memories, namespaces = user.walk().cursor, user.walk("namespaces").cursor
    filtered = user.walk(namespace="default").cursor
    other = service.new_user()
    for caller, target in [
        (user, user.path("namespaces", updated_after=memories)),
        (user, user.path("memories", updated_after=namespaces)),
        (user, user.path("memories", updated_after=filtered)),
        (user, user.path("memories", updated_after=memories, namespace="default")),
        (other, other.path("memories", updated_after=memories)),
    ]:
        assert caller.get(target).json() == {"error": "invalid cursor"}


def test_a_relayers_memories_cursor_is_told_to_resync(user):
    user.store_many(3)
    theirs = {"updated_at": RELAYER_TIME, "id": "x", "snapshot_at": None, "minted_at": RELAYER_TIME}
    assert_told_to_resync(user, make_cursor(theirs))


def test_a_relayers_namespaces_cursor_starts_a_fresh_walk(user):
    theirs = make_cursor(
        {"updated_at": "2999-01-01T00:00:00Z", "namespace": "z", "snapshot_at": None}
    )
    before_any_memory = user.page("namespaces", theirs)["next_cursor"]
    user.store()
    assert before_any_memory
    for cursor in (theirs, before_any_memory):
        assert [n["name"] for n in user.page("namespaces", cursor)["namespaces"]] == ["default"]


def test_a_cursor_lasts_30_days(service, user):
    user.store_many(3)
    cursor = user.walk().cursor
    service.pass_time(days=29, hours=23)
    assert not user.page(after=cursor)["must_resync"]
    service.pass_time(hours=2)
    assert_told_to_resync(user, cursor)


def test_a_quiet_account_that_keeps_polling_never_resyncs(service, user):
    user.store()
    user.store("deleted")
    replica = Replica(user)
    replica.poll()
    user.delete("deleted")
    for _ in range(5):
        replica.assert_current()
        service.pass_time(days=20)
        service.operate("sweep")
    assert service.value("SELECT count(*) FROM memory_api.feed WHERE deleted") == 0
    Replica(user, limit=1).assert_current()


def test_a_slow_walk_ages_from_its_start_not_from_its_last_page(service, user):
    user.store_many(4)
    page = user.page(limit=1)
    service.pass_time(days=20)
    page = user.page(after=page["next_cursor"], limit=1)
    service.pass_time(days=11)
    assert_told_to_resync(user, page["next_cursor"])


def test_a_deletion_that_is_dated_before_the_last_walk_is_not_lost_to_the_purge(service, user):
    user.store("m")
    service.pass_time(minutes=10)
    cursor = user.walk().cursor
    # The tombstone is from before the walk, as when the clock has stepped back.
    service.pass_time(minutes=-5)
    user.delete("m")
    service.publish()
    service.pass_time(days=30, minutes=1)
    assert service.operate("sweep")["TombstonesPurged"] == 1
    assert_told_to_resync(user, cursor)


def test_a_deletion_that_commits_days_late_is_kept_for_30_days_from_then(service, user):
    user.store("m")
    replica, slow = Replica(user), service.writer()
    user.delete("m", slow)
    service.pass_time(days=5)
    replica.poll()
    slow.commit()
    service.operate("sweep")
    service.pass_time(days=29)
    service.operate("sweep")
    assert replica.poll().deleted_ids == ["m"]


def test_resync_makes_every_client_start_over(service, user):
    user.store_many(3)
    memories, namespaces = user.walk().cursor, user.walk("namespaces").cursor
    service.operate("resync")
    assert_told_to_resync(user, memories)
    response = user.get(user.path("namespaces", updated_after=namespaces))
    assert response.status_code == 400
    assert "start again" in response.json()["error"]


def test_resync_of_one_owner_leaves_the_others_alone(service, user):
    other = Replica(service.new_user())
    for each in (user, other.user):
        each.store_many(3)
    memories, namespaces = user.walk().cursor, user.walk("namespaces").cursor
    other.poll()
    resync = ("resync", "--database-url", service.database_url, "--owner")

    assert run(*resync, f" {user.owner[2:].upper()} ").exit_code == 0
    user.store()
    assert_told_to_resync(user, memories)
    assert user.get(user.path("namespaces", updated_after=namespaces)).status_code == 400
    other.assert_current()
    for typo, status, said in (("0x1234", 1, "Check the address"), ("ana", 2, "not an address")):
        result = run(*resync, typo)
        assert (result.exit_code, said in result.stderr) == (status, True)


def test_a_cursor_from_ahead_of_a_restored_database_is_told_to_resync(service, user):
    user.store()
    cursor = user.walk().cursor
    service.db.execute(
        "UPDATE memory_api.namespaces SET stamp = stamp - interval '1 hour';"
        "UPDATE memory_api.feed SET stamp = stamp - interval '1 hour'"
    )
    assert user.page(after=cursor)["must_resync"]


def test_pages_do_not_depend_on_the_databases_or_the_writers_locale(service, user):
    name = service.db.info.dbname
    for setting in ("DateStyle = 'German, DMY'", "TimeZone = 'Asia/Kathmandu'",
                    "extra_float_digits = -5", "IntervalStyle = sql_standard",
                    "client_encoding = LATIN1"):  # fmt: skip
        service.db.execute(f"ALTER DATABASE {name} SET {setting}")
    writer = service.writer(client_encoding="UTF8")
    ids = ["B", "_", "a", "é", "日本"]
    for memory_id in reversed(ids):
        user.store(memory_id, writer, created_at="2026-01-02T03:04:05Z", importance=0.123456)
    writer.commit()
    service.db.execute("UPDATE memory_api.outbox SET written_at = now()")

    walk = user.walk(limit=1)
    assert walk.ids == ids
    assert {(m["created_at"], m["importance"]) for m in walk.all("memories")} == {
        ("2026-01-02T03:04:05Z", 0.123456)
    }
    assert user.page(after=user.page(start="now")["next_cursor"])["memories"] == []
