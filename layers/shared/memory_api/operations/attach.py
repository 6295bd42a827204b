"""Connects a relayer's tables to the feed while the relayer runs, and lets them go again."""

import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from memory_api.db.connection import Connection, Database
from memory_api.feed import scans
from memory_api.operations.database import migrate
from memory_api.operations.step import STATEMENT_SECONDS, STEP_SECONDS, OperatorError, Step
from memory_api.relayer.inspection import TRIGGERS, Inspection, inspect, watched_tables

# While we wait for the table's lock, the relayer's writes wait behind us. So each wait is short,
# and under deadlock_timeout, and they get the table back in between.
LOCK_TIMEOUT = "SET LOCAL lock_timeout = '400ms'"
# If we stall or lose the network while holding locks, the server takes them back.
STALL_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '2s'"
LOCK_ATTEMPTS = 15
LOCK_PAUSE_SECONDS = 1.0

# The last pass finds rows that were deleted while an earlier attachment was off.
_PASSES: list[scans.ScanName] = ["relayer rows", "relayer tombstones", "feed rows"]

# With the owners locked, every feed that anyone could have read is counted. From this commit on,
# reads are refused until the copy ends.
_BEGIN_COPY = """
    UPDATE memory_api.state SET attachment = 'copying', copy_progress = %s, unserved_from =
        coalesce(unserved_from, (SELECT coalesce(max(id), 0) + 1 FROM memory_api.owners))
"""
_ESTIMATE = """
    SELECT sum(reltuples) FILTER (WHERE reltuples > 0)::bigint FROM pg_class
    WHERE oid IN (to_regclass(%s), to_regclass(%s))
"""
_END_COPY = """
    UPDATE memory_api.state
    SET attachment = 'attached', copy_progress = NULL, unserved_from = NULL, half_filled = NULL
"""
_DETACHED = """
    UPDATE memory_api.state SET attachment = 'detached', copy_progress = NULL, unserved_from = NULL,
        half_filled = CASE WHEN unserved_from IS NULL THEN half_filled ELSE int8range(
            least(lower(half_filled), unserved_from),
            (SELECT greatest(max(id) + 1, unserved_from) FROM memory_api.owners)) END
    WHERE attachment <> 'never'
"""
_HOLDERS = """
    SELECT string_agg(DISTINCT pid::text, ', ') FROM pg_locks
    WHERE relation = to_regclass(%s) AND granted AND pid <> pg_backend_pid()
"""


def attach(
    database: Database, schema: str | None = None, begun: dict[str, Any] | None = None
) -> Step:
    """Run again after an interruption, it goes on from the last batch."""
    if begun is None:
        begun = _begin(database, schema)
    with database.connection(STATEMENT_SECONDS) as connection:
        deadline = time.monotonic() + STEP_SECONDS
        while progress := _copy_batch(connection):
            if time.monotonic() > deadline:
                activity = f"Copying {_PASSES[progress['pass']]}"
                return Step({}, {"begun": begun}, activity, progress["rows"], begun["estimate"])
        # The planner should know the feed's size before the first page is read.
        connection.execute("ANALYZE memory_api.feed, memory_api.namespaces, memory_api.owners")
        [(memories, owners)] = connection.execute(
            "SELECT coalesce(sum(memory_count), 0)::bigint, count(DISTINCT owner_id)"
            " FROM memory_api.namespaces WHERE memory_count > 0"
        )
    return Step({"memories": memories, "owners": owners, "warnings": begun["warnings"]})


def detach(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        tables = list(watched_tables(connection))

        def unlink() -> None:
            for table in tables:
                for trigger in TRIGGERS:
                    drop = sql.SQL("DROP TRIGGER IF EXISTS {} ON {}")
                    connection.execute(drop.format(sql.Identifier(trigger), sql.SQL(table)))
            connection.execute("CALL memory_api.link_relayer(NULL, NULL)")
            # First waits for a batch in flight, so that the update sees the owners that it adds.
            connection.execute("SELECT FROM memory_api.state FOR UPDATE")
            connection.execute(_DETACHED)

        _under_lock_timeout(connection, tables[0] if tables else None, unlink)
    return Step({"tables": tables})


def _begin(database: Database, schema: str | None) -> dict[str, Any]:
    with database.connection(STATEMENT_SECONDS) as connection:
        found = inspect(connection, schema)
    if found.problems:
        raise OperatorError("\n  - ".join(["Nothing was changed, because:", *found.problems]))
    migrate(database)
    with database.connection(STATEMENT_SECONDS) as connection:
        watched = watched_tables(connection)
        if others := watched.keys() - {found.entries}:
            raise OperatorError(f"The feed already follows {others.pop()}. Run `detach` first.")
        if not watched.get(found.entries or ""):
            _under_lock_timeout(connection, found.entries, lambda: _install(connection, found))
        [(estimate,)] = connection.execute(_ESTIMATE, (found.entries, found.tombstones))
    return {"estimate": estimate, "warnings": found.warnings}


def _install(connection: Connection, found: Inspection) -> None:
    connection.execute("CALL memory_api.watch(%s)", (found.entries,))
    connection.execute("CALL memory_api.link_relayer(%s, %s)", (found.entries, found.tombstones))
    connection.execute("LOCK TABLE memory_api.owners IN SHARE MODE")
    connection.execute(_BEGIN_COPY, (Jsonb({"pass": 0, "after": None, "rows": 0}),))


def _copy_batch(connection: Connection) -> dict[str, Any] | None:
    """Copy one batch and save the position with it. None once there is nothing left."""
    with connection.transaction():
        connection.execute(STALL_TIMEOUT)
        [(attachment, progress, unserved_from)] = connection.execute(
            "SELECT attachment, copy_progress, unserved_from FROM memory_api.state FOR UPDATE"
        )
        if attachment == "attached":
            return None
        if attachment != "copying":
            raise OperatorError("The tables were detached before the copy could finish.")

        scan = _PASSES[progress["pass"]]
        if batch := scans.next_batch(connection, scan, progress["after"], unserved_from):
            copy = "copy_tombstones" if scan == "relayer tombstones" else "publish"
            connection.execute(
                f"SELECT memory_api.{copy}(%b, %b, %s)", (batch.owners, batch.ids, unserved_from)
            )
            progress |= {"after": batch.position, "rows": progress["rows"] + len(batch.ids)}
        elif scan != _PASSES[-1]:
            progress |= {"pass": progress["pass"] + 1, "after": None}
        else:
            connection.execute(_END_COPY)
            return None
        connection.execute("UPDATE memory_api.state SET copy_progress = %s", (Jsonb(progress),))
    return dict(progress)


def _under_lock_timeout(
    connection: Connection, table: str | None, work: Callable[[], None]
) -> None:
    for _ in range(LOCK_ATTEMPTS):
        try:
            with connection.transaction():
                connection.execute(f"{LOCK_TIMEOUT}; {STALL_TIMEOUT}")
                return work()
        except psycopg.errors.LockNotAvailable:
            time.sleep(LOCK_PAUSE_SECONDS)
    [(holders,)] = connection.execute(_HOLDERS, (table,))
    raise OperatorError(
        f"Nothing was changed: the lock on {table} is held by long transactions"
        f" (process ids: {holders}). Try again when they have ended."
    )
