import psycopg
import pytest

from memory_api.admin import attach
from memory_api.feed import scans
from memory_api_cli.local.stack import RELAYER_TABLES


@pytest.fixture
def database_url(new_database):
    """A relayer's database that has never heard of us, and does not sort text by bytes."""
    url = new_database("template0", "LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    with psycopg.connect(url) as connection:
        connection.execute(RELAYER_TABLES.read_bytes())
    return url


@pytest.fixture
def small_steps(monkeypatch):
    """Each step of an attach copies two rows."""
    monkeypatch.setattr(scans, "BATCH_ROWS", 2)
    monkeypatch.setattr(attach, "STEP_SECONDS", 0)
