"""Batch-by-batch passes over the sources and the feed. A position is JSON, so it can be saved."""

import json
from typing import Any, Literal, NamedTuple

from memory_api.db.connection import Connection

ScanName = Literal["relayer rows", "relayer tombstones", "agent rows", "feed rows"]

# Small enough that a reader who needs one of the batch's owners waits only tens of milliseconds.
BATCH_ROWS = 2000

# Each gives (owner, id, position). The relayer's rows come in the order that pages are read in,
# so that a page's rows end up side by side on disk.
_SCANS: dict[ScanName, str] = {
    "relayer rows": """
        SELECT owner, id, json_build_array(owner, updated_at, id)::text
        FROM memory_api.relayer_rows()
        WHERE %(first)s OR (owner, updated_at, id) > (%(a)s, %(b)s::timestamptz, %(c)s)
        ORDER BY owner, updated_at, id LIMIT %(rows)s""",
    "relayer tombstones": """
        SELECT owner, memory_id, json_build_array(memory_id)::text
        FROM memory_api.relayer_tombstones()
        WHERE %(first)s OR memory_id > %(a)s ORDER BY memory_id LIMIT %(rows)s""",
    "agent rows": """
        SELECT owner, id, json_build_array(id)::text FROM routines.agent_rows()
        WHERE %(first)s OR id > %(a)s ORDER BY id LIMIT %(rows)s""",
    "feed rows": """
        SELECT (SELECT address FROM memory_api.owners WHERE id = owner_id), memory_id,
               json_build_array(owner_id, stamp, memory_id)::text
        FROM memory_api.feed
        WHERE NOT superseded AND NOT deleted AND (%(below)s::bigint IS NULL OR owner_id < %(below)s)
          AND (%(first)s OR (owner_id, stamp, memory_id) > (%(a)s, %(b)s::timestamptz, %(c)s))
        ORDER BY owner_id, stamp, memory_id LIMIT %(rows)s""",
}


class Batch(NamedTuple):
    owners: list[str]
    ids: list[str]
    position: list[Any]


def next_batch(
    connection: Connection, scan: ScanName, after: list[Any] | None, owners_below: int | None = None
) -> Batch | None:
    position = dict.fromkeys("abc") | dict(zip("abc", after or (), strict=False))
    params = {"first": after is None, "rows": BATCH_ROWS, "below": owners_below, **position}
    rows = connection.execute(_SCANS[scan], params).fetchall()
    if not rows:
        return None
    return Batch([row[0] for row in rows], [row[1] for row in rows], json.loads(rows[-1][2]))
