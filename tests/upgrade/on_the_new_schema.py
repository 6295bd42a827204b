"""A pytest plugin for the last release's own tests. It runs under that release's code, and has
today's code migrate the database that each of those tests starts from."""

import os
import subprocess
import sys

import psycopg
import pytest


@pytest.fixture(scope="session", autouse=True)
def migrated_by_todays_code(postgres, roles_in_the_template_database):
    today = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    migrate = [sys.executable, "-m", "memory_api_cli", "migrate", "--database-url", postgres.url]
    subprocess.run(migrate, env=today, check=True)
    with psycopg.connect(postgres.url) as db:
        assert db.execute("SELECT FROM memory_api.releases").rowcount == 1
