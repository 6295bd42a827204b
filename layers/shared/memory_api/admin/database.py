"""Operations on the schema and the feed as a whole."""

import time

from memory_api.admin.step import STATEMENT_SECONDS, STEP_SECONDS, OperatorError, Step
from memory_api.db import migrate as migrations
from memory_api.db.connection import Database
from memory_api.feed import obstacles, outbox, recheck

# Taken from the clock, since a restore would set a counter back, and a number must not be reused.
_NEXT_GENERATION = """
    UPDATE memory_api.state
    SET generation = greatest(generation + 1, extract(epoch FROM clock_timestamp()) * 1000)
"""


def migrate(database: Database) -> Step:
    with database.connection(5 * STATEMENT_SECONDS) as connection:
        return Step({"applied": migrations.migrate(connection)})


def resync(database: Database, owner: str | None = None) -> Step:
    if owner is None:
        with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
            connection.execute("SET LOCAL synchronous_commit = on")
            connection.execute(_NEXT_GENERATION)
    elif not database.call("SELECT routines.forget_eras(%s)", owner):
        raise OperatorError(f"No client has been given anything of {owner}. Check the address.")
    return Step({"fault": relayer_fault(database)})


def relayer_fault(database: Database) -> str | None:
    """What an operator must be told if the feed no longer follows the relayer's table."""
    fault = database.call("SELECT routines.check_relayer()")
    return obstacles.explain(fault) if fault else None


def go_on_rechecking(database: Database) -> bool:
    """One step of a recheck, if one is under way. It says whether any is left."""
    outcome = recheck.go_on(database, time.monotonic() + STEP_SECONDS)
    if outcome.failures:
        raise OperatorError(
            "An owner's feed could not be rechecked. The log lines say why. Maintenance will try"
            " again, and the other owners are served meanwhile."
        )
    return outcome.out_of_time


def publish_outbox(database: Database) -> None:
    """Publishes every waiting change, for an operation that needs an up-to-date feed."""
    outbox.publish_all(database, time.monotonic() + 5 * STATEMENT_SECONDS)
