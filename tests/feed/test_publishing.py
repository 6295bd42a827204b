"""Any SQL writer, in any order of commits, reaches the feed, and is never made to fail."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import psycopg
import pytest

from tests.support.plans import plans_of, rows_read
from tests.support.service import Replica

OUTBOX = "SELECT count(*) FROM memory_api.outbox"


def assert_published_exactly(service, *users):
    for user in users:
        Replica(user, limit=500).assert_current()
    assert service.operate("verify")["examples"] == []


def test_a_commit_that_lands_late_is_still_delivered(service, user):
    slow = service.writer()
    user.store("started first", slow)
    user.store("committed first")
    replica = Replica(user)
    assert replica.poll().ids == ["committed first"]
    slow.commit()
    assert replica.poll().ids == ["started first"]


def test_overlapping_writers_leave_a_polling_replica_equal_to_the_table(service, user):
    commit_order = []

    def write(number):
        chance, db = random.Random(number), service.writer()
        for _ in range(40):
            started = time.monotonic()
            memory_id = f"{number}-{chance.randrange(15)}"
            if chance.random() < 0.25:
                user.delete(memory_id, db)
            else:
                size = chance.randrange(1000)
                user.store(memory_id, db, namespace=chance.choice("abc"), blob_size_bytes=size)
            time.sleep(chance.random() * 0.02)
            db.commit()
            commit_order.append(started)

    replica = Replica(user, limit=7)
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, number) for number in range(6)]
        while not all(writer.done() for writer in writers):
            replica.poll()
        for writer in writers:
            writer.result()

    assert commit_order != sorted(commit_order)
    replica.assert_current()
    assert_published_exactly(service, user)


def test_a_change_that_clients_cannot_see_publishes_nothing(service, user):
    user.store("m", blob_size_bytes=5)
    memories, namespaces = user.walk().cursor, user.walk("namespaces").cursor

    user.store("m", blob_size_bytes=5, embedding="[1,2]", plaintext="secret")
    service.db.execute("UPDATE vector_entries SET updated_at = now(), expiry_synced_at = now()")
    db = service.writer()
    user.delete(user.store(db=db), db)
    user.store("m", db, blob_size_bytes=6)
    user.store("m", db, blob_size_bytes=5)
    db.commit()

    walk = user.walk(after=memories)
    assert (walk.ids, walk.deleted_ids) == ([], [])
    assert user.page("namespaces", namespaces)["namespaces"] == []


@pytest.mark.parametrize(
    "change",
    ["blob_id = 'other'", "blob_size_bytes = 9", "importance = 0.2", "agent_id = 'a'",
     "package_id = 'p'", "end_epoch = 4", "expires_at = now()", "created_at = 'epoch'"],
)  # fmt: skip
def test_a_visible_change_is_sent_even_if_its_writer_left_updated_at_alone(service, user, change):
    user.store("m")
    cursor = user.walk().cursor
    service.db.execute(f"UPDATE vector_entries SET {change}")
    assert user.walk(after=cursor).ids == ["m"]


def expiry_checker(user):
    """Gives a function that rewrites a memory's expiry, and says whether it was sent again."""
    replica = Replica(user)

    def resent(hours, end_epoch=5):
        user.store("m", end_epoch=end_epoch, expires_at=user.service.now() + timedelta(hours=hours))
        sent = replica.poll().ids == ["m"]
        assert user.page()["memories"] == [replica.memories["m"]], "a value changed silently"
        return sent and replica.memories["m"]["status"]

    return resent


def test_the_relayers_daily_drift_is_never_news(service, user):
    resent = expiry_checker(user)
    assert resent(24 * 28) == "active"
    for _ in range(13):
        service.pass_time(hours=24, minutes=5)
        assert not resent(24 * 28)
    assert not resent(24 * 14), "a new epoch has begun"
    assert resent(24 * 14, end_epoch=6) == "active"


