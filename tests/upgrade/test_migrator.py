"""The migrator, with made-up migrations and routines added to the real ones."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.admin.step import OperatorError
from memory_api.db import locks, migrate, release, store
from memory_api.db.commands import ById
from memory_api.db.connection import connect
from tests.support.command import eventually, run

OVERLOADS = "SELECT array_agg(pg_get_function_arguments(oid)) FROM pg_proc WHERE proname = 'extra'"
SCHEMAS = "SELECT array_agg(nspname) FROM pg_namespace WHERE nspname ~ '^memory_api_'"
INDEX_IS_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'memory_api.by_n'::regclass"


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    folder = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(migrate, "MIGRATIONS", folder)
    return folder


@pytest.fixture
def add_routine(monkeypatch):
    """Makes this process another release, and gives the name of its schema."""
    real = release.source()

    def add(text):
        monkeypatch.setattr(release, "source", lambda: real + text)
        release.schema.cache_clear()
        return release.schema()

    yield add
    release.schema.cache_clear()


@pytest.fixture
def numbers(service, migrations):
    (migrations / "9000_numbers.sql").write_text(
        "CREATE TABLE memory_api.numbers AS SELECT n, 0 AS doubled FROM generate_series(1, 25) n"
    )
    service.operate("migrate")


def add_index(migrations, unique=""):
    (migrations / "9001_by_n.index.sql").write_text(
        f"CREATE {unique} INDEX CONCURRENTLY IF NOT EXISTS by_n ON memory_api.numbers (n)"
    )


def test_migrating_twice_or_in_a_rollback_changes_nothing(service, add_routine):
    assert service.operate("migrate")["applied"] == []
    add_routine("-- the next release")
    assert service.operate("migrate")["applied"] == ["routines"]
    service.db.execute("INSERT INTO memory_api.migrations VALUES ('9999_later', '')")
    add_routine("")
    assert service.operate("migrate")["applied"] == []


def test_a_release_that_a_later_one_has_left_behind_says_so(service, add_routine):
    service.db.execute("INSERT INTO memory_api.migrations VALUES ('9999_later', '')")
    add_routine("-- never installed")
    with pytest.raises(OperatorError, match=r"A later release .* 9999_later"):
        service.operate("migrate")


def test_an_edited_migration_is_refused_by_name_and_nothing_is_applied(service, migrations):
    with (migrations / "0002_expiry.sql").open("a") as file:
        file.write("-- edited")
    (migrations / "9000_new.sql").write_text("CREATE TABLE memory_api.new ()")
    for command in ("migrate", "check"):
        result = run(command, "--database-url", service.database_url)
        assert (result.exit_code, "0002_expiry has been edited" in result.output) == (1, True)
    assert service.value("SELECT to_regclass('memory_api.new')") is None


def test_the_serving_release_keeps_its_routines_through_any_number_of_failed_deploys(
    service, add_routine
):
    def deploy(number, *, serves):
        schema = add_routine(f"CREATE FUNCTION routines.extra() RETURNS integer RETURN {number};")
        service.operate("migrate")
        if serves:
            service.operate("sweep")
        return schema

    serving = deploy(1, serves=True)
    failed = [deploy(number, serves=False) for number in range(2, 6)]
    assert service.value(f"SELECT {serving}.extra()") == 1
    assert sorted(service.value(SCHEMAS)) == sorted([serving, *failed])

    latest = [deploy(6, serves=True), deploy(7, serves=False)]
    assert sorted(service.value(SCHEMAS)) == sorted(latest)


def test_a_request_that_an_upgrade_overtakes_ends_in_its_own_release(
    service, add_routine, monkeypatch
):
    monkeypatch.setattr(store, "REQUEST_SECONDS", 60)
    routines = """
        CREATE FUNCTION routines.name() RETURNS text RETURN '"{}"';
        CREATE FUNCTION routines.slow(owner text, command routines.by_id) RETURNS text
        LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_advisory_xact_lock(7); RETURN routines.name(); END $$;
    """
    add_routine(routines.format("old"))
    service.operate("migrate")
    service.db.execute("SELECT pg_advisory_lock(7)")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(store.run, str, "slow", "0x1", ById(uuid.uuid4(), None))
        try:
            eventually(lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
            add_routine(routines.format("new"))
            service.operate("migrate")
        finally:
            service.db.execute("SELECT pg_advisory_unlock(7)")
    assert answer.result() == "old"


def test_our_schema_can_be_dropped_and_made_again(service, user):
    service.db.execute("DROP SCHEMA memory_api CASCADE")
    user.store("m")
    service.operate("attach")
    assert user.walk().ids == ["m"]


def test_steps_run_before_with_and_after_the_routines_as_their_endings_say(
    service, migrations, add_routine
):
    add_routine("CREATE FUNCTION routines.extra() RETURNS integer RETURN 1;")
    for name in ("9001_last.cleanup.sql", "9002_middle.switch.sql"):
        (migrations / name).write_text("SELECT routines.extra()")
    (migrations / "9003_first.sql").write_text("SELECT 1")
    applied = service.operate("migrate")["applied"]
    assert applied == ["9003_first", "routines", "9002_middle", "9001_last"]


def test_a_failed_switch_installs_nothing(service, migrations, add_routine):
    add_routine("CREATE FUNCTION routines.extra() RETURNS integer RETURN 1;")
    (migrations / "9000_fails.switch.sql").write_text("SELECT 1 / 0")
    with pytest.raises(OperatorError, match="division by zero"):
        service.operate("migrate")
    assert service.value(OVERLOADS) is None


def test_an_index_is_built_while_its_table_is_written_and_two_migrators_run(
    service, migrations, numbers
):
    add_index(migrations)
    older = service.writer()
    older.execute("INSERT INTO memory_api.numbers VALUES (26)")

    def apply():
        with connect(service.database_url) as connection:
            return migrate.migrate(connection)

    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(apply) for _ in range(2)]
        eventually(lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        service.db.execute("SET lock_timeout = '1s'; INSERT INTO memory_api.numbers VALUES (27)")
        older.commit()
    assert sorted(each.result() for each in runs) == [[], ["9001_by_n", "routines"]]
    assert service.value(INDEX_IS_VALID)


def test_a_half_built_index_is_built_again(service, migrations, numbers):
    add_index(migrations, "UNIQUE")
    service.db.execute("INSERT INTO memory_api.numbers VALUES (1, -1)")
    with pytest.raises(OperatorError, match="could not create unique index"):
        service.operate("migrate")
    assert not service.value(INDEX_IS_VALID)
    service.db.execute("DELETE FROM memory_api.numbers WHERE doubled = -1")
    service.operate("migrate")
    assert service.value(INDEX_IS_VALID)


def test_a_backfill_commits_batch_by_batch_and_is_finished_by_a_second_run(
    service, migrations, numbers, monkeypatch
):
    monkeypatch.setattr(locks, "ATTEMPTS", 1)
    (migrations / "9001_double.backfill.sql").write_text(
        """WITH filled AS (
               UPDATE memory_api.numbers SET doubled = 2 * n
               WHERE n - coalesce(%(after)s::integer, 0) BETWEEN 1 AND 10 RETURNING n)
           SELECT max(n) FROM filled"""
    )
    filled = "SELECT count(*) FROM memory_api.numbers WHERE doubled = 2 * n"
    holder = service.writer()
    holder.execute("SELECT FROM memory_api.numbers WHERE n = 25 FOR UPDATE")
    with pytest.raises(OperatorError, match=f"oldest first: process {holder.info.backend_pid}"):
        service.operate("migrate")
    assert service.value(filled) == 20

    holder.rollback()
    assert "9001_double" in service.operate("migrate")["applied"]
    assert service.value(filled) == 25


def test_an_unknown_ending_is_refused(service, migrations):
    (migrations / "9000_typo.concurrent.sql").write_text("SELECT 1")
    with pytest.raises(OperatorError, match=r"9000_typo\.concurrent\.sql"):
        service.operate("migrate")
