-- How the feed differs from its sources. A plan made while a table was empty must still be right
-- when it is huge, so no table is ever joined: rows are found by a LATERAL look-up for each id.

-- Whether the relayer's table may be read. If so it is locked first, since a snapshot from before
-- a TRUNCATE or a rewrite would find the table empty. We may hold the parent while we wait for a
-- partition, so the wait ends before a relayer's migration could be failed as a deadlock.
CREATE FUNCTION routines.open_relayer() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    patience text := current_setting('lock_timeout');
BEGIN
    PERFORM FROM memory_api.state
    WHERE singleton AND attachment IN ('attached', 'copying')
      AND NOT EXISTS (SELECT FROM routines.relayer_faults());
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF patience::interval NOT BETWEEN '1ms' AND '400ms' THEN
        PERFORM set_config('lock_timeout', '400ms', true);
    END IF;
    PERFORM FROM memory_api.relayer_rows() LIMIT 0;
    PERFORM set_config('lock_timeout', patience, true);
    RETURN true;
END $$;

-- For a table that is partitioned by owner, or has a child with no index. One plan for all the ids
-- uses what indexes there are, and otherwise scans once.
CREATE FUNCTION routines.source_rows_at_once(address text, memory_ids text[])
RETURNS SETOF memory_api.source_row LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET enable_nestloop = off SET enable_sort = on SET enable_seqscan = on
AS $$
DECLARE
    ids text[] COLLATE "default" := memory_ids;
BEGIN
    RETURN QUERY SELECT DISTINCT ON (place) found.* FROM unnest(ids) WITH ORDINALITY AS wanted (id, place)
    LEFT JOIN (
        SELECT * FROM memory_api.relayer_rows() WHERE id = ANY (ids) AND owner = address COLLATE "default"
        UNION ALL
        SELECT * FROM routines.source_rows(address, ids, false)
    ) found ON found.id = wanted.id ORDER BY place, found.version NULLS FIRST, found.updated_at DESC;
END $$;

-- One row for each id, in order, and all null where the owner has no such memory. Agents' changes
-- have a statement of their own, so that they are published whatever befalls the relayer's table.
CREATE FUNCTION routines.source_rows(address text, memory_ids text[], with_relayer boolean)
RETURNS SETOF memory_api.source_row LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- Parameters take the caller's collation, and only the default one fits the sources' indexes.
    ids text[] COLLATE "default" := memory_ids;
BEGIN
    IF with_relayer AND (SELECT fingerprint ? 'lacks an id index' FROM memory_api.state WHERE singleton) THEN
        RETURN QUERY SELECT * FROM routines.source_rows_at_once(address, ids);
    -- IS NOT DISTINCT FROM cannot use an index, which leaves the planner only the right one.
    ELSIF with_relayer THEN
        RETURN QUERY SELECT found.* FROM (SELECT unnest(ids)) AS wanted (id) LEFT JOIN LATERAL (
            SELECT * FROM (
                SELECT * FROM memory_api.relayer_rows() WHERE id = wanted.id
                UNION ALL
                SELECT * FROM routines.agent_rows() WHERE id = wanted.id
            ) candidate WHERE owner IS NOT DISTINCT FROM address LIMIT 1
        ) found ON true;
    ELSE
        RETURN QUERY SELECT found.* FROM (SELECT unnest(ids)) AS wanted (id) LEFT JOIN LATERAL (
            SELECT * FROM routines.agent_rows()
            WHERE id = wanted.id AND owner IS NOT DISTINCT FROM address LIMIT 1
        ) found ON true;
    END IF;
END $$;

