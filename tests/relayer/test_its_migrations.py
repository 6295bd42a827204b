"""The relayer changes its own schema, and clients' copies stay right with no operator."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from memory_api.admin import run_step
from memory_api.db.connection import database
from memory_api.feed import outbox, reading, recheck
from memory_api.relayer.inspection import ENTRIES
from tests.promises.sabotage import break_sql
from tests.relayer.test_lost_link import SWAP, command, maintenance_round
from tests.support.command import eventually
from tests.support.marks import seeds
from tests.support.plans import blocks_read
from tests.support.service import Replica

ADD = "INSERT INTO {} (id, owner, blob_id, namespace) VALUES (%s, %s, 'b', %s)"
RECHECK_BEGAN = "SELECT recheck_began_at FROM memory_api.state"
WAITING = """
    SELECT count(*) FROM pg_stat_activity
    WHERE wait_event_type = 'Lock' AND datname = current_database()
"""
UNSEEN = """
    ALTER TABLE vector_entries DISABLE TRIGGER USER; {};
    ALTER TABLE vector_entries ENABLE TRIGGER USER
"""


def partition(service, by, key, *partitions):
    """As a relayer's migration would: a new table takes the old one's rows and its name."""
    service.db.execute(
        f"""ALTER TABLE vector_entries RENAME TO old_entries;
            CREATE TABLE vector_entries (LIKE old_entries INCLUDING DEFAULTS, UNIQUE ({key}))
                PARTITION BY {by};
            CREATE INDEX ON vector_entries (owner, updated_at, id);
            {"".join(f"CREATE TABLE part_{n} PARTITION OF vector_entries {bound};"
                     for n, bound in enumerate(partitions))}
            INSERT INTO vector_entries SELECT * FROM old_entries"""
    )  # fmt: skip


def by_namespace(service):
    partition(service, "LIST (namespace)", "id, namespace", "FOR VALUES IN ('default')",
              "FOR VALUES IN ('work')")  # fmt: skip


def a_second_later(service):
    """When a read checks the link again."""
    service.pass_time(seconds=1)


def assert_healthy(service):
    done = maintenance_round()
    assert (done["FeedBroken"], done["SweepFailures"], service.value(RECHECK_BEGAN)) == (
        0,
        0,
        None,
    ), service.logs[-2]
    assert service.get("/health").status_code == 200
    assert command(service, "verify").exit_code == 0


@pytest.fixture
def replica(service, user):
    for memory_id in ("a", "b", "c"):
        user.store(memory_id, importance=0.3)
    service.operate("attach")
    replica = Replica(user)
    replica.poll()
    return replica


def test_the_dry_run_and_the_link_accept_the_same_columns(service, replica):
    rows = service.db.execute(
        "SELECT name, types::text[], required FROM routines.relayer_columns()"
    )
    assert {name: (set(types), required) for name, types, required in rows} == {
        name: (set(types), required) for name, (types, required) in ENTRIES.items()
    }


@pytest.mark.parametrize("attached", ["before", "after"])
@pytest.mark.parametrize("partitioned", [False, True])
def test_widened_columns_are_served_with_values_that_did_not_fit_before(
    service, user, attached, partitioned
):
    user.store("old", importance=0.3, end_epoch=7)
    if partitioned:
        partition(
            service, "HASH (blob_id)", "id, blob_id", "FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
        )
    replica, writer = Replica(user), service.writer(autocommit=True)
    if attached == "before":
        service.operate("attach")
        writer.execute("UPDATE vector_entries SET blob_size_bytes = 1")
        replica.poll()
    service.db.execute(
        """ALTER TABLE vector_entries ALTER end_epoch TYPE bigint, ALTER importance TYPE float8,
               ALTER blob_size_bytes TYPE numeric, ALTER id TYPE varchar(500),
               ALTER owner TYPE varchar, ALTER namespace DROP NOT NULL"""
    )
    if attached == "after":
        service.operate("attach")
        replica.poll()

    writer.execute(
        "INSERT INTO vector_entries (id, owner, blob_id, namespace, end_epoch, importance)"
        " VALUES ('wide', %s, 'b', NULL, 5000000000, 1e-300)",
        (user.owner,),
    )
    a_second_later(service)
    [wide] = replica.poll().all("memories")
    assert (wide["end_epoch"], wide["importance"], wide["namespace_id"]) == (
        5 * 10**9,
        0,
        "default",
    )
    assert replica.memories["old"]["importance"] == 0.3
    writer.execute("UPDATE vector_entries SET blob_size_bytes = 1e30 WHERE id = 'wide'")
    assert replica.poll().ids == []
    assert_healthy(service)


@pytest.mark.parametrize(
    "statement",
    [
        "VACUUM FULL vector_entries",
        "ALTER TABLE vector_entries ALTER expiry_synced_at TYPE date",
        "ALTER TABLE vector_entries ADD extra uuid DEFAULT gen_random_uuid()",
        "ALTER TABLE vector_entries ALTER blob_id SET STATISTICS 500",
        "ALTER TABLE vector_entries ALTER updated_at SET NOT NULL",
    ],
)
def test_a_migration_that_leaves_our_columns_alone_costs_nothing(service, replica, statement):
    service.db.execute(statement)
    a_second_later(service)
    assert (replica.poll().ids, service.value(RECHECK_BEGAN)) == ([], None)
    assert_healthy(service)


@pytest.mark.parametrize("column", ["embedding", "plaintext"])
def test_retyping_a_column_that_we_never_read_cuts_no_one_off(service, user, replica, column):
    service.db.execute(f"ALTER TABLE vector_entries ALTER {column} TYPE bytea USING NULL")
    a_second_later(service)
    assert (user.page("summary")["memory_count"], replica.poll().ids) == (3, [])
    assert_healthy(service)


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE vector_entries ALTER namespace TYPE text USING upper(namespace)",
        "ALTER TABLE vector_entries ALTER blob_id TYPE text USING upper(blob_id)",
        "ALTER TABLE vector_entries ALTER owner TYPE text USING 'someone else'",
        "ALTER TABLE vector_entries DROP blob_id, ADD blob_id text NOT NULL DEFAULT 'other'",
        UNSEEN.format("DELETE FROM vector_entries WHERE id = 'a'"),
        UNSEEN.format("UPDATE vector_entries SET id = 'new' WHERE id = 'a'"),
    ],
)
@pytest.mark.parametrize("found_by", ["a read", "maintenance"])
def test_rows_that_change_with_no_trigger_reach_clients(service, replica, statement, found_by):
    before = replica.rows()
    service.db.execute(statement)
    if found_by == "maintenance":
        assert_healthy(service)
    else:
        a_second_later(service)
    replica.assert_current()
    assert replica.rows() != before
    assert_healthy(service)


def test_triggers_that_were_enabled_again_come_to_cover_every_writer(service, user, replica):
    service.db.execute(UNSEEN.format("SELECT"))
    quiet = service.writer(options="-c session_replication_role=replica", autocommit=True)
    user.store("before the round", quiet)
    maintenance_round()
    user.store("after it", quiet)
    replica.assert_current()


def test_a_table_that_becomes_partitioned_is_served_after_attach(service, user, replica):
    by_namespace(service)
    assert command(service, "attach", "--dry-run").exit_code == 0
    assert command(service, "attach").exit_code == 0
    assert replica.poll().ids == []
    assert command(service, "detach").stdout == "Detached from public.vector_entries.\n"
    ours = (
        "SELECT array_agg(DISTINCT tgrelid::regclass::text) FROM pg_trigger WHERE tgname ~ '^mem'"
    )
    assert service.value(ours) == ["memory_api.memories"]


def test_a_new_partition_is_followed_from_its_first_row_with_no_recheck(service, user, replica):
    by_namespace(service)
    service.operate("attach")
    service.db.execute("CREATE TABLE later PARTITION OF vector_entries DEFAULT")
    a_second_later(service)
    replica.poll()
    quiet = service.writer(options="-c session_replication_role=replica", autocommit=True)
    quiet.execute(ADD.format("later"), ("new", user.owner, "other"))
    assert (replica.poll().ids, service.value(RECHECK_BEGAN)) == (["new"], None)


def test_a_table_that_is_keyed_by_owner_is_not_scanned_for_each_id(service, user):
    partition(service, "HASH (owner)", "owner, id", "FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    service.operate("attach")

    def cost():
        user.store_many(50)
        return blocks_read(service.db, f"SELECT routines.publish_outbox('{user.owner}')")

    small = min(cost(), cost())
    user.store_many(10_000)
    service.publish()
    service.db.execute("ANALYZE")
    assert min(cost(), cost()) < 2 * small


def test_a_child_table_is_noticed_at_once_and_followed_after_a_round(service, user, replica):
    service.db.execute("CREATE TABLE archive () INHERITS (vector_entries)")
    service.db.execute(ADD.format("archive"), ("first", user.owner, "default"))
    a_second_later(service)
    assert (user.get().status_code, service.refusal) == (503, "relayer_child_unwatched")
    assert command(service, "check").exit_code == 1

    assert_healthy(service)
    service.db.execute(ADD.format("archive"), ("second", user.owner, "default"))
    assert replica.poll().ids == ["first", "second"]


def test_a_child_with_no_index_is_scanned_once_for_a_batch(service, user, replica):
    service.db.execute("CREATE TABLE archive () INHERITS (vector_entries)")
    many = """
        INSERT INTO archive (id, owner, blob_id)
        SELECT %s || n, %s, 'b' FROM generate_series(1, %s) n
    """
    service.db.execute(many, ("old", service.new_user().owner, 5000))
    assert_healthy(service)
    service.db.execute(many, ("new", user.owner, 200))
    one_scan = blocks_read(service.db, "SELECT count(*) FROM archive")
    assert (
        blocks_read(service.db, f"SELECT routines.publish_outbox('{user.owner}')") < 100 * one_scan
    )
    replica.assert_current()
    for arguments in (["check"], ["attach", "--dry-run"]):
        assert "CREATE INDEX CONCURRENTLY ON archive (id)" in command(service, *arguments).output


def test_a_child_that_leaves_and_returns_between_two_checks_is_rechecked(service, user, replica):
    service.db.execute("CREATE TABLE archive () INHERITS (vector_entries)")
    assert_healthy(service)
    service.db.execute(ADD.format("archive"), ("new", user.owner, "default"))
    service.db.execute("ALTER TABLE archive NO INHERIT vector_entries")
    service.publish()
    service.db.execute("ALTER TABLE archive INHERIT vector_entries")
    a_second_later(service)
    assert replica.poll().ids == ["new"]


@pytest.mark.parametrize("ours", ["recheck", "lapses"])
def test_a_migration_that_locks_a_partition_first_is_not_deadlocked(service, user, replica, ours):
    by_namespace(service)
    service.operate("attach")
    service.db.execute("SELECT routines.begin_recheck()")
    service.db.execute("UPDATE memory_api.state SET recheck_progress = '[1, null]'")
    work = {
        "recheck": lambda: recheck.go_on(database(), time.monotonic() + 60),
        "lapses": lambda: database().call("SELECT routines.publish_lapses(true)"),
    }[ours]
    migration = service.writer()
    migration.execute("LOCK part_1")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(work)
        eventually(lambda: waiting.done() or service.value(WAITING))
        migration.execute("LOCK ONLY vector_entries")
        assert isinstance(waiting.exception(), psycopg.errors.LockNotAvailable)


def test_maintenance_does_not_queue_behind_a_childs_writer(service, user, replica):
    service.db.execute("CREATE TABLE archive () INHERITS (vector_entries)")
    long = service.writer()
    long.execute(ADD.format("archive"), ("held", user.owner, "default"))
    assert maintenance_round()["FeedBroken"] == 1
    long.commit()
    assert_healthy(service)
    replica.assert_current()


@pytest.mark.parametrize("seed", seeds(1, 2))
@pytest.mark.parametrize("layout", ["partitions", "children"])
def test_random_writes_and_migrations_leave_every_copy_right(service, replica, layout, seed):
    chance, users = random.Random(seed), [replica.user, service.new_user()]
    replicas = [replica, Replica(users[1], limit=2), Replica(users[0], namespace="work")]
    # Each table that is part of the relayer's, by the namespace that it holds.
    tables, spare = {}, {}
    if layout == "partitions":
        by_namespace(service)
        service.operate("attach")
        tables = {"default": "part_0", "work": "part_1"}
    numbers = iter(range(10**6))

    def execute(statement, *params):
        service.db.execute(statement, params or None)

    def any_table():
        return chance.choice(["vector_entries", *tables.values()])

    def insert():
        name = chance.choice([*tables, *spare, "default"])
        table = spare.get(name) or chance.choice([tables.get(name), None]) or "vector_entries"
        execute(ADD.format(table), f"m{next(numbers)}", chance.choice(users).owner, name)

    def change():
        column, value = chance.choice(
            [("blob_size_bytes", next(numbers)), ("owner", chance.choice(users).owner)]
        )
        execute(f"UPDATE {any_table()} SET {column} = %s WHERE random() < 0.3", value)

    def move():
        execute("UPDATE vector_entries SET namespace = 'work' WHERE random() < 0.1")

    def delete():
        execute(f"DELETE FROM {any_table()} WHERE random() < 0.2")

    def truncate():
        execute(f"TRUNCATE {any_table()}")

    def create():
        name = f"n{next(numbers)}"
        execute(f"CREATE TABLE {name} (LIKE vector_entries INCLUDING DEFAULTS)")
        spare[name] = name
        execute(ADD.format(name), name, users[0].owner, name)

    def join():
        if spare:
            name, table = spare.popitem()
            execute(
                f"ALTER TABLE vector_entries ATTACH PARTITION {table} FOR VALUES IN ('{name}')"
                if layout == "partitions"
                else f"ALTER TABLE {table} INHERIT vector_entries"
            )
            tables[name] = table

    def leave():
        if later := sorted(tables.keys() - {"default", "work"}):
            name = chance.choice(later)
            spare[name] = tables.pop(name)
            execute(
                f"ALTER TABLE vector_entries DETACH PARTITION {name}"
                if layout == "partitions"
                else f"ALTER TABLE {name} NO INHERIT vector_entries"
            )

    def sync():
        a_second_later(service)
        if users[0].get().status_code == 503 or users[1].get().status_code == 503:
            assert service.refusal == "relayer_child_unwatched"
            maintenance_round()
        chance.choice(replicas).assert_current()

    weights = {insert: 10, change: 3, move: 1, delete: 2, truncate: 1, create: 2, join: 3, leave: 2}
    weights |= {sync: 7, maintenance_round: 1}
    execute("SELECT setseed(%s)", seed / 10)
    for event in chance.choices(list(weights), list(weights.values()), k=120):
        event()
    assert_healthy(service)
    for each in replicas:
        each.assert_current()


class TestWhileMending:
    @pytest.fixture
    def owners(self, service, monkeypatch):
        """Three with copies, and one whose first rows come while the link is lost."""
        monkeypatch.setattr(recheck, "OWNERS_PER_BATCH", 1)
        replicas = [Replica(service.new_user()) for _ in range(4)]
        # The step below checks the first.
        replicas.sort(key=lambda each: each.user.owner)
        for each in replicas[:3]:
            each.user.store_many(12)
        service.operate("attach")
        break_sql(service, "publish_outbox", ":= 2000", ":= 5")
        for each in replicas:
            each.poll()
        service.db.execute(SWAP)
        service.db.execute("DELETE FROM vector_entries WHERE blob_size_bytes % 4 = 0")
        service.db.execute("UPDATE vector_entries SET blob_id = 'new' WHERE blob_size_bytes > 9")
        for each in replicas:
            each.user.store_many(7)
        monkeypatch.setattr("memory_api.admin.database.STEP_SECONDS", -1)
        assert run_step(database(), "attach", {}).resume
        return replicas

    def test_an_owner_who_asks_is_served_before_the_rest_are_checked(self, service, owners):
        for each in owners[:1:-1]:
            each.assert_current()
            assert each.user.page("summary")["memory_count"] == len(each.memories)
        assert service.value("SELECT count(*) FROM memory_api.rechecks") < len(owners)
        assert service.get("/health").status_code == 200

    def test_maintenance_finishes_for_those_who_do_not_ask(self, service, owners):
        assert not recheck.go_on(database(), time.monotonic() + 60).out_of_time
        assert service.value(RECHECK_BEGAN) is None
        for each in owners:
            each.assert_current()

    def test_an_owner_who_cannot_be_checked_holds_up_no_one(self, service, owners, monkeypatch):
        monkeypatch.setattr(outbox, "MOST_IDLE_CALLS", 2)
        holder = service.writer()
        holder.execute("SELECT routines.lock_owner(%s)", (owners[1].user.owner,))
        assert recheck.go_on(database(), time.monotonic() + 60).failures
        assert service.value("SELECT count(*) FROM memory_api.rechecks WHERE pass IS NULL") == 3
        holder.rollback()
        assert not recheck.go_on(database(), time.monotonic() + 60).failures
        assert service.value(RECHECK_BEGAN) is None
        owners[1].assert_current()

    def test_no_walk_ends_before_its_owner_is_checked(self, service, owners, monkeypatch):
        monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
        break_sql(service, "publish_outbox", "100 milliseconds", "0")
        *waiting, _ = owners[2].poll().pages
        assert waiting
        assert owners[2].rows() == owners[2].user.rows()

    def test_a_second_loss_checks_those_who_were_done_again(self, service, owners):
        owners[0].assert_current()
        service.db.execute(UNSEEN.format("UPDATE vector_entries SET blob_id = 'newer'"))
        a_second_later(service)
        owners[0].assert_current()
