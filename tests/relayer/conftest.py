from contextlib import closing

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from memory_api.admin import attach, run_to_end
from memory_api.db.connection import Database
from memory_api.feed import scans
from memory_api_cli.local.stack import RELAYER_TABLES

NOT_BY_BYTES = "LOCALE_PROVIDER icu ICU_LOCALE 'en'"


@pytest.fixture(scope="session")
def migrated(postgres, superuser):
    superuser.execute(f"CREATE DATABASE migrated TEMPLATE template0 {NOT_BY_BYTES}")
    with closing(Database(lambda: make_conninfo(postgres.url, dbname="migrated"))) as database:
        run_to_end(database, "migrate")
    return "migrated"


@pytest.fixture
def database_url(new_database, request):
    """A relayer's database that has never heard of us, and does not sort text by bytes. A test
    with a `replica` begins after the attach, so it is spared the migrations."""
    is_spared = "replica" in request.fixturenames
    url = new_database(
        request.getfixturevalue("migrated") if is_spared else "template0", NOT_BY_BYTES
    )
    with psycopg.connect(url) as connection:
        connection.execute(RELAYER_TABLES.read_bytes())
    return url


@pytest.fixture
def small_steps(monkeypatch):
    """Each step of an attach copies two rows."""
    monkeypatch.setattr(scans, "BATCH_ROWS", 2)
    monkeypatch.setattr(attach, "STEP_SECONDS", 0)
