"""Makes the database's functions and procedures those of the `routines/` folders, and no others."""

from pathlib import Path

from memory_api.db.connection import Connection

PACKAGE = Path(__file__).parents[1]

# Each routine's DROP, and all about it that CREATE OR REPLACE cannot change. `attach` writes the
# two that are named, and one that a trigger uses can go only in the migration that drops that.
_DROPPABLE = """
    SELECT format('DROP ROUTINE %s', oid::regprocedure),
           (prokind, pg_get_function_arguments(oid), pg_get_function_result(oid))::text
    FROM pg_proc
    WHERE pronamespace = 'memory_api'::regnamespace
      AND proname NOT IN ('relayer_rows', 'relayer_tombstones')
      AND NOT EXISTS (
          SELECT FROM pg_depend WHERE refclassid = 'pg_proc'::regclass AND refobjid = pg_proc.oid)
"""


def source() -> bytes:
    return b"\n".join(path.read_bytes() for path in sorted(PACKAGE.glob("*/routines/*.sql")))


def replace(connection: Connection, script: bytes) -> None:
    """Within a transaction. A routine that stays is not dropped, since a writer may be in it."""
    connection.execute("SET LOCAL check_function_bodies = off")
    existing = _droppable(connection)
    # A trial on a clean slate shows which routines the script defines.
    with connection.transaction(force_rollback=True):
        _drop(connection, existing)
        connection.execute(script)
        wanted = _droppable(connection)
    _drop(connection, existing - wanted)
    connection.execute(script)


def _droppable(connection: Connection) -> set[tuple[str, str]]:
    return set(connection.execute(_DROPPABLE))


def _drop(connection: Connection, routines: set[tuple[str, str]]) -> None:
    if routines:
        connection.execute(";".join(drop for drop, _ in routines))
