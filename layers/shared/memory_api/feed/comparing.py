"""Compares memories in the feed with their sources, while writers write."""

from memory_api.db.connection import Connection

# One statement sees a write and its outbox entry together or not at all. The feed's own pass looks
# only for rows with no source, since the sources' passes have compared the rest.
_DIFFERENT = """
    SELECT address, memory_id
    FROM (
        SELECT address, array_agg(id) AS ids
        FROM unnest(%(owners)b::text[], %(ids)b::text[]) AS wanted (address, id) GROUP BY address
    ) wanted
    LEFT JOIN memory_api.owners USING (address)
    CROSS JOIN routines.differences(
        coalesce(owners.id, 0), address, ids, NULL, %(with_relayer)s, statement_timestamp()) found
    WHERE found.differs AND (found.namespace IS NULL) = %(orphans_only)s
      AND NOT routines.awaits_recheck(owners.id)
    EXCEPT
    SELECT owner, memory_id FROM memory_api.outbox
    WHERE owner_key = ANY (ARRAY(SELECT DISTINCT routines.owner_key(unnest(%(owners)b::text[]))))
"""
_SET_UP = "SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL extra_float_digits = 1"


def different(
    connection: Connection, owners: list[str], ids: list[str], orphans_only: bool
) -> list[tuple[str, str]]:
    """The owner and id of each one that is wrong. An orphan is in the feed, and in no source."""
    with connection.transaction():
        connection.execute(_SET_UP)
        [(with_relayer,)] = connection.execute("SELECT routines.open_relayer()")
        flags = {"orphans_only": orphans_only, "with_relayer": with_relayer}
        return connection.execute(_DIFFERENT, {"owners": owners, "ids": ids} | flags).fetchall()
