-- We read no column but those listed here. PostgreSQL casts each column to the feed's type, so the
-- relayer may widen one at any time. Where a page cannot show a null, it shows the relayer's default.
CREATE PROCEDURE routines.read_relayer_rows_from(entries text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION memory_api.relayer_rows() RETURNS SETOF memory_api.source_row '
        'LANGUAGE sql STABLE AS %L',
        coalesce($list$
            SELECT id, owner, coalesce(namespace, 'default'), coalesce(blob_id, ''), coalesce(created_at, updated_at),
                   updated_at,
                   CASE WHEN blob_size_bytes BETWEEN -9223372036854775808 AND 9223372036854775807
                        THEN blob_size_bytes ELSE 0 END,
                   agent_id, package_id,
                   CASE WHEN end_epoch BETWEEN -9223372036854775808 AND 9223372036854775807 THEN end_epoch END,
                   expires_at,
                   CASE WHEN abs(importance) < 1e-45::float8 THEN 0
                        WHEN abs(importance) < 3.4028235e38::float8 THEN importance END,
                   NULL::integer
            FROM $list$ || entries,
            'SELECT (NULL::memory_api.source_row).* WHERE false'));
END $$;

-- Points the feed at the relayer's tables, or at nothing for a null.
CREATE PROCEDURE routines.link_relayer(entries text, tombstones text) LANGUAGE plpgsql AS $$
BEGIN
    CALL routines.read_relayer_rows_from(entries);
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION memory_api.relayer_tombstones() '
        'RETURNS TABLE (memory_id text, owner text, namespace text, deleted_at timestamptz) '
        'LANGUAGE sql STABLE AS %L',
        coalesce('SELECT memory_id, owner, namespace, deleted_at FROM ' || tombstones,
                 'SELECT NULL, NULL, NULL, NULL::timestamptz WHERE false'));
    UPDATE memory_api.state SET relayer_table = entries;
    CALL routines.grant_relayer_rights();
    PERFORM routines.trust_fingerprint(routines.fingerprint());
END $$;

-- The range of owners whose feeds would be only partly copied, if the copy under way stopped now.
CREATE FUNCTION routines.half_filled_owners() RETURNS int8range LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN unserved_from IS NULL THEN half_filled ELSE int8range(
        least(lower(half_filled), unserved_from),
        (SELECT greatest(max(id) + 1, unserved_from) FROM memory_api.owners)) END
    FROM memory_api.state
$$;

-- Copies the relayer's tombstones of memories that the feed has never held. It runs after the live
-- rows are copied, so a memory that was stored again is in the feed, and is left alone.
CREATE FUNCTION routines.copy_tombstones(addresses text[], ids text[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    locked record;
    moment timestamptz;
    total record;
BEGIN
    FOR locked IN SELECT * FROM routines.lock_each_owner(addresses, ids) LOOP
        moment := memory_api.clock();
        FOR total IN
            WITH missing AS MATERIALIZED (
                SELECT found.memory_id, found.memory_key, tombstone.namespace,
                       CASE WHEN (SELECT routines.is_unserved(locked.owner, locked.address))
                            THEN routines.original_stamp(tombstone.deleted_at, moment)
                            ELSE routines.next_stamp((SELECT * FROM routines.last_stamp(locked.owner)), moment)
                       END AS stamp
                FROM routines.differences(locked.owner, locked.address, locked.owned_ids, NULL, true, moment) found
                CROSS JOIN LATERAL (
                    SELECT * FROM memory_api.relayer_tombstones() WHERE memory_id = found.memory_id LIMIT 1
                ) tombstone
                WHERE found.was_live IS NULL AND found.namespace IS NULL
                  AND tombstone.deleted_at > moment - routines.retention()
                  AND tombstone.owner = locked.address
            ), written AS (
                INSERT INTO memory_api.feed (
                    owner_id, namespace_key, memory_key, stamp, deleted, superseded, memory_id, rendered, namespace)
                SELECT locked.owner, routines.name_key(locked.owner, namespace), memory_key, stamp, true, false,
                       memory_id, routines.render_tombstone(memory_id, namespace, stamp), namespace
                FROM missing
            )
            SELECT namespace, max(stamp) AS stamp FROM missing GROUP BY namespace
        LOOP
            PERFORM routines.add_to_rollup(locked.owner, total.namespace, total.stamp, 0, 0, true);
        END LOOP;
    END LOOP;
END $$;
