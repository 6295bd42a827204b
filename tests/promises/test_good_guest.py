"""Good guest: whatever fails on our side, a relayer's writes commit and its rows stay its own."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from memory_api_cli.local.ledger import FIRST_EPOCH, Blob
from tests.promises.sabotage import break_sql
from tests.promises.verdict import Broken, caught, require
from tests.support.service import Replica, b64

# A row's system columns change when it is rewritten or locked, even to the same values.
RELAYER_ROWS = """
    SELECT array(SELECT (t, ctid, xmin, xmax)::text FROM vector_entries t
                 UNION ALL SELECT (t, ctid, xmin, xmax)::text FROM memory_tombstones t ORDER BY 1)
"""


def commits(writer):
    try:
        writer.commit()
    except psycopg.Error as error:
        raise Broken(f"Good guest: a relayer's commit failed: {error}") from error


def check_commit_while_publishing_fails(service, user):
    replica, writer = Replica(user), service.writer()
    service.db.execute("ALTER TABLE memory_api.feed ADD CONSTRAINT failing CHECK (false) NOT VALID")
    user.store("m", writer)
    commits(writer)
    service.db.execute("ALTER TABLE memory_api.feed DROP CONSTRAINT failing")
    replica.assert_current()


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


def test_a_write_commits_while_publishing_fails_and_is_published_later(service, user):
    check_commit_while_publishing_fails(service, user)


def test_no_operation_changes_or_locks_a_relayer_row(service, user):
    check_rows_untouched(service, user)


@pytest.mark.parametrize("setting", ["lock_timeout", "statement_timeout"])
def test_a_writers_short_timeout_does_not_fire_while_we_wait(service, user, setting):
    user.store("first")
    holder, writer = service.writer(), service.writer()
    holder.execute("SELECT memory_api.lock_owners(%s)", ([user.owner],))
    user.store("m", writer)
    writer.execute(f"SET {setting} = '300ms'")

    commits(writer)

    holder.rollback()
    Replica(user).assert_current()


def test_serializable_writers_do_not_conflict_through_our_tables(service, user):
    writers = [service.writer() for _ in range(3)]
    for number, writer in enumerate(writers):
        writer.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        user.store(f"m{number}", writer)
    user.store("meanwhile")

    for writer in writers:
        commits(writer)

    Replica(user).assert_current()


def check_opposite_orders(service, user, rounds=5):
    """A circle would be broken by our lock timeout, so its sign is a backlog and not a deadlock."""
    other, together = service.new_user(), threading.Barrier(2)
    # Each holds its first owner for long enough that the other can reach for its own.
    service.db.execute(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NEW; END';"
        "CREATE TRIGGER linger BEFORE INSERT ON memory_api.owners"
        " FOR EACH ROW EXECUTE FUNCTION linger()"
    )

    def write(first, second):
        writer = service.writer()
        for _ in range(rounds):
            first.store(db=writer)
            second.store(db=writer)
            together.wait()
            commits(writer)
            together.wait()
            if writer.execute("SELECT FROM memory_api.backlog").rowcount:
                return

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, (user, other), (other, user)))

    put_off = service.value("SELECT count(*) FROM memory_api.backlog")
    require(put_off == 0, "Good guest", "writers waited in a circle")
    Replica(user).assert_current()
    Replica(other).assert_current()


def test_writers_who_meet_two_owners_in_opposite_orders_never_wait_in_a_circle(service, user):
    check_opposite_orders(service, user)


def test_the_checker_catches_locks_taken_out_of_order(service, user):
    in_order = 'SELECT DISTINCT address COLLATE "C" FROM unnest(addresses) AS address ORDER BY 1'
    shuffled = "SELECT address FROM unnest(addresses) AS address ORDER BY random()"
    break_sql(service, "lock_owners", in_order, shuffled)

    with caught("Good guest"):
        check_opposite_orders(service, user, rounds=30)


def test_checking_constraints_early_does_not_take_the_owners_lock_early(service, user):
    user.store("first")
    writer = service.writer()
    user.store("m", writer)
    for _ in range(3):
        writer.execute("SET CONSTRAINTS ALL IMMEDIATE")

    # A writer who held it and then waited for a row could be the victim of a deadlock.
    assert (
        service.value(
            "SELECT count(*) FROM (SELECT FROM memory_api.owners FOR UPDATE SKIP LOCKED) free"
        )
        == 1
    )
    commits(writer)
    Replica(user).assert_current()


def test_the_checker_catches_an_error_that_reaches_the_writer(service, user):
    break_sql(service, "publish_notes", "WHEN OTHERS", "WHEN lock_not_available")

    with caught("Good guest"):
        check_commit_while_publishing_fails(service, user)


def test_the_checker_catches_a_sweep_that_locks_relayer_rows(service, user):
    locking = "PERFORM FROM public.vector_entries FOR SHARE; PERFORM memory_api.lock_owners("
    break_sql(service, "apply_listing", "PERFORM memory_api.lock_owners(", locking)

    with caught("Good guest"):
        check_rows_untouched(service, user)
