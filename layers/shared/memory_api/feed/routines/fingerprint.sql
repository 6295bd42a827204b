-- DDL and restores change rows without a trigger. They leave traces in the catalog, which is read
-- here with no lock on any of the relayer's tables.

-- For each table that the feed depends on, by oid: `shape`, which only a change to its rows' identity
-- or to our triggers alters; its `file`; and the `columns` that we read, which any ALTER of one alters.
CREATE FUNCTION routines.fingerprint() RETURNS jsonb LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_sort = on
AS $$
DECLARE
    entries oid := to_regclass(routines.relayer_table());
    names name[] := ARRAY(SELECT name FROM routines.relayer_columns());
BEGIN
    RETURN jsonb_object_agg(oid, jsonb_build_object(
        'shape', md5(concat_ws('/', numbers,
            -- No trigger of ours sees the TRUNCATE of one partition.
            CASE WHEN relispartition THEN relfilenode END,
            ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = pg_class.oid AND tgname ^@ 'memory_api_' ORDER BY tgname),
            ARRAY(SELECT (inhparent, inhdetachpending, xmin) FROM pg_inherits WHERE inhrelid = pg_class.oid ORDER BY inhseqno),
            EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = pg_class.oid))),
        'file', relfilenode, 'columns', md5(versions)))
        || CASE WHEN bool_and(EXISTS (
               SELECT FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
               WHERE indrelid = pg_class.oid AND indisvalid AND indpred IS NULL AND attname = 'id'
           )) THEN '{}' ELSE '{"lacks an id index": true}' END::jsonb
    FROM pg_class, LATERAL (
        SELECT string_agg(attname || attnum, ' ' ORDER BY attname) AS numbers, string_agg(xmin::text, ' ' ORDER BY attname) AS versions
        FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = ANY (names)
    ) read_columns
    WHERE oid = ANY (ARRAY(SELECT routines.table_tree(entries)) || 'memory_api.memories'::regclass::oid);
END $$;

-- A rewrite of a column that we read changes both its definition and the table's file. VACUUM FULL
-- changes only the file. Retyping another column can look like either, and then costs a needless
-- recheck. A new partition brings no rows if it is still empty.
CREATE FUNCTION routines.may_have_changed_rows(was jsonb, seen jsonb) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '10ms' AS $$
BEGIN
    RETURN was IS NULL OR EXISTS (
        SELECT FROM jsonb_each(was - 'lacks an id index') AS before (oid, facts)
        FULL JOIN jsonb_each(seen - 'lacks an id index') AS after (oid, facts) USING (oid)
        WHERE CASE WHEN before.facts IS NULL THEN pg_relation_size(oid::oid) > 0
                   ELSE before.facts -> 'shape' IS DISTINCT FROM after.facts -> 'shape'
                        OR before.facts -> 'file' <> after.facts -> 'file'
                           AND before.facts -> 'columns' <> after.facts -> 'columns' END);
EXCEPTION WHEN lock_not_available THEN
    RETURN true;
END $$;
