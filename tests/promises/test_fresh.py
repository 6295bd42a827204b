"""Fresh: a walk that ends has all that was committed before it began, and all of it is durable.
The histories check every walk for it too."""

import psutil
import pytest

from memory_api.feed import pages, reading
from tests.promises import outages
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught, require
from tests.support.service import Replica


def require_fresh_or_refused(replica):
    """Follows a walk to its end. Says whether it was served."""
    user, owed = replica.user, replica.user.rows()
    while True:
        response = user.get(user.path(updated_after=replica.cursor, limit=500))
        if response.status_code == 503:
            return False
        page = response.json()
        replica.memories |= {memory["memory_id"]: memory for memory in page["memories"]}
        for tombstone in page["deleted"]:
            replica.memories.pop(tombstone["memory_id"], None)
        replica.cursor = page["next_cursor"]
        if not page["has_more"]:
            require(replica.rows() == owed, "Fresh", "a walk ended without a committed change")
            return True


def check_prepared_transaction(service, user):
    replica, pending = Replica(user), service.writer(autocommit=True)
    pending.execute("BEGIN")
    user.store("prepared", pending)
    pending.execute(f"PREPARE TRANSACTION '{user.owner}'")
    try:
        user.store_many(50)
        assert require_fresh_or_refused(replica)
    finally:
        pending.execute(f"COMMIT PREPARED '{user.owner}'")
    assert require_fresh_or_refused(replica)


def check_large_commit(service, user, monkeypatch):
    monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
    break_sql(service, "publish_outbox", "100 milliseconds", "0")
    replica, bulk = Replica(user), service.writer()
    user.store_many(4100, db=bulk)
    user.store("meanwhile")
    assert require_fresh_or_refused(replica)
    bulk.commit()
    assert require_fresh_or_refused(replica)


def check_locked(service, user, monkeypatch, lock):
    monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
    replica, holder = Replica(user), service.writer()
    user.store()
    replica.poll()
    user.store()
    owed = user.rows()
    monkeypatch.setattr(user, "rows", lambda: owed)
    holder.execute(lock)
    assert not require_fresh_or_refused(replica)
    assert (service.refusal, user.get().headers["retry-after"]) == ("backlog", "5")
    holder.rollback()
    assert require_fresh_or_refused(replica)


def check_lost_triggers(service, user):
    replica = Replica(user)
    user.store()
    replica.poll()
    service.db.execute("DROP TRIGGER memory_api_insert ON vector_entries")
    service.pass_time(seconds=1)
    user.get()
    user.store("unseen")
    assert not require_fresh_or_refused(replica)
    for route in ("browse", "summary", "memories/unseen"):
        assert user.get(user.path(route)).status_code == 503


def test_a_prepared_transaction_hides_no_other_change_and_arrives_when_it_commits(service, user):
    check_prepared_transaction(service, user)


def test_no_walk_ends_while_part_of_a_large_commit_is_unpublished(service, user, monkeypatch):
    check_large_commit(service, user, monkeypatch)


@pytest.mark.parametrize(
    "lock", ["LOCK vector_entries", "SELECT FROM memory_api.owners FOR UPDATE"]
)
def test_a_feed_that_cannot_publish_says_so(service, user, monkeypatch, lock):
    check_locked(service, user, monkeypatch, lock)


def test_a_summary_is_refused_until_all_of_a_large_commit_is_published(service, user, monkeypatch):
    monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
    break_sql(service, "publish_outbox", "100 milliseconds", "0")
    user.store_many(4100)
    refused, served = (user.get(user.path("summary")) for _ in range(2))
    assert (refused.status_code, served.json()["memory_count"]) == (503, 4100)


def test_a_feed_without_its_triggers_says_so(service, user):
    check_lost_triggers(service, user)


def test_the_checker_catches_a_mark_that_passes_a_prepared_transaction(service, user):
    break_sql(service, "move_mark", " - routines.running_transactions(snapshot)", "")
    with caught("Fresh"):
        check_prepared_transaction(service, user)


def test_the_checker_catches_a_waiting_page_that_ends_the_walk(service, user, monkeypatch):
    break_python(monkeypatch, pages._Walk.ending, "if page.behind:", "if False:")
    with caught("Fresh"):
        check_large_commit(service, user, monkeypatch)


def test_the_checker_catches_a_lock_timeout_taken_for_an_empty_outbox(service, user, monkeypatch):
    break_sql(
        service,
        "publish_outbox",
        "WHEN lock_not_available THEN",
        "WHEN lock_not_available THEN RETURN;",
    )
    with caught("Fresh"):
        check_locked(service, user, monkeypatch, "LOCK vector_entries")


def test_the_checker_catches_triggers_that_no_one_looks_at(service, user):
    break_sql(service, "find_relayer_fault", "WHERE mode IS DISTINCT FROM 'O'", "WHERE false")
    with caught("Fresh"):
        check_lost_triggers(service, user)


class TestACrash:
    @pytest.fixture
    def postgres(self, tmp_path):
        # Nothing but a synchronous commit then writes the log out within the test's time.
        options = ("synchronous_commit=off", "wal_writer_delay=10s", "bgwriter_lru_maxpages=0")
        with outages.mortal_postgres(tmp_path / "pg", *options, "autovacuum=off") as server:
            yield server

    @pytest.fixture
    def database_url(self, postgres):
        return postgres.url

    def check(self, service, user, postgres):
        replica = Replica(user)
        for number in range(3):
            service.db.execute("CHECKPOINT")
            # A commit can wake it early, whatever its delay.
            writer = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
            psutil.Process(service.value(writer)).suspend()
            user.store(f"before {number}")
            replica.poll()
            with postgres.killed():
                pass
            service.reconnect()
            user.store(f"after {number}")
            undone = user.page(after=replica.cursor)["must_resync"]
            require(not undone, "No needless resync", "a crash undid what a client was given")
            replica.assert_current()

    def test_undoes_nothing_that_a_client_was_given(self, service, user, postgres):
        self.check(service, user, postgres)

    def test_shows_publishing_that_is_not_durable(self, service, user, postgres):
        break_sql(
            service, "lock_owner", "'synchronous_commit', 'on'", "'synchronous_commit', 'off'"
        )
        with caught("No needless resync"):
            self.check(service, user, postgres)
