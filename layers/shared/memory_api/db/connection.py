"""Connections that outlive an invocation, and never hold a request past its deadline."""

import random
import re
import select
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar

import psycopg
from psycopg import adapt, generators
from psycopg.abc import Buffer, PQGen, QueryNoTemplate, Transformer
from psycopg.conninfo import make_conninfo
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.rows import TupleRow

from memory_api.config import secrets
from memory_api.db import release
from memory_api.errors import DatabaseDown
from memory_api.process import once_per_process

T = TypeVar("T")

REQUEST_SECONDS = 2.7
BACKGROUND_SECONDS = 30
# A kept connection may have died unannounced. This leaves time to open another: libpq's shortest
# connect timeout is 2 s.
KEPT_CONNECTION_SECONDS = 0.7
# NAT gateways and Lambda's network interfaces forget a flow after 350 s.
IDLE_SECONDS = 240
# How long to wait for a connection while all that the role may have are in use.
FULL_SECONDS = 1.5

# A deployed stack's roles have these, so they never send a SET, which would pin a proxy connection.
SESSION = {
    # Publishing must see what committed while it waited for a lock.
    "default_transaction_isolation": "read committed",
    # A request that gives up closes its connection. This makes the server notice, and stop too.
    "client_connection_check_interval": "200ms",
}
# Lambda starts an environment for each request of a burst. If each kept its connection, idle ones
# would use up the role's limit. A role with no limit has the server's, which two roles share.
_ROLE_HAS_ROOM = """(
    SELECT 2 * (SELECT count(*) FROM pg_stat_get_activity(NULL) WHERE usesysid = pg_roles.oid)
           <= coalesce(nullif(rolconnlimit, -1), current_setting('max_connections')::int * 2 / 3)
    FROM pg_roles WHERE rolname = session_user)
"""
_SETTINGS = ", ".join(f"current_setting({name!r})" for name in SESSION)
_GREETING = f"SELECT {_ROLE_HAS_ROOM}, pg_backend_pid(), {_SETTINGS}"
_CALLS_A_ROUTINE = re.compile(r"SELECT (\* FROM )?routines\.[\w.(), %:]+\)")
# libpq gives no SQLSTATE for a failure to connect.
_FULL = re.compile("too many (connections|clients)|remaining connection slots|no more connections")
# PostgreSQL's words, and PgBouncer's.
_WRONG_PASSWORD = re.compile("password|SASL authentication failed")


class NoRoom(DatabaseDown):
    """The role has all the connections that it may."""


