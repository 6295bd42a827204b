-- Each of these does one batch, and returns how many rows it dealt with.

-- Purges tombstones oldest first, so a memory's superseded rows never outlive its last one.
CREATE OR REPLACE FUNCTION memory_api.purge_tombstones() RETURNS bigint LANGUAGE plpgsql
SET lock_timeout = '2s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off
AS $$
DECLARE
    horizon timestamptz := memory_api.clock() - memory_api.retention();
    due memory_api.feed[] := ARRAY(
        SELECT feed FROM memory_api.feed WHERE deleted AND stamp < horizon ORDER BY stamp LIMIT 2000);
BEGIN
    PERFORM memory_api.lock_owners(ARRAY(
        SELECT address FROM memory_api.owners WHERE id IN (SELECT owner_id FROM unnest(due))));
    WITH purged AS (
        DELETE FROM memory_api.feed USING unnest(due) old
        WHERE (feed.namespace_key, feed.stamp, feed.memory_id)
              = (old.namespace_key, old.stamp, old.memory_id)
        RETURNING feed.owner_id, feed.stamp
    )
    UPDATE memory_api.owners SET purged_through = greatest(purged_through, newest.stamp)
    FROM (SELECT owner_id, max(stamp) AS stamp FROM purged GROUP BY owner_id) newest
    WHERE owners.id = newest.owner_id;
    RETURN cardinality(due);
END $$;

-- A page shows a memory as expired the moment it is. This tells clients who already hold it.
CREATE OR REPLACE FUNCTION memory_api.publish_lapses() RETURNS bigint LANGUAGE sql
SET lock_timeout = '2s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
    SELECT memory_api.publish(array_agg(address), array_agg(memory_id))
    FROM (
        SELECT (SELECT address FROM memory_api.owners WHERE id = owner_id), memory_id
        FROM memory_api.feed
        WHERE NOT expired AND expires_at < (SELECT memory_api.clock())
          AND (blob_id IS NULL OR (SELECT attachment <> 'detached' FROM memory_api.state))
        ORDER BY expires_at LIMIT 2000
    ) lapsed
$$;
