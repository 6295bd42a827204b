"""Each round compares a few owners' feeds with their sources, as `verify` does for all."""

import logging
import random
import time
from collections import Counter
from functools import partial

from memory_api import telemetry
from memory_api.db import locks
from memory_api.db.connection import BACKGROUND_SECONDS, Connection, Database
from memory_api.feed import comparing

OWNERS = 3
# Each table is sampled for this many rows on either side of a random time. Most owners have fewer.
ROWS = 500
# A larger owner's totals are left to `verify`.
MOST_RECOUNTED = 100_000

_SOME_OWNERS = """
    SELECT DISTINCT found.id, address
    FROM unnest(%s::float8[]) AS place, LATERAL (
        SELECT id, address FROM memory_api.owners
        WHERE id > (SELECT floor(max(id) * place)::bigint FROM memory_api.owners)
        ORDER BY id LIMIT 1
    ) found
    WHERE NOT routines.awaits_recheck(found.id) AND routines.check_relayer() IS NULL
      AND EXISTS (SELECT FROM memory_api.state
                  WHERE attachment <> 'copying' AND isempty(half_filled) IS NOT FALSE)
"""
# Each gives an owner's ids and times, which an index has in order.
_TABLES = (
    "SELECT memory_id AS id, stamp AS time FROM memory_api.feed"
    " WHERE owner_id = %(id)s AND NOT superseded",
    "SELECT id, updated_at AS time FROM memory_api.relayer_rows() WHERE owner = %(address)s",
    "SELECT id, updated_at AS time FROM memory_api.memories WHERE corpus ="
    " (SELECT id FROM memory_api.corpora WHERE owner = %(address)s AND kind = 'memories')",
)
_SAMPLE = """
    WITH own AS NOT MATERIALIZED ({}), middle AS (
        SELECT coalesce((
            SELECT min(time) + (max(time) - min(time)) * %(place)s FROM own WHERE isfinite(time)
        ), now()) AS time)
    (SELECT id FROM own WHERE time >= (SELECT time FROM middle) ORDER BY time LIMIT %(rows)s)
    UNION ALL
    (SELECT id FROM own WHERE time < (SELECT time FROM middle) ORDER BY time DESC LIMIT %(rows)s)
"""
_WRONG_TOTALS = """
    SELECT count(*) FROM routines.wrong_rollups(%(id)s)
    WHERE (SELECT sum(memory_count) FROM memory_api.namespaces WHERE owner_id = %(id)s) <= %(most)s
"""


def verify_some(database: Database, deadline: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    with database.connection(BACKGROUND_SECONDS) as connection:
        places = [random.random() for _ in range(OWNERS)]
        for owner_id, address in connection.execute(_SOME_OWNERS, (places,)).fetchall():
            if time.monotonic() > deadline:
                break
            wrong = _differences(connection, {"id": owner_id, "address": address})
            counts.update(OwnersVerified=1, FeedDifferences=wrong)
            if wrong:
                fields = {"owner": address, "differences": wrong}
                telemetry.log("the feed differs from its sources", fields, logging.ERROR)
    return counts


def _differences(connection: Connection, owner: dict[str, object]) -> int:
    params = owner | {"place": random.random(), "rows": ROWS, "most": MOST_RECOUNTED}
    with connection.transaction():
        connection.execute(locks.SHORT_WAIT)
        sampled = (connection.execute(_SAMPLE.format(table), params) for table in _TABLES)
        ids = list({memory_id for rows in sampled for (memory_id,) in rows})
        compare = partial(comparing.different, connection, [str(owner["address"])] * len(ids), ids)
        wrong = len(compare(orphans_only=False)) + len(compare(orphans_only=True))
    [(wrong_totals,)] = connection.execute(_WRONG_TOTALS, params)
    return wrong + int(wrong_totals)
