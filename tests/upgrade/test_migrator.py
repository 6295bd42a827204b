"""The migrator, with made-up migrations and routines added to the real ones."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_api.admin.step import OperatorError
from memory_api.db import locks, migrate, stored_routines
from memory_api.db.connection import connect
from tests.support.command import eventually, run

OVERLOADS = "SELECT array_agg(pg_get_function_arguments(oid)) FROM pg_proc WHERE proname = 'extra'"
INDEX_IS_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = 'memory_api.by_n'::regclass"


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    folder = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(migrate, "MIGRATIONS", folder)
    return folder


@pytest.fixture
def add_routine(monkeypatch):
    real = stored_routines.source()
    return lambda text: monkeypatch.setattr(stored_routines, "source", lambda: real + text.encode())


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


def test_migrating_twice_or_under_a_later_release_changes_nothing(service, add_routine):
    assert service.operate("migrate")["applied"] == []
    add_routine("-- edited")
    assert service.operate("migrate")["applied"] == ["routines"]
    add_routine("-- edited again")
    service.db.execute("INSERT INTO memory_api.migrations VALUES ('9999_later', '')")
    assert service.operate("migrate")["applied"] == []


def test_an_edited_migration_is_refused_by_name_and_nothing_is_applied(service, migrations):
    with (migrations / "0002_expiry.sql").open("a") as file:
        file.write("-- edited")
    (migrations / "9000_new.sql").write_text("CREATE TABLE memory_api.new ()")
    for command in ("migrate", "check"):
        result = run(command, "--database-url", service.database_url)
        assert (result.exit_code, "0002_expiry has been edited" in result.output) == (1, True)
    assert service.value("SELECT to_regclass('memory_api.new')") is None


def test_a_routine_may_change_its_arguments_or_its_result_or_go(service, add_routine):
    stays = "SELECT 'memory_api.clock'::regproc::oid"
    before = service.value(stays)
    for arguments, result in [
        ("a integer", "integer"),
        ("a integer, b integer DEFAULT 2", "integer"),
        ("a integer, b integer DEFAULT 2", "bigint"),
        ("renamed integer, b integer", "bigint"),
    ]:
        add_routine(
            f"CREATE OR REPLACE FUNCTION memory_api.extra({arguments}) RETURNS {result} RETURN 1;"
        )
        service.operate("migrate")
        assert service.value(OVERLOADS) == [arguments]
    add_routine("")
    service.operate("migrate")
    assert (service.value(OVERLOADS), service.value(stays)) == (None, before)


def test_steps_run_before_with_and_after_the_routines_as_their_endings_say(
    service, migrations, add_routine
):
    add_routine("CREATE OR REPLACE FUNCTION memory_api.extra() RETURNS integer RETURN 1;")
    for name in ("9001_last.cleanup.sql", "9002_middle.switch.sql"):
        (migrations / name).write_text("SELECT memory_api.extra()")
    (migrations / "9003_first.sql").write_text("SELECT 1")
    applied = service.operate("migrate")["applied"]
    assert applied == ["9003_first", "routines", "9002_middle", "9001_last"]


def test_a_failed_switch_leaves_the_old_routines(service, migrations, add_routine):
    add_routine("CREATE OR REPLACE FUNCTION memory_api.extra() RETURNS integer RETURN 1;")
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
