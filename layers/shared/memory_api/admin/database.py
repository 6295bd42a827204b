"""Operations on the schema and the feed as a whole."""

import time

from memory_api.admin.step import STATEMENT_SECONDS, Step
from memory_api.db import migrate as migrations
from memory_api.db.connection import Database
from memory_api.feed import obstacles, outbox

# From the clock, because a restore also restores the generation, and none may come twice.
_NEXT_GENERATION = """
    UPDATE memory_api.state
    SET generation = greatest(generation + 1, extract(epoch FROM clock_timestamp()) * 1000)
    RETURNING generation
"""


def migrate(database: Database) -> Step:
    with database.connection(5 * STATEMENT_SECONDS) as connection:
        return Step({"applied": migrations.migrate(connection)})


def resync(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        connection.execute("SET LOCAL synchronous_commit = on")
        [(generation,)] = connection.execute(_NEXT_GENERATION)
    return Step({"generation": generation, "fault": relayer_fault(database)})


def relayer_fault(database: Database) -> str | None:
    """What an operator must be told if the feed no longer follows the relayer's table."""
    fault = database.call("SELECT routines.check_relayer()")
    return obstacles.explain(fault) if fault else None


def publish_outbox(database: Database) -> None:
    """For an operation that starts from a feed with nothing owed to it."""
    outbox.publish_all(database, time.monotonic() + 5 * STATEMENT_SECONDS)
