"""Brings a database's `memory_api` schema up to date.

Tables change through numbered files in `migrations/`, each applied once. Functions live beside
their feature in `routines/` folders, and are all applied again whenever one of them changes.
"""

import hashlib
from pathlib import Path

from memory_api.db.connection import Connection

PACKAGE = Path(__file__).parents[1]
OLDEST_SERVER = 150000

_PREAMBLE = """
    SELECT pg_advisory_xact_lock(hashtext('memory_api.migrate'));
    SET LOCAL lock_timeout = '5s';
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL check_function_bodies = off;
    CREATE SCHEMA IF NOT EXISTS memory_api;
    CREATE TABLE IF NOT EXISTS memory_api.migrations (
        name text PRIMARY KEY,
        checksum text NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )
"""
_RECORD = """
    INSERT INTO memory_api.migrations (name, checksum) VALUES (%s, %s)
    ON CONFLICT (name) DO UPDATE SET checksum = excluded.checksum, applied_at = now()
"""


class MigrationError(Exception):
    pass


def migrate(connection: Connection) -> list[str]:
    """Apply what is missing, all or nothing, and return the names of the steps taken."""
    if connection.info.server_version < OLDEST_SERVER:
        raise MigrationError("Memory API needs PostgreSQL 15 or later")
    migrations = {
        path.stem: path.read_bytes() for path in sorted(PACKAGE.glob("db/migrations/*.sql"))
    }
    routines = b"\n".join(path.read_bytes() for path in sorted(PACKAGE.glob("*/routines/*.sql")))

    with connection.transaction():
        connection.execute(_PREAMBLE)
        applied: dict[str, str] = dict(
            connection.execute("SELECT name, checksum FROM memory_api.migrations").fetchall()
        )
        if applied.keys() - migrations.keys() - {"routines"}:
            # A later release has been here, and its routines are the ones that fit its tables.
            return []
        steps = {name: script for name, script in migrations.items() if name not in applied}
        if steps or applied["routines"] != _checksum(routines):
            steps["routines"] = routines
        for name, script in steps.items():
            connection.execute(script)
            connection.execute(_RECORD, (name, _checksum(script)))
        if steps:
            connection.execute("CALL memory_api.grant_rights()")
    return list(steps)


def _checksum(script: bytes) -> str:
    return hashlib.sha256(script).hexdigest()
