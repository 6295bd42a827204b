"""Reading beside large writes, old snapshots and restores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.feed import reading
from memory_api_client import ApiKey, Client
from tests.promises.sabotage import break_sql
from tests.support.command import eventually
from tests.support.marks import slow
from tests.support.plans import blocks_read, skip_link_checks
from tests.support.service import Replica, open_cursor


@pytest.fixture
def slow_publishing(service, monkeypatch):
    """Each request publishes ten entries, so that a hundred are a large backlog."""
    monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
    break_sql(service, "publish_outbox", "100 milliseconds", "0")
    break_sql(service, "publish_outbox", ":= 2000", ":= 5")


@pytest.fixture
def old_snapshot(service):
    """As `pg_dump` holds one."""
    holder = service.writer()
    holder.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    holder.execute("SELECT FROM vector_entries")
    return holder


def poll_cost(db, user):
    arguments = f"'{user.owner}', now() - interval '1 ms', '', NULL, 1, NULL, NULL, NULL"
    return blocks_read(db, f"SELECT routines.memories_page({arguments})")


@pytest.mark.parametrize("route", ["memories", "namespaces"])
@pytest.mark.parametrize("has_cursor", [False, True])
def test_pages_are_empty_and_have_no_boundary_until_a_backlog_is_published(
    user, slow_publishing, route, has_cursor
):
    user.store("old", namespace="old")
    cursor = user.walk(route).cursor if has_cursor else None
    user.store_many(50)

    *waiting, last = user.walk(route, cursor).pages
    assert len(waiting) >= 3
    assert [(page[route], page["has_more"]) for page in waiting] == [([], True)] * len(waiting)
    cursors = [page["next_cursor"] for page in waiting]
    assert len(set(cursors)) == len(cursors)
    assert {open_cursor(each)["snapshot_at"] for each in cursors} == {None}
    assert len(last[route]) == (50 if route == "memories" else 1) + (not has_cursor)


def test_waiting_for_a_backlog_does_not_make_an_old_cursor_young(service, user, slow_publishing):
    user.store()
    cursor = user.walk().cursor
    service.pass_time(days=29)
    user.store_many(50)
    cursor = user.page(after=cursor)["next_cursor"]
    service.pass_time(days=2)
    assert user.page(after=cursor)["must_resync"]


def test_starting_now_behind_a_backlog_loses_no_later_change(user, slow_publishing):
    user.store_many(50)
    first = user.page(start="now")
    user.store("later")
    assert first["has_more"]
    assert "later" in user.walk(after=first["next_cursor"]).ids


def test_stats_are_exact_behind_a_backlog(service, user, slow_publishing):
    agent = service.new_key("memory:write", owner=user.owner)
    agent.post("/v1/remember", {"content": "tea", "path": "p", "bucket": "work"})
    user.store_many(100, "work")
    user.store_many(5, "other")
    stats = user.post("/api/stats", {"namespace": "work"}).json()
    assert (stats["memory_count"], stats["storage_bytes"]) == (101, 5050 + 3)
    assert service.value("SELECT count(*) FROM memory_api.outbox") > 50


def test_the_client_syncs_through_a_backlog(service, user, slow_publishing, url):
    user.store_many(60)
    with Client(url, ApiKey(service.new_key("memory:read", owner=user.owner).key)) as client:
        assert {memory.memory_id for memory in client.memories()} == user.rows().keys()


def test_a_large_truncation_is_published_in_steps(service, user, slow_publishing):
    other, replica = service.new_user(), Replica(user)
    other.store_many(150)
    user.store_many(150)
    replica.poll()
    other.walk()
    service.db.execute("TRUNCATE vector_entries")
    assert user.page(after=replica.cursor)["has_more"]
    user.store("in between")
    service.db.execute("TRUNCATE vector_entries")
    user.store("since")
    assert len(replica.poll().deleted_ids) == 150
    assert (list(replica.memories), other.walk().ids) == (["since"], [])


def test_readers_who_share_a_backlog_are_never_refused(user):
    user.store_many(20_000)
    with ThreadPoolExecutor(4) as threads:
        walks = list(threads.map(lambda _: user.walk("namespaces"), range(4)))
    assert [walk.all("namespaces")[0]["memory_count"] for walk in walks] == [20_000] * 4


def test_a_rewrite_of_the_relayers_table_does_not_look_like_deletions(service, user):
    user.store("m")
    replica, migration = Replica(user), service.writer()
    replica.poll()
    user.store("m", blob_size_bytes=1)
    break_sql(service, "publish_outbox", "50ms", "20s")
    migration.execute("ALTER TABLE vector_entries ADD extra float DEFAULT random()")
    with ThreadPoolExecutor(1) as thread:
        publishing = thread.submit(service.publish)
        eventually(lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        migration.commit()
        publishing.result()
    assert replica.poll().ids == ["m"]


@pytest.mark.parametrize("is_writing", [*slow(False), True])
def test_polls_and_publishing_stay_flat_under_an_old_snapshot(
    service, user, old_snapshot, is_writing
):
    if is_writing:
        user.store(db=old_snapshot)
    db = service.writer(autocommit=True)

    def costs():
        """The least of several, since some of them also split a page or move the mark."""
        samples = [(user.store(), poll_cost(db, user), poll_cost(db, user))[1:] for _ in range(40)]
        return [min(column) for column in zip(*samples, strict=True)]

    costs()
    early = costs()
    db.execute(
        f"""DO $$BEGIN FOR n IN 1..3000 LOOP
                INSERT INTO vector_entries (id, owner, blob_id) VALUES (n, '{user.owner}', 'b');
                COMMIT;
                PERFORM routines.publish_outbox('{user.owner}');
                COMMIT;
            END LOOP; END$$"""
    )
    # Each index has grown by a level.
    assert all(late <= 2 * first for first, late in zip(early, costs(), strict=True))


def test_each_batch_of_a_backlog_costs_the_same_under_an_old_snapshot(service, user, old_snapshot):
    break_sql(service, "publish_outbox", "100 milliseconds", "0")
    break_sql(service, "publish_outbox", ":= 2000", ":= 5")
    user.store_many(6000)
    batch = f"SELECT routines.publish_outbox('{user.owner}')"
    costs = [blocks_read(service.db, batch) for _ in range(1000)]
    assert min(costs[-20:]) <= 1.5 * min(costs[100:120])


def test_a_poll_does_not_step_over_a_large_write_that_has_yet_to_commit(service, user):
    skip_link_checks(service)
    user.store()
    quiet = min(poll_cost(service.db, user) for _ in range(3))
    user.store_many(10_000, db=service.writer())
    assert poll_cost(service.db, user) <= quiet + 10
    service.new_user().store()
    assert poll_cost(service.db, user) <= quiet + 10


@pytest.mark.parametrize("shift", [-500, 10**9])
def test_a_restore_onto_a_server_with_other_transaction_ids_loses_nothing(
    service, user, slow_publishing, shift
):
    replica = Replica(user)
    user.store_many(50)
    replica.poll()
    user.store_many(30)
    service.db.execute(
        f"UPDATE memory_api.outbox SET transaction_id = transaction_id + {shift};"
        "UPDATE memory_api.outbox_marks SET server_started_at = 'epoch',"
        f" unread = multirange(int8range(lower(unread) + {shift}, NULL))"
    )
    for _ in range(2):
        user.store()
        replica.assert_current()
