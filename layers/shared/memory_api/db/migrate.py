"""Brings a database's `memory_api` schema up to date, while the last release goes on using it.

Tables change through numbered files in `migrations/`, each applied once and committed by itself.
The last release must still work after each. Functions live beside their feature in `routines/`
folders, and go into a new schema whenever one changes. A file's ending says when and how it runs:

    .sql           Before the routines
    .index.sql     Likewise, but outside a transaction: one CREATE INDEX CONCURRENTLY IF NOT EXISTS
    .switch.sql    In the routines' own transaction
    .backfill.sql  After the routines, again and again. `%(after)s` is the last run's result, or
                   null at first, and a null result ends it
    .cleanup.sql   After the routines, to remove what the last release no longer used
"""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psycopg

from memory_api.db import locks, stored_routines
from memory_api.db.connection import Connection, is_pooled

MIGRATIONS = Path(__file__).with_name("migrations")
OLDEST_SERVER = 150000
# An index waits for every transaction that is older than it, though no one waits for the index.
INDEX_WAIT = "2min"

_ROUTINES = "routines"
_BEFORE, _AFTER = ("", "index"), ("backfill", "cleanup")
# Released backfills cannot be edited, and name the schema that routines were in until 0.2.0.
_OLD_CALL = re.compile(r"\bmemory_api\.(?=\w+\()")
_FIRST_WITH_OWN_SCHEMA = "0040"

_LEDGER = """
    CREATE SCHEMA IF NOT EXISTS memory_api;
    CREATE TABLE IF NOT EXISTS memory_api.migrations (
        name text PRIMARY KEY,
        checksum text NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )
"""
_RECORD = "INSERT INTO memory_api.migrations (name, checksum) VALUES (%s, %s)"
_HALF_BUILT_INDEXES = """
    SELECT format('DROP INDEX CONCURRENTLY %s', indexrelid::regclass)
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    WHERE NOT indisvalid AND relnamespace = 'memory_api'::regnamespace
"""


class MigrationError(Exception):
    pass


class Script(NamedTuple):
    name: str
    kind: str
    text: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def migrate(connection: Connection) -> list[str]:
    """Apply what is missing, and return its names. After a failure, a second run goes on."""
    if connection.info.server_version < OLDEST_SERVER:
        raise MigrationError("Memory API needs PostgreSQL 15 or later")
    if is_pooled(connection):
        # Its lock would stay behind in a session of the pool, and stop every later migration.
        raise MigrationError(
            "This address is a connection pooler's, and a migration needs a session of its own."
            " Give the database's direct address. On Neon, take -pooler out of the host."
        )
    with _only_migrator(connection):
        connection.execute(_LEDGER)
        scripts = pending(connection)
        for script in scripts:
            if script.kind == "index":
                _build_index(connection, script)
            elif script.kind == "backfill":
                _backfill(connection, script)
            elif script.kind == _ROUTINES:
                locks.in_short_tries(connection, partial(_switch, connection, scripts))
            elif script.kind != "switch":
                locks.in_short_tries(connection, partial(_apply, connection, script))
    return [script.name for script in scripts]


def pending(connection: Connection) -> list[Script]:
    """What `migrate` would apply, in order."""
    applied: dict[str, str] = {}
    if connection.execute("SELECT to_regclass('memory_api.migrations')").fetchone() != (None,):
        applied.update(connection.execute("SELECT name, checksum FROM memory_api.migrations"))
    files = [_read(path) for path in sorted(MIGRATIONS.glob("*.sql"))]
    for script in files:
        if applied.get(script.name, script.checksum) != script.checksum:
            raise MigrationError(
                f"The migration {script.name} has been edited since this database applied it."
                " Restore the file, and put the change in a new migration."
            )
    missing = [script for script in files if script.name not in applied]
    if not missing and stored_routines.are_installed(connection):
        return []
    if later := applied.keys() - {script.name for script in files} - {_ROUTINES}:
        raise MigrationError(
            f"A later release has upgraded this database, up to {max(later)}, and this one can no"
            " longer serve it. Use that release."
        )
    return [
        *(script for script in missing if script.kind in _BEFORE),
        Script(_ROUTINES, _ROUTINES, ""),
        *(script for script in missing if script.kind == "switch"),
        *(script for script in missing if script.kind in _AFTER),
    ]


def _read(path: Path) -> Script:
    name, _, kind = path.stem.partition(".")
    if kind not in (*_BEFORE, "switch", *_AFTER):
        raise MigrationError(f"{path.name} has an ending that db/migrate.py does not list.")
    return Script(name, kind, path.read_bytes().decode())


@contextmanager
def _only_migrator(connection: Connection) -> Iterator[None]:
    # Waiting inside a statement would hold up the other migrator's index, and so deadlock with it.
    lock = "SELECT pg_try_advisory_lock(hashtext('memory_api.migrate'))"
    while connection.execute(lock).fetchone() == (False,):
        time.sleep(0.1)
    try:
        yield
    finally:
        if not connection.closed:
            connection.execute("SELECT pg_advisory_unlock(hashtext('memory_api.migrate'))")


def _apply(connection: Connection, script: Script) -> None:
    connection.execute(script.text)
    _record(connection, script)


def _switch(connection: Connection, scripts: list[Script]) -> None:
    stored_routines.install(connection)
    connection.execute("CALL routines.grant_rights()")
    # Last, since these may take locks that writers then wait for until the commit.
    for script in scripts:
        if script.kind == "switch":
            _apply(connection, script)


def _build_index(connection: Connection, script: Script) -> None:
    connection.execute(f"SET lock_timeout = '{INDEX_WAIT}'")
    try:
        # A build that was interrupted leaves an index that IF NOT EXISTS would take for whole.
        for (drop,) in connection.execute(_HALF_BUILT_INDEXES).fetchall():
            connection.execute(drop)
        _apply(connection, script)
    except psycopg.errors.LockNotAvailable:
        raise locks.LockHeld(connection) from None
    finally:
        if not connection.closed:
            connection.execute("RESET lock_timeout")


def _backfill(connection: Connection, script: Script) -> None:
    is_old = script.name < _FIRST_WITH_OWN_SCHEMA
    statement = _OLD_CALL.sub("routines.", script.text) if is_old else script.text

    def batch(after: object) -> object:
        return connection.execute(statement, {"after": after}).fetchall()[0][0]

    position = None
    while (position := locks.in_short_tries(connection, partial(batch, position))) is not None:
        pass
    _record(connection, script)


def _record(connection: Connection, script: Script) -> None:
    connection.execute(_RECORD, (script.name, script.checksum))
