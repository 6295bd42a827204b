"""A pytest plugin: each handler uses its deployed PostgreSQL role, and may pin no RDS Proxy
connection. Run it with `python -m pytest -p tests.deploy.under_roles tests/memories`, and add
`--through-pgbouncer` to put a pooler in transaction mode between them and the server."""

import re
import sys
from contextvars import ContextVar

import pytest
from psycopg import Cursor
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memory_api.config import secrets
from memory_api.db import connection, roles
from memory_api_cli.server import application
from tests.deploy.pgbouncer import pgbouncer

ROLES = {
    "data_plane": "writer",
    "mcp_server": "writer",
    "console": "writer",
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
# The server's port, and that of the pooler in front of it.
pooled = {}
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


def pytest_addoption(parser):
    parser.addoption("--through-pgbouncer", action="store_true")


def url_for(login):
    url = next(secrets.database_urls())
    port = conninfo_to_dict(url).get("port")
    return make_conninfo(url, user=login.username, port=pooled.get(port, port))


class DatabaseByRole:
    def __init__(self):
        self._databases = {None: RealDatabase(secrets.database_urls)}
        for kind, login in LOGINS.items():
            self._databases[kind] = RealDatabase(lambda login=login: url_for(login))

    def __getattr__(self, name):
        return getattr(self._databases[role.get()], name)

    def close(self):
        for database in self._databases.values():
            database.close()


def note(sender, statement):
    if not pooled or sender.info.port in pooled.values():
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
def roles_in_the_template_database(postgres, request, tmp_path_factory):
    with connection.connect(postgres.url) as template:
        roles.install(template, LOGINS)
    if request.config.getoption("through_pgbouncer"):
        with pgbouncer(tmp_path_factory.mktemp("pgbouncer"), postgres.url) as port:
            pooled[str(postgres.port)] = port
            yield
    else:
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
