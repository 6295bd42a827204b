"""Taking a table's lock while others are using the table."""

from collections.abc import Callable
from typing import TypeVar

import psycopg
import tenacity

from memory_api.db.connection import Connection

T = TypeVar("T")

# While we wait for a table's lock, its writers wait behind us. So each wait is short, and under
# deadlock_timeout, and they get the table back in between.
SHORT_WAIT = "SET LOCAL lock_timeout = '400ms'"
ATTEMPTS = 15
PAUSE_SECONDS = 1.0
# If we stall or lose the network while holding locks, the server takes them back.
_STALL_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '2s'"

_OLDEST_TRANSACTIONS = """
    SELECT string_agg(name, ', ') FROM (
        SELECT coalesce('process ' || pid, 'a prepared transaction') AS name
        FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
        WHERE granted AND pid IS DISTINCT FROM pg_backend_pid()
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        GROUP BY 1 ORDER BY min(xact_start) NULLS FIRST LIMIT 5
    ) oldest
"""


class LockHeld(Exception):
    def __init__(self, connection: Connection) -> None:
        [(oldest,)] = connection.execute(_OLDEST_TRANSACTIONS)
        super().__init__(
            f"A long transaction is in the way. Those with locks, oldest first: {oldest or 'none'}."
            " Run this again when it has ended."
        )


def in_short_tries(connection: Connection, work: Callable[[], T]) -> T:
    """Do `work` in a transaction, which starts again whenever it has to wait long for a lock."""

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(psycopg.errors.LockNotAvailable),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_fixed(PAUSE_SECONDS),
    )
    def attempt() -> T:
        with connection.transaction():
            connection.execute(f"{SHORT_WAIT}; {_STALL_TIMEOUT}")
            return work()

    try:
        return attempt()
    except tenacity.RetryError:
        raise LockHeld(connection) from None
