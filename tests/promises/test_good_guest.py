"""Good guest: whatever fails on our side, a relayer's writes commit and its rows stay its own."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from memory_api_cli.local.ledger import FIRST_EPOCH, Blob
from tests.promises.sabotage import break_sql
from tests.promises.verdict import Broken, caught, require
from tests.support.command import eventually
from tests.support.service import Replica, b64

# A row's system columns change when it is rewritten or locked, even to the same values.
RELAYER_ROWS = """
    SELECT array(SELECT (t, ctid, xmin, xmax)::text FROM vector_entries t
                 UNION ALL SELECT (t, ctid, xmin, xmax)::text FROM memory_tombstones t ORDER BY 1)
"""


def require_success(write):
    try:
        write()
    except psycopg.Error as error:
        raise Broken(f"Good guest: a relayer's write failed: {error}") from error


def impatient_writer(service):
    """Any wait for a lock fails it."""
    return service.writer(options="-c lock_timeout=50ms")


def check_no_wait(service, user):
    """Everything of ours is locked, but for the two tables that the trigger appends to."""
    user.store("first")
    service.publish()
    holder, writer = service.writer(), impatient_writer(service)
    holder.execute("SELECT routines.lock_owner(%s)", (user.owner,))
    tables = service.value(
        "SELECT string_agg('memory_api.' || tablename, ', ') FROM pg_tables"
        " WHERE schemaname = 'memory_api' AND tablename NOT IN ('outbox', 'incidents')"
    )
    holder.execute(f"LOCK {tables}")

    def write():
        user.store("m", writer)
        user.store("m", writer, blob_id="changed")
        user.delete("first", writer)
        writer.execute("TRUNCATE vector_entries")
        user.store("last", writer)
        writer.commit()

    require_success(write)
    holder.rollback()
    Replica(user).assert_current()


def check_column_change(service, change):
    writer = service.writer(autocommit=True)
    statements = (
        "INSERT INTO vector_entries SELECT * FROM spare",
        "UPDATE vector_entries SET blob_id = 'changed'",
        "DELETE FROM vector_entries",
    )
    service.new_user().store()
    writer.execute("CREATE TABLE spare AS SELECT * FROM vector_entries; DELETE FROM vector_entries")
    # Once before the change, so that the triggers' plans are cached.
    for statement in statements:
        writer.execute(statement)
    for table in ("vector_entries", "spare"):
        service.db.execute(change.format(table))
    for statement in statements:
        require_success(partial(writer.execute, statement))


def check_rows_untouched(service, user):
    blob = b64(bytes(range(32)))
    service.ledger.add_blobs(user.owner, [Blob(blob, FIRST_EPOCH + 1)])
    service.db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id) VALUES ('m', %s, %s)", (user.owner, blob)
    )
    service.db.execute(
        "INSERT INTO memory_tombstones VALUES ('gone', %s, 'default', 'b')", (user.owner,)
    )
    before = service.value(RELAYER_ROWS)

    assert service.operate("sweep")["RowsResolved"] == 1
    service.pass_time(days=40)
    for operation in ("sweep", "resync", "detach", "attach", "migrate", "sweep"):
        service.operate(operation)
    service.operate("verify", repair=True)
    assert user.page()["memories"][0]["status"] == "expired"

    require(service.value(RELAYER_ROWS) == before, "Good guest", "a relayer row was changed")


def test_no_operation_changes_or_locks_a_relayer_row(service, user):
    check_rows_untouched(service, user)


def test_a_writer_waits_for_nothing_of_ours(service, user):
    check_no_wait(service, user)


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE {} RENAME owner TO address",
        "ALTER TABLE {} RENAME id TO key",
        "ALTER TABLE {} DROP owner",
        "ALTER TABLE {} DROP id",
        "ALTER TABLE {} DROP importance",
        "ALTER TABLE {} ADD tg_table_schema text, ADD found text, ADD touched text",
        "ALTER TABLE {} ALTER id TYPE uuid USING id::uuid",
        "ALTER TABLE {} ALTER owner TYPE bytea USING owner::bytea",
        "ALTER TABLE {0} ALTER owner DROP NOT NULL; UPDATE {0} SET owner = NULL",
    ],
)
def test_writes_succeed_whatever_happens_to_the_columns_that_we_read(service, change):
    check_column_change(service, change)


def test_checking_constraints_early_and_then_late_cannot_deadlock(service, user):
    service.db.execute(
        "CREATE TABLE jobs (id int PRIMARY KEY); INSERT INTO jobs VALUES (1);"
        "CREATE TABLE steps (job int REFERENCES jobs DEFERRABLE INITIALLY DEFERRED)"
    )
    first, second = service.writer(), impatient_writer(service)
    first.execute("SET CONSTRAINTS ALL IMMEDIATE")
    user.store("a", first)
    first.execute("SET CONSTRAINTS ALL DEFERRED")
    first.execute("INSERT INTO steps VALUES (1)")
    second.execute("SELECT FROM jobs FOR UPDATE")
    user.store("b", second)

    with ThreadPoolExecutor(1) as thread:
        # The first commit now waits for the second, which must not need anything that it holds.
        waiting = thread.submit(require_success, first.commit)
        eventually(lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        require_success(second.commit)
        waiting.result()
    assert service.value("SELECT count(*) FROM memory_api.outbox") == 2
    Replica(user).assert_current()


def test_a_commit_has_no_wait_in_which_a_cancel_could_fail_it(service, user):
    holder, writer = service.writer(), service.writer()
    holder.execute("SELECT routines.lock_owner(%s)", (user.owner,))
    user.store("m", writer)
    cancel_if_waiting = (
        "SELECT pg_cancel_backend(pid) FROM pg_locks WHERE pid = %s AND NOT granted",
        (writer.info.backend_pid,),
    )
    with ThreadPoolExecutor(1) as thread:
        commit = thread.submit(require_success, writer.commit)
        while not commit.done():
            service.db.execute(*cancel_if_waiting)
        commit.result()
    holder.rollback()
    Replica(user).assert_current()


def test_a_transaction_may_turn_read_only_after_its_write(service, user):
    writer = service.writer()
    user.store("m", writer)
    writer.execute("SET TRANSACTION READ ONLY")
    require_success(writer.commit)
    Replica(user).assert_current()


def test_many_statements_use_up_no_subtransactions(service, user):
    writer = service.writer()
    for _ in range(70):
        user.store(db=writer)
    [(writers,)] = writer.execute("SELECT count(DISTINCT xmin::text) FROM memory_api.outbox")
    assert writers == 1


def test_serializable_writers_do_not_conflict_through_our_tables(service, user):
    writers = [service.writer() for _ in range(3)]
    for number, writer in enumerate(writers):
        writer.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        user.store(f"m{number}", writer)
    user.store("meanwhile")

    for writer in writers:
        require_success(writer.commit)

    Replica(user).assert_current()


def test_the_checker_catches_a_trigger_that_takes_the_owners_lock(service, user):
    locking = "PERFORM routines.lock_owner(address) FROM memory_api.owners; IF NOT FOUND"
    break_sql(service, "note_changes", "IF NOT FOUND", locking)

    with caught("Good guest"):
        check_no_wait(service, user)


def test_the_checker_catches_an_error_that_reaches_the_writer(service):
    break_sql(service, "note_changes", "WHEN undefined_column", "WHEN lock_not_available")

    with caught("Good guest"):
        check_column_change(service, "ALTER TABLE {} DROP owner")


def test_the_checker_catches_a_sweep_that_locks_relayer_rows(service, user):
    locking = "PERFORM FROM public.vector_entries FOR SHARE; PERFORM routines.lock_owner("
    break_sql(service, "apply_listing", "PERFORM routines.lock_owner(", locking)

    with caught("Good guest"):
        check_rows_untouched(service, user)
