"""Operations on the schema and the feed as a whole."""

from memory_api.db import migrate as migrations
from memory_api.db.connection import Database
from memory_api.operations.step import STATEMENT_SECONDS, OperatorError, Step

# From the clock, because a restore also restores the generation, and none may come twice.
_NEXT_GENERATION = """
    UPDATE memory_api.state
    SET generation = greatest(generation + 1, extract(epoch FROM clock_timestamp()) * 1000)
    RETURNING generation
"""


def migrate(database: Database) -> Step:
    with database.connection(5 * STATEMENT_SECONDS) as connection:
        try:
            return Step({"applied": migrations.migrate(connection)})
        except migrations.MigrationError as error:
            raise OperatorError(str(error)) from None


def resync(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        [(generation,)] = connection.execute(_NEXT_GENERATION)
    return Step({"generation": generation})
