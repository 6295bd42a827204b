"""`attach --dry-run`: it tells what `attach` would do, and leaves no trace."""

import json
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from memory_api.admin import attach_plan, rehearsal, run_step
from memory_api.db.connection import database
from memory_api.relayer import sampling
from memory_api_cli.local import servers
from tests.support.command import run

BACKENDS = """
    SELECT ARRAY(SELECT pid FROM pg_stat_activity
                 WHERE datname = current_database() AND backend_type = 'client backend')
"""


def dry_run(service, *words):
    return run("attach", "--dry-run", *words, "--database-url", service.database_url)


def plan(service):
    return json.loads(dry_run(service, "--json").stdout)


def everything(service):
    """Definitions, rights, rows and sequences. pg_dump adds a random key behind a backslash."""
    program = servers.postgres_folder() / "pg_dump"
    text = subprocess.check_output([program, service.database_url], text=True)
    return [line for line in text.splitlines() if not line.startswith("\\")]


def test_before_any_migration_it_counts_and_estimates_and_changes_nothing(service, user):
    user.store_many(30)
    service.db.execute("INSERT INTO memory_tombstones VALUES ('gone', 'o', 'n', 'b')")
    before = everything(service)

    result = dry_run(service)
    assert result.exit_code == 0
    for said in (
        "Create or update the memory_api schema",
        "triggers on public.vector_entries",
        "about 30 memories and 1 tombstones",
        "That would take about",
    ):
        assert said in result.stdout
    assert everything(service) == before


def test_it_tells_each_state_of_the_link_and_changes_none(service, user, small_steps):
    def planned():
        before = everything(service)
        found = plan(service)
        assert everything(service) == before
        return found["action"], found["fault"], found["migrations"], bool(found["estimate"])

    user.store_many(6)
    service.operate("migrate")
    assert planned() == ("attach", None, [], True)
    run_step(database(), "attach", {})
    assert planned() == ("resume", None, [], True)
    service.operate("attach")
    assert planned() == ("nothing", None, [], False)
    service.db.execute("ALTER TABLE vector_entries DISABLE TRIGGER USER")
    assert planned() == ("mend", "relayer_triggers_missing", [], True)


@pytest.mark.parametrize("attached_before", [False, True])
def test_it_waits_for_no_writer_and_its_trial_holds_no_lock_on_what_exists(
    service, user, monkeypatch, attached_before
):
    user.store_many(5)
    if attached_before:
        service.operate("attach")
        service.db.execute("ALTER TABLE vector_entries DISABLE TRIGGER USER")
    writer = service.writer()
    user.store("uncommitted", writer)
    monkeypatch.setattr(attach_plan, "LONG_WRITER_SECONDS", 0)
    # Joined with pg_class, this leaves out the trial's own tables, which are not committed.
    locked = """
        SELECT ARRAY(SELECT relname::text FROM pg_locks JOIN pg_class ON pg_class.oid = relation
                     WHERE pid = %s AND relnamespace <> 'pg_catalog'::regnamespace
                       AND relnamespace <> 'pg_toast'::regnamespace)
    """
    held, copy_batch = [], rehearsal.copy_batch

    def look_and_copy(connection):
        held.append(service.value(locked, connection.info.backend_pid))
        return copy_batch(connection)

    monkeypatch.setattr(rehearsal, "copy_batch", look_and_copy)
    result = dry_run(service)
    assert (result.exit_code, held[-1]) == (0, [])
    assert f"process {writer.info.backend_pid} has a long transaction" in result.stderr


def test_it_refuses_what_attach_would_refuse(service):
    service.operate("attach")
    service.db.execute(
        "CREATE SCHEMA other; CREATE TABLE other.vector_entries (LIKE vector_entries INCLUDING ALL)"
    )
    second = dry_run(service, "--schema", " other ")
    assert (second.exit_code, "already follows public." in second.stderr) == (1, True)
    service.db.execute("ALTER TABLE vector_entries DROP agent_id")
    broken = dry_run(service)
    assert (broken.exit_code, "has no column agent_id" in broken.stderr) == (1, True)


def test_a_login_that_could_not_attach_is_told_what_it_lacks(service):
    name = service.db.info.dbname
    service.db.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'pw'")
    url = f"{service.database_url}?user={name}"
    try:
        said = run("attach", "--dry-run", "--database-url", url).stderr
    finally:
        service.db.execute(f"DROP ROLE {name}")
    assert f"GRANT CREATE ON DATABASE {name} TO {name}" in said
    assert "triggers need the rights of" in said

    url = f"{service.database_url}?options=-cdefault_transaction_read_only%3Don"
    assert "is read-only" in run("attach", "--dry-run", "--database-url", url).stderr


def test_a_table_without_the_index_is_not_sampled(service, user):
    user.store()
    service.db.execute("DROP INDEX idx_vector_entries_owner_updated_id")
    result = dry_run(service)
    assert "no index on (owner, updated_at, id)" in result.stderr
    assert (result.exit_code, "cannot be estimated" in result.stdout) == (0, True)


def test_odd_names_and_values_are_sampled(service, user):
    user.store("it's 100%", updated_at="infinity", importance="NaN", namespace="memory_api")
    service.db.execute(
        'CREATE SCHEMA "memory_api 5%"; ALTER TABLE vector_entries SET SCHEMA "memory_api 5%"'
    )
    found = json.loads(dry_run(service, "--json", "--schema", "memory_api 5%").stdout)
    assert (found["rows"], found["estimate"]["rows_sampled"]) == (1, 1)


def test_a_large_table_is_counted_from_a_share_of_it_whatever_its_statistics_say(
    service, user, monkeypatch
):
    service.db.execute("ALTER TABLE vector_entries SET (fillfactor = 10, autovacuum_enabled = off)")
    user.store_many(10)
    service.db.execute("ANALYZE vector_entries")
    user.store_many(3000)
    monkeypatch.setattr(sampling, "PAGES", 300)
    assert service.value("SELECT pg_relation_size('vector_entries') / 8192") > 600
    assert sampling.count_rows(service.db, "vector_entries") == pytest.approx(3010, rel=0.25)


class ProcessorClock:
    """Counts the work of this process and of its database's backends, and no one else's."""

    def __init__(self, service):
        self._service, self._backends = service, {}

    def perf_counter(self):
        for pid in self._service.value(BACKENDS):
            with suppress(psutil.NoSuchProcess):
                self._backends[pid] = sum(psutil.Process(pid).cpu_times()[:2])
        return time.process_time() + sum(self._backends.values())


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "owners"), [(30_000, 10_000), (300_000, 100)])
def test_the_estimate_is_near_the_time_that_attach_takes(service, monkeypatch, rows, owners):
    clock = ProcessorClock(service)
    monkeypatch.setattr(rehearsal, "time", clock)
    service.db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id)"
        " SELECT gen_random_uuid(), md5((n %% %s)::text), 'blob' FROM generate_series(1, %s) n",
        (owners, rows),
    )
    service.db.execute("VACUUM ANALYZE vector_entries")
    estimate = plan(service)["estimate"]["seconds"]
    started = clock.perf_counter()
    service.operate("attach")
    assert 1 / 3 < estimate / (clock.perf_counter() - started) < 3
