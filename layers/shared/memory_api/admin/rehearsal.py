"""Times the real migration and copy, on a sample, in a scratch schema that is never committed."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from memory_api.admin.attach import PASSES, begin_copy, copy_batch
from memory_api.db import release
from memory_api.db.connection import Connection
from memory_api.db.migrate import migrate
from memory_api.relayer import sampling
from memory_api.relayer.inspection import ENTRIES, TOMBSTONES, Column, Inspection

_FEED_BYTES = """
    SELECT pg_total_relation_size('memory_api.feed') / greatest(count(*), 1) FROM memory_api.feed
"""


class Costs(NamedTuple):
    """In seconds: of creating our schema, and then of one row of each kind."""

    schema: float
    new_row: float
    tombstone: float
    # One that the feed holds already, and that is only compared with its source.
    known_row: float
    bytes_per_row: int
    rows_sampled: int


def rehearse(connection: Connection, found: Inspection) -> Costs:
    """It closes the connection."""
    # Read first, so that the long transaction holds no lock on the relayer's tables.
    started = time.perf_counter()
    entries = sampling.sample_entries(connection, found.entries)
    reading = (time.perf_counter() - started) / max(entries.rows, 1)
    gone = sampling.Sample([], 0)
    if found.tombstones:
        gone = sampling.sample_tombstones(connection, found.tombstones)

    with _scratch_schema(connection) as schema:
        started = time.perf_counter()
        migrate(connection)
        migrating = time.perf_counter() - started
        rows = _load(connection, "sampled_entries", ENTRIES, entries)
        _load(connection, "sampled_tombstones", TOMBSTONES, gone)
        connection.execute("CREATE INDEX ON memory_api.sampled_entries (owner, updated_at, id)")

        begin_copy(connection, f"{schema}.sampled_entries", f"{schema}.sampled_tombstones")
        first = _time_passes(connection)
        [(bytes_per_row,)] = connection.execute(_FEED_BYTES)
        begin_copy(connection, f"{schema}.sampled_entries", None)
        again = _time_passes(connection)

    return Costs(
        schema=migrating,
        new_row=reading + first["relayer rows"] / max(rows, 1),
        tombstone=first["relayer tombstones"] / max(gone.rows, 1),
        known_row=reading + sum(again.values()) / max(2 * rows, 1),
        bytes_per_row=bytes_per_row,
        rows_sampled=rows,
    )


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


def _load(
    connection: Connection,
    table: str,
    columns: Mapping[str, Column],
    sample: sampling.Sample,
) -> int:
    """The first column is the key. Returns the number of distinct rows."""
    name = f"memory_api.{table}"
    shape = ", ".join(f"{column} {types[0]}" for column, (types, _) in columns.items())
    connection.execute(f"CREATE TABLE {name} ({shape}, PRIMARY KEY ({next(iter(columns))}))")
    insert = (
        f"INSERT INTO {name} SELECT * FROM json_populate_recordset(NULL::{name}, %s::json)"
        " ON CONFLICT DO NOTHING"
    )
    rows = sum(connection.execute(insert, (part,)).rowcount for part in sample.parts)
    connection.execute(f"ANALYZE {name}")
    return rows


def _time_passes(connection: Connection) -> dict[str, float]:
    seconds: dict[str, float] = dict.fromkeys(PASSES, 0.0)
    progress: dict[str, Any] | None = {"pass": 0}
    while progress:
        scan, started = PASSES[progress["pass"]], time.perf_counter()
        progress = copy_batch(connection)
        seconds[scan] += time.perf_counter() - started
    return seconds
