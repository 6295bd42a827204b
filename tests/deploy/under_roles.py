"""A pytest plugin: each handler uses its deployed PostgreSQL role, and may pin no RDS Proxy
connection. Run it with `python -m pytest -p tests.deploy.under_roles tests/content`."""

import re
import sys
from contextvars import ContextVar

import pytest
from psycopg import Cursor
from psycopg.conninfo import make_conninfo

from memory_api.config import secrets
from memory_api.db import connection, roles
from memory_api_cli.local import application

ROLES = {
    "data_plane": "writer",
    "mcp_server": "writer",
    "maintenance": "maintenance",
    "indexer": "maintenance",
    "admin": None,
}
# With the test server's own password, so that only the user differs.
LOGINS = {
    kind: secrets.Login("pw", f"memory_api_{kind}") for kind in ("reader", "writer", "maintenance")
}
# From the RDS guide's "Avoiding pinning". The proxy does not look inside stored routines.
PINS = re.compile(
    r"(^|;)\s*(SET|RESET|PREPARE|EXECUTE|DEALLOCATE|DISCARD|DECLARE|LISTEN|LOAD|CREATE\s+TEMP\w*)\b"
    r"|\b(set_config|nextval|setval|pg_(try_)?advisory_lock\w*)\s*\(",
    re.IGNORECASE,
)
MOST_STATEMENT_BYTES = 16 * 1024

role = ContextVar("role", default=None)
pinning = []
users = set()
real_handler_of = application.handler_of
RealDatabase = connection.Database


def handler_of(function):
    handler = real_handler_of(function)

    def with_role(event, context):
        token = role.set(ROLES.get(function, "reader"))
        try:
            return handler(event, context)
        finally:
            role.reset(token)

    return with_role


class DatabaseByRole:
    def __init__(self):
        self._databases = {None: RealDatabase(secrets.database_urls)}
        for kind, login in LOGINS.items():
            self._databases[kind] = RealDatabase(
                lambda login=login: make_conninfo(
                    next(secrets.database_urls()), user=login.username
                )
            )

    def __getattr__(self, name):
        return getattr(self._databases[role.get()], name)

    def close(self):
        for database in self._databases.values():
            database.close()


def note(sender, statement):
    users.add(sender.info.user)
    text = statement.decode()
    if role.get() in ("reader", "writer") and (
        PINS.search(text) or len(statement) > MOST_STATEMENT_BYTES
    ):
        pinning.append(text)


def watching_cursors(convert):
    def convert_query(cursor, *args, **kwargs):
        query = convert(cursor, *args, **kwargs)
        note(cursor.connection, query.query)
        return query

    return convert_query


def watching_fetches(real):
    def fetch(sender, query, params):
        note(sender, query.encode())
        return real(sender, query, params)

    return fetch


@pytest.fixture(scope="session", autouse=True)
def roles_in_the_template_database(postgres):
    with connection.connect(postgres.url) as template:
        roles.install(template, LOGINS)
    yield
    assert users & {login.username for login in LOGINS.values()}, "no handler used its role"


@pytest.fixture(autouse=True)
def handlers_use_their_roles(monkeypatch):
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("handler_of") is real_handler_of:
            monkeypatch.setattr(module, "handler_of", handler_of)
    monkeypatch.setattr(connection, "Database", by_role)
    monkeypatch.setattr(Cursor, "_convert_query", watching_cursors(Cursor._convert_query))
    monkeypatch.setattr(
        connection.Connection, "fetch", watching_fetches(connection.Connection.fetch)
    )
    pinning.clear()
    yield
    assert pinning == []


def by_role(urls):
    return DatabaseByRole() if urls is secrets.database_urls else RealDatabase(urls)