def test_a_drifting_date_is_news_when_it_turns_the_status_for_real(user):
    resent = expiry_checker(user)
    assert [resent(hours) for hours in (50, -1, 0.01, -30, 23, 500)] == [
        "active", "expired", False, False, False, "active",
    ]  # fmt: skip


def test_a_date_with_no_end_epoch_is_news_past_a_day(user):
    resent = expiry_checker(user)
    assert [resent(hours, None) for hours in (2, 15, 25, 28)] == ["active", False, False, "active"]


def test_updated_at_is_when_the_row_changed_however_late_it_is_published(service, user):
    user.store("gone")
    cursor = user.walk().cursor
    before = service.now()
    user.store("m", updated_at="2020-01-01")
    user.delete("gone")
    after = service.now()
    service.pass_time(days=3)

    page = user.page(after=cursor)
    changed = datetime.fromisoformat(page["memories"][0]["updated_at"])
    assert before < changed < datetime.fromisoformat(page["deleted"][0]["deleted_at"]) < after


def test_a_memory_that_changes_owner_or_id_is_deleted_for_those_who_had_it(service, user):
    other = service.new_user()
    user.store("moves")
    user.store("renamed")
    mine, theirs = Replica(user), Replica(other)
    mine.poll()
    other.store("moves")
    service.db.execute("UPDATE vector_entries SET id = 'new name' WHERE id = 'renamed'")

    walk = mine.poll()
    assert (walk.ids, walk.deleted_ids) == (["new name"], ["moves", "renamed"])
    assert theirs.poll().ids == ["moves"]


def test_rollbacks_and_savepoints_publish_only_what_was_committed(service, user):
    db = service.writer()
    user.store("rolled back", db)
    db.rollback()
    db.execute("SAVEPOINT first")
    user.store("undone first", db)
    db.execute("ROLLBACK TO first")
    user.store("kept", db)
    db.execute("SAVEPOINT second")
    user.delete("kept", db)
    db.execute("ROLLBACK TO second; RESET ALL")
    user.store("kept too", db)
    db.commit()

    walk = user.walk()
    assert (walk.ids, walk.deleted_ids) == (["kept", "kept too"], [])
    assert service.value(OUTBOX) == 0


def test_copy_merge_bulk_changes_and_truncate(service, user):
    other = service.new_user()
    replica = Replica(user, limit=500)
    with service.db.cursor().copy("COPY vector_entries (id, owner, blob_id) FROM STDIN") as rows:
        for number in range(5500):
            rows.write_row((number, (user if number % 5 == 0 else other).owner, "b"))
    for statement in (
        "UPDATE vector_entries SET namespace = right(id, 2), blob_size_bytes = length(id)",
        """MERGE INTO vector_entries v USING generate_series(5400, 5600) n ON v.id = n::text
           WHEN MATCHED AND n % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET blob_id = 'merged'
           WHEN NOT MATCHED THEN INSERT (id, owner, blob_id) VALUES (n, 'someone', 'b')""",
        "TRUNCATE vector_entries",
    ):
        replica.assert_current()
        service.db.execute(statement)
        assert service.operate("verify")["examples"] == []
    replica.assert_current()
    assert replica.memories == {}


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_overlapping_writers_at_stricter_isolation_all_commit_and_arrive(service, user, isolation):
    user.store("deleted")
    user.store("moved")
    writers = [service.writer() for _ in range(3)]
    for number, db in enumerate(writers):
        db.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        db.execute(
            "INSERT INTO vector_entries (id, owner, blob_id) VALUES (%s, %s, 'b')",
            (number, user.owner),
        )
    for db in reversed(writers):
        db.commit()
    writers[0].execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
    user.delete("deleted", writers[0])
    user.store("moved", writers[0], namespace="b")
    writers[0].commit()

    assert user.post("/api/stats", {}).json()["memory_count"] == 3
    assert_published_exactly(service, user)
    assert service.value(OUTBOX) == 0


def test_stamps_rise_even_if_the_clock_steps_back(service, user):
    user.store("first")
    replica = Replica(user)
    replica.poll()
    service.pass_time(hours=-1)
    user.store("second")
    assert replica.poll().ids == ["second"]


