"""A server's connections to PostgreSQL: which roles they use, and how many there are."""

import hashlib
import hmac
import logging
import secrets
from collections.abc import Mapping
from functools import partial

import psycopg
from psycopg.conninfo import make_conninfo

from memory_api import telemetry
from memory_api.config.secrets import Login
from memory_api.db import roles
from memory_api.db.connection import Connection, Database, connect
from memory_api.db.shared import SharedDatabase

KINDS = ("reader", "writer", "maintenance")


def role_urls(url: str) -> dict[str, str]:
    """For each kind of role. They are all `url` if it may not make roles, or they cannot log in."""
    with connect(url) as connection:
        logins = _logins(connection)
        urls = {
            kind: make_conninfo(url, user=login.username, password=login.password)
            for kind, login in logins.items()
        }
        try:
            roles.install(connection, logins)
            for each in urls.values():
                connect(each).close()
        except psycopg.Error as error:
            fields = {"reason": error.sqlstate or "roles_cannot_log_in"}
            message = (
                "every function uses DATABASE_URL's role. For roles with fewer rights, give it"
                " CREATEROLE, and connect directly or through a pooler that lets new roles in"
            )
            telemetry.log(message, fields, logging.WARNING)
            return dict.fromkeys(KINDS, url)
    return urls


def _logins(connection: Connection) -> dict[str, Login]:
    """They are derived from the given login, so all servers get the same without storing any."""
    given = connection.info
    # A login with no password gets random ones, so it has other roles than the same login with one.
    login = f"{given.dbname} {given.user} {bool(given.password)}"
    suffix = hashlib.sha256(login.encode()).hexdigest()[:8]
    key = (given.password or secrets.token_hex()).encode()
    names = {kind: f"memory_api_{kind}_{suffix}" for kind in KINDS}
    return {
        kind: Login(hmac.new(key, name.encode(), "sha256").hexdigest(), name)
        for kind, name in names.items()
    }


def for_requests(urls: Mapping[str, str], most_connections: int) -> dict[str, Database]:
    return {
        kind: SharedDatabase(partial(urls.__getitem__, kind), most_connections)
        for kind in ("reader", "writer")
    }
