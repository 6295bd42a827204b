"""Times the real migration and copy, on a sample, in a scratch schema that is never committed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from memory_api.admin.attach import begin_copy, copy_batch
from memory_api.db import release
from memory_api.db.connection import Connection
from memory_api.db.migrate import migrate
from memory_api.relayer import sampling
from memory_api.relayer.inspection import ENTRIES

_INSERT = """
    INSERT INTO memory_api.sample
    SELECT * FROM json_populate_recordset(NULL::memory_api.sample, %s::json) ON CONFLICT DO NOTHING
"""
_FEED_BYTES = """
    SELECT pg_total_relation_size('memory_api.feed') / greatest(count(*), 1) FROM memory_api.feed
"""


class Costs(NamedTuple):
    schema_seconds: float
    seconds_per_row: float
    bytes_per_row: int
    rows_sampled: int


def rehearse(connection: Connection, table: str) -> Costs:
    """It closes the connection."""
    # Read first, so that the long transaction holds no lock on the relayer's table.
    runs = sampling.sample_entries(connection, table)
    with _scratch_schema(connection) as schema:
        started = time.perf_counter()
        migrate(connection)
        migrating = time.perf_counter() - started
        rows = _load(connection, runs)

        begin_copy(connection, f"{schema}.sample", None)
        started = time.perf_counter()
        while copy_batch(connection):
            pass
        copying = time.perf_counter() - started
        [(bytes_per_row,)] = connection.execute(_FEED_BYTES)
    return Costs(migrating, copying / max(rows, 1), bytes_per_row, rows)


@contextmanager
def _scratch_schema(connection: Connection) -> Iterator[str]:
    """Within it, a statement that names our schema acts on an empty one that only we can see."""
    schema = f"memory_api_trial_{connection.info.backend_pid}"

    class Redirected(psycopg.Cursor[TupleRow]):
        def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
            is_composed = isinstance(query, sql.Composable)
            text = query.as_string(connection) if is_composed else release.resolved(query)
            # A transaction cannot build an index concurrently, and has no need to.
            text = text.replace("memory_api", schema).replace(" CONCURRENTLY", "")
            return super().execute(text, params, **options)

    connection.cursor_factory = Redirected
    try:
        with connection.transaction(force_rollback=True):
            yield schema
    finally:
        connection.close()


def _load(connection: Connection, runs: list[str]) -> int:
    """Returns the number of distinct rows."""
    shape = ", ".join(f"{column} {types[0]}" for column, (types, _) in ENTRIES.items())
    connection.execute(f"CREATE TABLE memory_api.sample ({shape}, PRIMARY KEY (id))")
    connection.execute("CREATE INDEX ON memory_api.sample (owner, updated_at, id)")
    rows = sum(connection.execute(_INSERT, (run,)).rowcount for run in runs)
    connection.execute("ANALYZE memory_api.sample")
    return rows