class Cursor(psycopg.Cursor[TupleRow]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        statement = release.resolved(query) if isinstance(query, str) else query
        return super().execute(statement, params, **options)


class Connection(psycopg.Connection[TupleRow]):
    """Adds a client-side deadline, since a stalled server cannot enforce its own timeouts."""

    deadline: float | None = None
    last_used = 0.0
    # Whether it may stay open between requests.
    may_idle = True
    # Whether the server's session is its own, so that a prepared statement can neither go missing
    # nor pin a proxy's connection.
    is_direct = False

    @cached_property
    def _statement_names(self) -> dict[tuple[str, object], bytes]:
        """The name of each statement, by its text and its values' types."""
        return {}

    @cached_property
    def _transformer(self) -> Transformer:
        """Kept, since it remembers how to convert the last statement's values."""
        return adapt.Transformer(self)

    def fetch(self, query: str, params: Sequence[object]) -> list[TupleRow]:
        """Like `execute(...).fetchall()`, without the cursor, which is a twentieth of a poll."""
        converter = self._transformer
        values = converter.dump_sequence(params, [adapt.PyFormat.AUTO] * len(params))
        # Only calls of routines are prepared. A plain query could keep a plan for an empty table.
        if self.is_direct and _CALLS_A_ROUTINE.fullmatch(query):
            results = self._run_prepared(query, values)
        else:
            self.pgconn.send_query_params(
                _numbered(query), values, converter.types, converter.formats, Format.BINARY
            )
            # Undocumented, so pyproject.toml holds psycopg to one minor version. A cursor would
            # make the same round trip at several times the cost in Python.
            results = self.wait(generators.execute(self.pgconn))
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        converter.set_pgresult(results[0])
        return converter.load_rows(0, results[0].ntuples, tuple)

    def _run_prepared(self, query: str, values: Sequence[Buffer | None]) -> list[PGresult]:
        """At the protocol's level, where it outlives a rollback and needs no DEALLOCATE."""
        server, types, formats = self.pgconn, self._transformer.types, self._transformer.formats
        if name := self._statement_names.get((query, types)):
            server.send_query_prepared(name, values, formats, Format.BINARY)
            return list(self.wait(generators.execute(server)))

        # A pipeline, so that the first call takes one round trip too.
        name = b"s%d" % len(self._statement_names)
        server.enter_pipeline_mode()
        server.send_prepare(name, _numbered(query), types)
        server.send_query_prepared(name, values, formats, Format.BINARY)
        server.pipeline_sync()
        self.wait(generators.send(server))
        [preparing], results, _ = (self.wait(generators.fetch_many(server)) for _ in range(3))
        server.exit_pipeline_mode()
        if preparing.status == ExecStatus.FATAL_ERROR:
            return [preparing]
        self._statement_names[query, types] = name
        return list(results)

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if self.deadline is not None:
            timeout = max(self.deadline - time.monotonic(), 0.001)
        try:
            return super().wait(gen, interval, timeout)
        except psycopg.OperationalError:
            if self.deadline is None or time.monotonic() < self.deadline:
                raise
            self.close()
            raise psycopg.OperationalError("the database did not answer in time") from None


@lru_cache
def _numbered(query: str) -> bytes:
    """With $1, $2 and so on for its `%s` placeholders."""
    numbers = tuple(f"${n + 1}" for n in range(query.count("%s")))
    return (release.resolved(query) % numbers).encode()


def connect(url: str, *, timeout: int = 10) -> Connection:
    deadline = time.monotonic() + timeout
    connection = Connection.connect(
        url,
        autocommit=True,
        cursor_factory=Cursor,
        # psycopg would send DEALLOCATE after a rollback, which pins an RDS Proxy connection.
        prepare_threshold=None,
        connect_timeout=timeout,
        client_encoding="UTF8",
        fallback_application_name="memory-api",
    )
    connection.deadline = deadline
    [(has_room, process, *current)] = connection.execute(_GREETING)
    # Behind RDS Proxy, an idle connection holds none of the server's.
    connection.may_idle = has_room or ".proxy-" in connection.info.host
    # A pooler or a proxy makes up the process id that it gives at log-in.
    connection.is_direct = process == connection.info.backend_pid
    for (name, wanted), value in zip(SESSION.items(), current, strict=True):
        if value != wanted:
            connection.execute(f"SET {name} = '{wanted}'")
    connection.deadline = None
    return connection


def refused_the_password(error: psycopg.Error) -> bool:
    return bool(_WRONG_PASSWORD.search(str(error)))


def is_pooled(connection: Connection) -> bool:
    """Whether a pooler lends it a session only for each transaction. No pooler says so, but two
    of its clients then meet the same server process, or one client meets several."""

    def process(of: Connection) -> int:
        return int(of.execute("SELECT pg_backend_pid()").fetchall()[0][0])

    with connect(make_conninfo(connection.info.dsn, password=connection.info.password)) as other:
        seen = {(process(connection), process(connection), process(other)) for _ in range(3)}
    first, second, others = seen.pop()
    return bool(seen) or first != second or first == others


class Database:
    """A Lambda environment holds one connection; a server, one for each busy thread."""

    def __init__(self, urls: Callable[[], str | Iterator[str]]) -> None:
        """`urls` gives one URL, or several that differ in their password, to be tried in turn."""
        self._urls = urls
        self._idle: list[Connection] = []

    def read(
        self, query: str, params: Sequence[object] = (), *, waits_for_room: bool = True
    ) -> Sequence[TupleRow]:
        """Run a quick statement that is safe to repeat, in one round trip."""
        start = time.monotonic()
        try:
            if connection := self._take_idle():
                try:
                    return self._fetch(connection, start + KEPT_CONNECTION_SECONDS, query, params)
                except psycopg.OperationalError:
                    if not connection.closed:
                        raise
            return self._fetch(self._open(waits_for_room), start + REQUEST_SECONDS, query, params)
        except psycopg.OperationalError as error:
            raise _outage(error) from error

    @contextmanager
    def for_a_request(
        self, seconds: float = REQUEST_SECONDS, *, waits_for_room: bool = True
    ) -> Iterator[Connection]:
        """Lend a connection for a request's work that is slower, or must not be repeated."""
        try:
            with self._lent(seconds, waits_for_room, for_a_request=True) as connection:
                yield connection
        except psycopg.OperationalError as error:
            raise _outage(error) from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For a request that changes credentials."""
        with self.for_a_request() as connection, connection.transaction():
            connection.execute("SELECT routines.unless_restoring(NULL)")
            yield connection

    def connection(self, seconds: float) -> AbstractContextManager[Connection]:
        """Lend a connection in autocommit. The driver's errors come as they are, for operators."""
        return self._lent(seconds, waits_for_room=True, for_a_request=False)

    def call(self, statement: QueryNoTemplate, *params: object) -> Any:
        """Run one statement of background work, and return its one value, if it has one."""
        with self.connection(BACKGROUND_SECONDS) as connection:
            cursor = connection.execute(statement, params)
            return cursor.fetchall()[0][0] if cursor.description else None

    def close_one(self) -> None:
        """For a request that must wait, and has just given its connection back."""
        with suppress(IndexError):
            self._idle.pop().close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _lent(
        self, seconds: float, waits_for_room: bool, *, for_a_request: bool
    ) -> Iterator[Connection]:
        deadline = time.monotonic() + seconds
        connection = self._take_idle() or self._open(waits_for_room)
        connection.deadline = deadline
        try:
            yield connection
        finally:
            self._give_back(connection, keep=connection.may_idle or not for_a_request)

    def _fetch(
        self, connection: Connection, deadline: float, query: str, params: Sequence[object]
    ) -> Sequence[TupleRow]:
        connection.deadline = deadline
        try:
            return connection.fetch(query, params)
        finally:
            self._give_back(connection, keep=connection.may_idle)

    def _open(self, waits_for_room: bool) -> Connection:
        gives_up_at = time.monotonic() + FULL_SECONDS
        while True:
            try:
                return self._log_in()
            except psycopg.OperationalError as error:
                if not _FULL.search(str(error)) or time.monotonic() > gives_up_at:
                    raise
                if not waits_for_room:
                    raise NoRoom("postgres_full") from None
            time.sleep(random.uniform(0.02, 0.1))

    def _log_in(self) -> Connection:
        urls = self._urls()
        for url in [urls] if isinstance(urls, str) else urls:
            try:
                return connect(url, timeout=2)
            except psycopg.OperationalError as error:
                if not refused_the_password(error):
                    raise
                refusal = error
        raise refusal

    def _take_idle(self) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            # An idle connection has nothing to read, unless the server has said goodbye.
            goodbye = select.poll()
            goodbye.register(connection.pgconn.socket, select.POLLIN)
            if time.time() - connection.last_used < IDLE_SECONDS and not goodbye.poll(0):
                return connection
            connection.close()

    def _give_back(self, connection: Connection, *, keep: bool) -> None:
        if keep and connection.pgconn.transaction_status == TransactionStatus.IDLE:
            # Wall time, because it goes on while a function is frozen.
            connection.last_used = time.time()
            self._idle.append(connection)
        else:
            connection.close()


def _outage(error: psycopg.OperationalError) -> DatabaseDown:
    """The driver's class for a lost or refused connection, a timeout, or a lack of resources."""
    return DatabaseDown(f"postgres_{error.sqlstate or 'unreachable'}")


# A server runs every function in one process, and gives each one's threads its own role.
database_of_thread: ContextVar[Database | None] = ContextVar("database", default=None)


def database() -> Database:
    return database_of_thread.get() or _database_of_process()


@once_per_process
def _database_of_process() -> Database:
    return Database(secrets.database_urls)