-- For distinct ids of one owner. `times` are only passed through. Inlined by its callers.
CREATE FUNCTION routines.differences(
    owner bigint, address text, ids text[], times timestamptz[], with_relayer boolean, moment timestamptz
) RETURNS TABLE (
    memory_id text, memory_key bigint, noted_at timestamptz,
    namespace text, size bigint, version integer, blob_id text, updated_at timestamptz,
    created_at timestamptz, agent_id text, expires_at timestamptz, fields text,
    old_row tid, old_namespace text, old_size bigint, old_shelf bigint, was_live boolean, was_on_walrus boolean,
    differs boolean, status_turned boolean, wants_check boolean, void_lease tid
) LANGUAGE sql STABLE AS $$
    SELECT source.wanted_id, routines.name_key($1, source.wanted_id), source.noted_at,
           source.namespace, source.size, source.version,
           CASE WHEN kind.on_walrus THEN source.blob_id END, source.updated_at,
           routines.within_rfc3339(source.created_at), source.agent_id, shown.expires_at, shown.fields,
           old.ctid, old.namespace, old.size, old.shelf, NOT old.deleted, old.blob_id IS NOT NULL,
           CASE WHEN source.id IS NULL THEN old.deleted IS FALSE
                ELSE old.deleted IS NOT FALSE
                     -- A quick "starts with": the text that follows the prefix always begins with a quote.
                     OR old.rendered COLLATE "C" NOT BETWEEN shown.fields AND shown.fields || '#'
                     OR (old.version, old.size) IS DISTINCT FROM (source.version, source.size)
                     OR (old.shelf IS NOT NULL AND (old.shelf, old.created_at) IS DISTINCT FROM (
                         routines.shelf_key(source.agent_id, old.expires_at, old.expired),
                         routines.within_rfc3339(source.created_at)))
                     OR (old.expires_at IS NULL) <> (shown.expires_at IS NULL)
                     -- Otherwise the date is an estimate that moves a little at every check. Only a move of over a day is published.
                     OR (NOT kind.drifts AND coalesce(
                         shown.expires_at - old.expires_at NOT BETWEEN '-24h' AND '24h', false))
           END,
           -- By the published date or by the new one. A drifting date hovers around the present
           -- once it has passed, so it takes a day's lead to bring a memory back.
           coalesce(source.id IS NOT NULL AND (
               old.expired <> (old.expires_at < moment)
               OR old.expired <> (shown.expires_at < CASE
                   WHEN old.expired AND kind.drifts THEN moment + '24h' ELSE moment END)), false),
           coalesce(kind.on_walrus AND CASE
               WHEN lease.holds THEN source.end_epoch <> lease.end_epoch
                                     AND routines.within_integer(source.end_epoch) IS DISTINCT FROM lease.relayer_end_epoch
               ELSE old.blob_id IS DISTINCT FROM source.blob_id END, false),
           CASE WHEN NOT lease.holds THEN lease.ctid END
    FROM ROWS FROM (unnest(ids), unnest(times), routines.source_rows(address, ids, with_relayer))
         AS source (wanted_id, noted_at)
    LEFT JOIN LATERAL (
        SELECT ctid, * FROM memory_api.feed
        WHERE feed.memory_key = routines.name_key($1, source.wanted_id)
          AND (feed.owner_id, feed.memory_id, feed.superseded)
              IS NOT DISTINCT FROM ($1, source.wanted_id, false)
        LIMIT 1
    ) old ON true
    LEFT JOIN LATERAL (
        SELECT ctid, *, leases.blob_id IS NOT DISTINCT FROM source.blob_id AS holds
        FROM memory_api.leases
        WHERE old.blob_id IS NOT NULL AND leases.owner_id = $1
          AND leases.memory_id = source.wanted_id COLLATE "default"
        LIMIT 1
    ) lease ON true
    CROSS JOIN LATERAL (
        -- Only agents' memories have versions. The relayer counts its date from the time of each
        -- daily check, so that date drifts, and only its `end_epoch` tells of a real change.
        SELECT source.id IS NOT NULL AND source.version IS NULL AS on_walrus,
               source.end_epoch IS NOT NULL AND lease.holds IS NOT TRUE AS drifts
    ) kind
    LEFT JOIN LATERAL (
        SELECT CASE WHEN lease.holds THEN lease.expires_at
                    ELSE routines.within_rfc3339(source.expires_at) END AS expires_at,
               concat(
                   '{"memory_id":', to_json(source.id),
                   ',"namespace_id":', to_json(source.namespace),
                   ',"blob_id":', to_json(source.blob_id),
                   ',"created_at":"', routines.rfc3339(routines.within_rfc3339(source.created_at)),
                   '","size":', source.size,
                   ',"agent_id":', routines.json_text(source.agent_id),
                   ',"package_id":', routines.json_text(source.package_id),
                   ',"importance":', routines.json_real(source.importance),
                   ',"end_epoch":', coalesce(
                       (CASE WHEN lease.holds THEN lease.end_epoch ELSE source.end_epoch END)::text,
                       'null'),
                   ',') COLLATE "default" AS fields
        WHERE source.id IS NOT NULL OFFSET 0
    ) shown ON true
    -- Without the relayer's table, nothing can be said of its memories.
    WHERE with_relayer OR old.blob_id IS NULL
$$;
