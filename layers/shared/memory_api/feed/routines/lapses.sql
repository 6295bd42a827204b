-- A page shows a memory as expired the moment it is. This tells clients who already hold it.
CREATE FUNCTION routines.publish_lapses(on_walrus boolean) RETURNS bigint LANGUAGE sql
SET lock_timeout = '2s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
AS $$
    SELECT routines.publish_pairs(array_agg(address), array_agg(memory_id), on_walrus)
    FROM (
        SELECT (SELECT address FROM memory_api.owners WHERE id = owner_id), memory_id
        FROM memory_api.shelves CROSS JOIN LATERAL (
            SELECT memory_id FROM memory_api.feed
            WHERE owner_id = shelves.owner_id AND shelf = shelves.shelf AND (blob_id IS NOT NULL) = on_walrus
              AND routines.or_never(expires_at) < (SELECT memory_api.clock())
            ORDER BY routines.or_never(expires_at) LIMIT 2000
        ) memory
        WHERE NOT expired AND first_expiry < (SELECT memory_api.clock())
          AND (SELECT NOT on_walrus OR routines.open_relayer())
        ORDER BY first_expiry LIMIT 2000
    ) lapsed
$$;
