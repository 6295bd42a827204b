"""A server's connections to PostgreSQL: which roles they use, and how many there are."""

import hashlib
import hmac
import logging
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow

from memory_api import telemetry
from memory_api.config.secrets import Login
from memory_api.db import roles
from memory_api.db.connection import FULL_SECONDS, Connection, Database, NoRoom, connect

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
            telemetry.log("every function uses DATABASE_URL's role", fields, logging.WARNING)
            return dict.fromkeys(KINDS, url)
    return urls


def _logins(connection: Connection) -> dict[str, Login]:
    """They follow from the given login, so that all servers agree with nothing stored."""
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
    return {kind: SharedDatabase(urls[kind], most_connections) for kind in ("reader", "writer")}


class SharedDatabase(Database):
    """Many threads take turns with a few connections."""

    def __init__(self, url: str, most_connections: int) -> None:
        super().__init__(lambda: url)
        self._turns = threading.Semaphore(most_connections)
        self._thread = threading.local()

    def read(
        self, query: str, params: Sequence[object] = (), *, waits_for_room: bool = True
    ) -> Sequence[TupleRow]:
        with self._turn():
            return super().read(query, params, waits_for_room=waits_for_room)

    @contextmanager
    def _lent(
        self, seconds: float, waits_for_room: bool, *, for_a_request: bool
    ) -> Iterator[Connection]:
        with self._turn(), super()._lent(seconds, waits_for_room, for_a_request=for_a_request) as c:
            yield c

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # A thread that has a connection never waits for a second, or all could wait for each other.
        if getattr(self._thread, "has_turn", False):
            yield
            return
        if not self._turns.acquire(timeout=FULL_SECONDS):
            raise NoRoom("postgres_full")
        self._thread.has_turn = True
        try:
            yield
        finally:
            self._thread.has_turn = False
            self._turns.release()
