"""Takes a recheck through the owners who have not asked for theirs. See routines/rechecks.sql."""

import time

from psycopg.types.json import Jsonb

from memory_api.db import locks
from memory_api.db.connection import BACKGROUND_SECONDS, Database
from memory_api.feed import outbox

OWNERS_PER_BATCH = 100

# The last two find owners whose first rows the feed has missed.
_OWNER_LISTS = (
    "(SELECT address AS owner FROM memory_api.owners)",
    "memory_api.relayer_rows()",
    "memory_api.corpora",
)
# One look-up for each owner, however many rows they have.
_NEXT_OWNERS = """
    WITH RECURSIVE found (address) AS (
        (SELECT owner FROM {0} list WHERE %s::text IS NULL OR owner > %s ORDER BY owner LIMIT 1)
        UNION ALL
        SELECT (SELECT owner FROM {0} list WHERE owner > found.address ORDER BY owner LIMIT 1)
        FROM found WHERE address IS NOT NULL
    )
    SELECT ARRAY(SELECT address FROM found WHERE address IS NOT NULL LIMIT %s)
"""
# A copy, or a lost link, is followed by another recheck if one is needed.
_UNDER_WAY = """
    SELECT (
        SELECT jsonb_build_array(routines.rfc3339(recheck_began_at), recheck_progress)
        FROM memory_api.state
        WHERE recheck_began_at IS NOT NULL AND attachment <> 'copying'
          AND NOT EXISTS (SELECT FROM routines.relayer_faults()))
"""
_SAVE = "UPDATE memory_api.state SET recheck_progress = %s WHERE recheck_began_at = %s::timestamptz"
_END = """
    UPDATE memory_api.state SET recheck_began_at = NULL, recheck_progress = NULL
    WHERE recheck_began_at = %s::timestamptz
"""


def is_under_way(database: Database) -> bool:
    return database.call(_UNDER_WAY) is not None


def go_on(database: Database, deadline: float) -> outbox.Outcome:
    """Until the recheck ends or the time is up. If an owner cannot be checked, the rest are, and
    the next call starts from that owner again."""
    cleared = failures = 0
    began_at, number, after = None, 0, None
    while under_way := database.call(_UNDER_WAY):
        if under_way[0] != began_at:
            began_at, (number, after) = under_way[0], under_way[1] or (0, None)
        if number == len(_OWNER_LISTS):
            if failures:
                break
            database.call(_END, began_at)
            continue
        owners = _next_owners(database, _OWNER_LISTS[number], after)
        # A batch that is cut short is begun again, so it is given some time whatever is left.
        outcome = outbox.publish(database, owners, max(deadline, time.monotonic() + 1))
        cleared, failures = cleared + outcome.cleared, failures + outcome.failures
        number, after = (number, owners[-1]) if owners else (number + 1, None)
        if not (failures or outcome.out_of_time):
            database.call(_SAVE, Jsonb((number, after)), began_at)
        if outcome.out_of_time or time.monotonic() > deadline:
            return outbox.Outcome(cleared, failures, True)
    return outbox.Outcome(cleared, failures, False)


def _next_owners(database: Database, owner_list: str, after: str | None) -> list[str]:
    with database.connection(BACKGROUND_SECONDS) as connection, connection.transaction():
        connection.execute(locks.SHORT_WAIT)
        [(owners,)] = connection.execute(
            _NEXT_OWNERS.format(owner_list), (after, after, OWNERS_PER_BATCH)
        )
    return list(owners)
