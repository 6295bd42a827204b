"""A sample of a relayer's tables, read in statements too short to hold up its migrations."""

from typing import Any

from memory_api.db import locks
from memory_api.db.connection import Connection
from memory_api.relayer.inspection import ENTRIES, TREE

# A table with more pages than this is counted from a random share of them.
PAGES = 500
# A copy costs more for each owner that it meets, so the sample is runs of neighbouring rows.
RUNS = 20
RUN_ROWS = 500

_PERCENT = f"""{TREE}
    SELECT least(100, 100.0 * %s * current_setting('block_size')::int
                      / greatest(sum(pg_relation_size(member)), 1))::float8 FROM tree
"""


def count_rows(connection: Connection, table: str) -> int:
    """Exact for a small table, and otherwise an estimate."""
    percent = _percent(connection, table)
    [(rows,)] = _read(connection, f"SELECT count(*) FROM {table} TABLESAMPLE SYSTEM ({percent})")
    return round(int(rows) * 100 / percent)


def sample_entries(connection: Connection, table: str) -> list[str]:
    """Each run as a JSON array of rows. Runs may overlap."""
    order = "owner, updated_at, id"
    starts = _read(
        connection,
        f"SELECT owner, updated_at::text, id FROM {table}"
        f" TABLESAMPLE SYSTEM ({_percent(connection, table)}) ORDER BY random() LIMIT {RUNS}",
    )
    run = f"""
        SELECT coalesce(json_agg(found), '[]')::text FROM (
            SELECT {", ".join(ENTRIES)} FROM {table.replace("%", "%%")}
            WHERE ({order}) >= (%s, %s::timestamptz, %s) ORDER BY {order} LIMIT {RUN_ROWS}) found
    """
    return [_read(connection, run, start)[0][0] for start in starts]


def _percent(connection: Connection, table: str) -> float:
    [(percent,)] = _read(connection, _PERCENT, (table, PAGES))
    return float(percent)


def _read(
    connection: Connection, query: str, params: tuple[Any, ...] | None = None
) -> list[tuple[Any, ...]]:
    return locks.in_short_tries(connection, lambda: connection.execute(query, params).fetchall())
