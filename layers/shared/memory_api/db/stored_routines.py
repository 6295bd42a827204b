"""Installs this release's routines beside the running release's, and drops older ones."""

from psycopg import sql

from memory_api.db import release
from memory_api.db.connection import Connection, Database

_HAS_LIST = "SELECT WHERE to_regclass('memory_api.releases') IS NOT NULL"
_IS_LISTED = "SELECT FROM memory_api.releases WHERE name = %s"
_LIST = "INSERT INTO memory_api.releases VALUES (%s, now())"
_SERVING = "UPDATE memory_api.releases SET served_at = now() WHERE name = %s"
# However many deploys have failed since, the release that served last is kept.
_FORGET_REPLACED = """
    DELETE FROM memory_api.releases WHERE name <> %s AND installed_at < (
        SELECT installed_at FROM memory_api.releases WHERE served_at IS NOT NULL
        ORDER BY served_at DESC LIMIT 1)
    RETURNING name
"""


def are_installed(connection: Connection) -> bool:
    return bool(
        connection.execute(_HAS_LIST).rowcount
        and connection.execute(_IS_LISTED, (release.schema(),)).rowcount
    )


def install(connection: Connection) -> None:
    """Within a transaction."""
    name = release.schema()
    replaced = [each for (each,) in connection.execute(_FORGET_REPLACED, (name,))]
    for each in replaced:
        _drop(connection, each)
    if not are_installed(connection):
        # After DROP SCHEMA memory_api CASCADE, some of these routines may still exist.
        _drop(connection, name)
        connection.execute(f"CREATE SCHEMA {name}; SET LOCAL check_function_bodies = off")
        connection.execute(release.source())
        connection.execute(_LIST, (name,))


def note_serving(database: Database) -> None:
    database.call(_SERVING, release.schema())


def _drop(connection: Connection, schema: str) -> None:
    connection.execute(sql.SQL("DROP SCHEMA IF EXISTS {} CASCADE").format(sql.Identifier(schema)))
