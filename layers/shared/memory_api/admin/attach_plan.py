"""What `attach` would do, and how long it would take. It commits nothing."""

from typing import NamedTuple

from memory_api.admin.attach import attachable, refuse_a_second_table
from memory_api.admin.rehearsal import rehearse
from memory_api.admin.step import STATEMENT_SECONDS, Step
from memory_api.db import migrate, stored_routines
from memory_api.db.connection import Connection, Database
from memory_api.relayer import sampling

_HAS_A_LINK = "SELECT WHERE to_regclass('memory_api.incidents') IS NOT NULL"
# Unlike `check_relayer`, these write nothing. The first needs this release's routines installed.
_FAULT_NOW = "routines.find_relayer_fault()"
_RECORDED_FAULT = "(SELECT min(kind) FROM memory_api.incidents WHERE kind <> 'truncated')"
_LINK = """
    SELECT relayer_table, (parse_ident(relayer_table))[1], attachment = 'copying', {fault},
           coalesce((copy_progress->>'rows')::bigint, 0),
           (SELECT coalesce(sum(memory_count), 0)::bigint FROM memory_api.namespaces)
    FROM memory_api.state
"""
# Writers that `attach` would have to wait for. Another role's start time may be hidden from us.
_LONG_WRITERS = """
    SELECT DISTINCT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = %s::regclass AND datname = current_database() AND granted
      AND mode NOT IN ('AccessShareLock', 'RowShareLock') AND backend_type = 'client backend'
      AND xact_start < now() - make_interval(secs => %s) ORDER BY pid
"""
LONG_WRITER_SECONDS = 5


class Link(NamedTuple):
    table: str | None = None
    schema: str | None = None
    copying: bool = False
    fault: str | None = None
    # How far an unfinished copy has got.
    rows_done: int = 0
    feed_rows: int = 0


def plan_attach(database: Database, schema: str | None = None) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        link = _link(connection)
        found = attachable(connection, schema or link.schema)
        installs = link.table is None or link.fault is not None
        if not installs:
            refuse_a_second_table(link.table, found)
        action = "mend" if installs and link.table else "attach"
        if not installs:
            action = "resume" if link.copying else "nothing"
        migrations = [script.name for script in migrate.pending(connection)]
        rows = sampling.count_rows(connection, found.entries)
        tombstones = sampling.count_rows(connection, found.tombstones) if found.tombstones else 0
        plan = {
            "action": action,
            "table": found.entries,
            "fault": link.fault if action == "mend" else None,
            "migrations": migrations,
            "rows": rows,
            "tombstones": tombstones,
            "estimate": None,
            "warnings": found.warnings
            + (_in_the_way(connection, found.entries) if installs else []),
        }
        # Without the index, each run of the sample would read the whole table.
        if action == "nothing" or not found.ordered:
            return Step(plan)
        costs = rehearse(connection, found.entries)

    new = max(rows - link.feed_rows, 0)
    left = max(rows + tombstones - link.rows_done, 0)
    seconds = (costs.schema_seconds if migrations else 0) + left * costs.seconds_per_row
    estimate = {
        "seconds": round(seconds, 1),
        "bytes": (new if link.feed_rows else new + tombstones) * costs.bytes_per_row,
        "rows_sampled": costs.rows_sampled,
    }
    return Step(plan | {"estimate": estimate})


def _link(connection: Connection) -> Link:
    if not connection.execute(_HAS_A_LINK).fetchall():
        return Link()
    fault = _FAULT_NOW if stored_routines.are_installed(connection) else _RECORDED_FAULT
    [row] = connection.execute(_LINK.format(fault=fault))
    return Link(*row)


def _in_the_way(connection: Connection, table: str) -> list[str]:
    return [
        f"process {pid} has a long transaction on {table}, which must end before `attach` can start"
        for (pid,) in connection.execute(_LONG_WRITERS, (table, LONG_WRITER_SECONDS))
    ]