def test_any_value_that_the_columns_accept_gives_valid_json(service, user):
    awkward = '"\\\n\x01\u2028é😀 </script> %s'
    noise = random.Random(1).randbytes(1250).hex()
    user.store(awkward, namespace=awkward, blob_id=awkward, agent_id=awkward, package_id="")
    user.store(noise, namespace=noise[::-1], agent_id=noise * 40)
    user.store("", namespace="", blob_id="", end_epoch=-(2**31), blob_size_bytes=-(2**63))
    for number, importance in enumerate(
        ["NaN", "Infinity", "-Infinity", "1", "1e-40", "3e38", "-0", "1e6"]
    ):
        user.store(f"real {number}", importance=importance, blob_size_bytes=2**63 - 1)
    for moment in ("infinity", "-infinity", "0044-03-15 BC", "200000-01-01"):
        user.store(moment, created_at=moment, updated_at=moment, expires_at=moment)
    service.db.execute("INSERT INTO vector_entries (id, owner, blob_id) VALUES ('x', '', '')")
    service.publish()
    assert service.value(OUTBOX) == 0

    replica = Replica(user, limit=1)
    replica.assert_current()
    shown = [replica.memories[f"real {number}"]["importance"] for number in range(8)]
    assert shown == [None, None, None, 1.0, 1e-40, 3e38, 0.0, 1e6]
    assert all(isinstance(value, float) for value in shown[3:])
    assert replica.memories["infinity"]["expires_at"] == "9999-12-31T23:59:59Z"
    assert replica.memories["0044-03-15 BC"]["status"] == "expired"
    totals = {
        n["name"]: n["storage_used"] for n in user.walk("namespaces", limit=1).all("namespaces")
    }
    assert totals == {awkward: 0, noise[::-1]: 0, "": -(2**63), "default": 8 * (2**63 - 1)}


def test_a_writer_that_switches_ordinary_triggers_off_is_still_seen(service, user):
    db = service.writer(options="-c session_replication_role=replica")
    user.store("m", db)
    db.commit()
    assert user.walk().ids == ["m"]


def test_a_fault_in_publishing_does_not_fail_the_writer_or_lose_its_change(service, user):
    service.db.execute("ALTER TABLE memory_api.feed ADD CONSTRAINT broken CHECK (false)")
    user.store("m")
    assert user.get().status_code == 500
    service.db.execute("ALTER TABLE memory_api.feed DROP CONSTRAINT broken")
    assert user.walk().ids == ["m"]


def test_a_writers_own_failure_at_commit_publishes_nothing(service, user):
    service.db.execute("CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    db = service.writer()
    user.store("m", db)
    db.execute("INSERT INTO once VALUES (1), (1)")
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.commit()
    assert user.page()["next_cursor"] is None


def test_plans_made_on_empty_tables_do_a_few_look_ups_for_each_row(service, user):
    rows = 400
    db = service.writer(autocommit=True)
    db.execute("VACUUM ANALYZE")
    publish = f"SELECT routines.publish_outbox('{user.owner}')"
    for namespace in "ab":
        user.store("first", namespace=namespace)
        db.execute(publish)
    user.store_many(rows - 1, db=db)
    user.store("first")
    assert rows <= max(rows_read(plans_of(db, publish))) <= 2 * rows
    db.execute("UPDATE vector_entries SET namespace = id")
    assert rows <= max(rows_read(plans_of(db, publish))) <= 2 * rows


def test_readers_publish_even_where_repeatable_read_is_the_default(service, user):
    default = "default_transaction_isolation = 'repeatable read'"
    service.db.execute(f"ALTER DATABASE {service.db.info.dbname} SET {default}")
    db = service.writer(autocommit=True)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            user.store_many(20, db=db)
            assert {reply.status_code for reply in pool.map(user.get, [None] * 3)} == {200}
    assert_published_exactly(service, user)
