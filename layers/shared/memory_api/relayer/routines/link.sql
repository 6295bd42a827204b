-- Points the feed at the relayer's tables, or at nothing for a null. The column lists are the whole
-- of what we can see: never `plaintext` or `embedding`.
CREATE OR REPLACE PROCEDURE memory_api.link_relayer(entries text, tombstones text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION memory_api.relayer_rows() RETURNS SETOF memory_api.source_row '
        'LANGUAGE sql STABLE AS %L',
        coalesce(
            'SELECT id, owner, namespace, blob_id, created_at, updated_at, blob_size_bytes, agent_id, '
            'package_id, end_epoch, expires_at, importance, NULL::integer FROM ' || entries,
            'SELECT (NULL::memory_api.source_row).* WHERE false'));
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION memory_api.relayer_tombstones() '
        'RETURNS TABLE (memory_id text, owner text, namespace text, deleted_at timestamptz) '
        'LANGUAGE sql STABLE AS %L',
        coalesce('SELECT memory_id, owner, namespace, deleted_at FROM ' || tombstones,
                 'SELECT NULL, NULL, NULL, NULL::timestamptz WHERE false'));
    CALL memory_api.grant_rights();
END $$;

-- Copies the relayer's tombstones of memories that the feed has never held. It runs after the live
-- rows are copied, so a memory that was stored again is in the feed, and is left alone.
CREATE OR REPLACE FUNCTION memory_api.copy_tombstones(addresses text[], ids text[], unserved_from bigint)
RETURNS bigint LANGUAGE plpgsql
SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    moment timestamptz;
    copied bigint;
BEGIN
    PERFORM memory_api.lock_owners(addresses);
    moment := memory_api.clock();
    WITH missing AS MATERIALIZED (
        SELECT found.address, found.owner_id, found.memory_id, found.memory_key, tombstone.namespace,
               memory_api.next_stamp(found.last_stamp, moment,
                   CASE WHEN found.owner_id >= unserved_from THEN tombstone.deleted_at END) AS stamp
        FROM memory_api.differences(addresses, ids, moment) found
        CROSS JOIN LATERAL (
            SELECT * FROM memory_api.relayer_tombstones() WHERE memory_id = found.memory_id LIMIT 1
        ) tombstone
        WHERE found.was_live IS NULL AND found.namespace IS NULL
          AND tombstone.deleted_at > moment - memory_api.retention()
          AND tombstone.owner = found.address
    ), written AS (
        INSERT INTO memory_api.feed (
            owner_id, namespace_key, memory_key, stamp, deleted, superseded, memory_id, rendered, namespace)
        SELECT owner_id, memory_api.name_key(owner_id, namespace), memory_key, stamp, true, false,
               memory_id, memory_api.render_tombstone(memory_id, namespace, stamp), namespace
        FROM missing
    ), rolled_up AS (
        INSERT INTO memory_api.namespaces AS rollup (owner_id, name, stamp, memory_count, storage_used)
        SELECT owner_id, namespace, max(stamp), 0, 0 FROM missing GROUP BY owner_id, namespace
        ON CONFLICT (owner_id, name) DO UPDATE SET stamp = greatest(rollup.stamp, excluded.stamp)
    ), ticked AS (
        INSERT INTO memory_api.owners AS owner (address, last_stamp)
        SELECT address, max(stamp) FROM missing GROUP BY address
        ON CONFLICT (address) DO UPDATE SET last_stamp = greatest(owner.last_stamp, excluded.last_stamp)
    )
    SELECT count(*) INTO copied FROM missing;
    RETURN copied;
END $$;
