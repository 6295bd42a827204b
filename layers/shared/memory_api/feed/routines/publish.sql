-- The only way into the feed. A plan made while a table was empty must still be right when it is
-- huge, so no table is ever joined: rows are found by a LATERAL look-up for each id, and changed by
-- their ctid or by an upsert.

-- Takes the owners' clock locks, always in one order, so that publishers cannot deadlock.
CREATE OR REPLACE FUNCTION memory_api.lock_owners(addresses text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.owners (address)
    SELECT DISTINCT address COLLATE "C" FROM unnest(addresses) AS address ORDER BY 1
    ON CONFLICT (address) DO UPDATE SET last_stamp = excluded.last_stamp WHERE false;
END $$;

-- Later than all of the owner's stamps, unless the row is to keep an original time.
CREATE OR REPLACE FUNCTION memory_api.next_stamp(
    last_stamp timestamptz, moment timestamptz, original timestamptz
) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN original IS NULL THEN greatest(moment, last_stamp + interval '1 microsecond')
                ELSE least(greatest(original, '1970-01-01 00:00:01+00'), moment) END
$$;

-- How the feed differs from its sources, for distinct (owner, id) pairs. Inlined by its callers.
CREATE OR REPLACE FUNCTION memory_api.differences(addresses text[], ids text[], moment timestamptz)
RETURNS TABLE (
    address text, owner_id bigint, last_stamp timestamptz, memory_id text, memory_key bigint,
    namespace text, size bigint, version integer, blob_id text, written_at timestamptz,
    expires_at timestamptz, fields text,
    old_row tid, old_namespace text, old_size bigint, was_live boolean,
    differs boolean, turned boolean, wants_check boolean, void_lease tid
) LANGUAGE sql STABLE AS $$
    SELECT wanted.address, owner.id, owner.last_stamp, wanted.id, memory_api.name_key(owner.id, wanted.id),
           source.namespace, source.size, source.version,
           CASE WHEN source.on_walrus THEN source.blob_id END, source.updated_at,
           shown.expires_at, shown.fields,
           old.ctid, old.namespace, old.size, NOT old.deleted,
           CASE WHEN source.id IS NULL
                -- With the relayer's table out of sight, a row's absence proves nothing.
                THEN old.deleted IS FALSE AND (old.blob_id IS NULL OR (
                     SELECT attachment <> 'detached' FROM memory_api.state WHERE singleton))
                ELSE old.deleted IS NOT FALSE
                     -- "Starts with", without walking the characters. A quote always comes next.
                     OR old.rendered COLLATE "C" NOT BETWEEN shown.fields AND shown.fields || '#'
                     OR (old.version, old.size) IS DISTINCT FROM (source.version, source.size)
                     OR (old.expires_at IS NULL) <> (shown.expires_at IS NULL)
                     -- An estimate drifts at every check. That is news only past a day.
                     OR coalesce(shown.expires_at - old.expires_at NOT BETWEEN '-24h' AND '24h', false)
           END,
           -- The status has turned, by the published date or by the new one.
           coalesce(source.id IS NOT NULL AND (old.expired <> (old.expires_at < moment)
                                               OR old.expired <> (shown.expires_at < moment)), false),
           coalesce(source.on_walrus AND CASE
               WHEN lease.holds THEN source.end_epoch <> lease.end_epoch
                                     AND source.end_epoch IS DISTINCT FROM lease.relayer_end_epoch
               ELSE old.blob_id IS DISTINCT FROM source.blob_id END, false),
           CASE WHEN NOT lease.holds THEN lease.ctid END
    FROM unnest(addresses, ids) AS wanted (address, id)
    CROSS JOIN LATERAL (
        SELECT id, last_stamp FROM memory_api.owners WHERE address = wanted.address LIMIT 1
    ) owner
    LEFT JOIN LATERAL (
        SELECT * FROM (
            SELECT *, true AS on_walrus FROM memory_api.relayer_rows() WHERE id = wanted.id
            UNION ALL
            SELECT *, false FROM memory_api.agent_rows() WHERE id = wanted.id
        ) candidate
        -- IS NOT DISTINCT FROM cannot use an index, which leaves the planner only the right one.
        WHERE candidate.owner IS NOT DISTINCT FROM wanted.address LIMIT 1
    ) source ON true
    LEFT JOIN LATERAL (
        SELECT ctid, * FROM memory_api.feed
        WHERE feed.memory_key = memory_api.name_key(owner.id, wanted.id)
          AND (feed.owner_id, feed.memory_id, feed.superseded)
              IS NOT DISTINCT FROM (owner.id, wanted.id, false)
        LIMIT 1
    ) old ON true
    LEFT JOIN LATERAL (
        SELECT ctid, *, leases.blob_id IS NOT DISTINCT FROM source.blob_id AS holds
        FROM memory_api.leases
        WHERE old.blob_id IS NOT NULL AND leases.owner_id = owner.id AND leases.memory_id = wanted.id
        LIMIT 1
    ) lease ON true
    LEFT JOIN LATERAL (
        SELECT CASE WHEN lease.holds THEN lease.expires_at
                    ELSE memory_api.spellable(source.expires_at) END AS expires_at,
               concat(
                   '{"memory_id":', to_json(source.id),
                   ',"namespace_id":', to_json(source.namespace),
                   ',"blob_id":', to_json(source.blob_id),
                   ',"created_at":"', memory_api.rfc3339(memory_api.spellable(source.created_at)),
                   '","size":', source.size,
                   ',"agent_id":', memory_api.json_text(source.agent_id),
                   ',"package_id":', memory_api.json_text(source.package_id),
                   ',"importance":', memory_api.json_real(source.importance),
                   ',"end_epoch":', coalesce(
                       (CASE WHEN lease.holds THEN lease.end_epoch ELSE source.end_epoch END)::text,
                       'null'),
                   ',') COLLATE "default" AS fields
        WHERE source.id IS NOT NULL OFFSET 0
    ) shown ON true
$$;

-- Brings the feed and rollups level with the sources for distinct (owner, id) pairs, and returns
-- how many memories it published. It reads the sources under the owners' locks, so it is safe to
-- repeat, in any order. It needs READ COMMITTED, and the transaction should commit at once.
-- Owners from `unserved_from` up have given out no cursor, so their new rows keep their own times.
CREATE OR REPLACE FUNCTION memory_api.publish(
    owner_addresses text[], memory_ids text[], unserved_from bigint DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET work_mem = '16MB' SET extra_float_digits = 1
AS $$
DECLARE
    -- Parameters take the caller's collation, and only the default one fits the sources' indexes.
    addresses text[] COLLATE "default" := owner_addresses;
    ids text[] COLLATE "default" := memory_ids;
    moment timestamptz;
    published bigint;
BEGIN
    PERFORM memory_api.lock_owners(addresses);
    moment := memory_api.clock();

    WITH compared AS MATERIALIZED (
        SELECT *, visible AND was_live AND old_namespace IS DISTINCT FROM namespace AS departs,
               memory_api.next_stamp(last_stamp, moment,
                   CASE WHEN owner_id >= unserved_from AND was_live IS NULL THEN written_at END) AS stamp
        FROM (
            SELECT *, differs OR turned AS visible
            FROM memory_api.differences(addresses, ids, moment) OFFSET 0
        ) found
        WHERE visible OR wants_check
    ), replaced AS (
        DELETE FROM memory_api.feed WHERE ctid = ANY (ARRAY(
            SELECT old_row FROM compared WHERE visible AND (was_live OR old_namespace = namespace)
            UNION ALL
            -- A memory that comes back to a namespace replaces the tombstone that it left there.
            SELECT left_there.ctid FROM compared c CROSS JOIN LATERAL (
                SELECT ctid FROM memory_api.feed
                WHERE memory_key = c.memory_key AND (owner_id, memory_id, namespace)
                      IS NOT DISTINCT FROM (c.owner_id, c.memory_id, c.namespace)
                LIMIT 1
            ) left_there
            WHERE c.visible AND c.old_namespace <> c.namespace))
    ), revived_elsewhere AS (
        UPDATE memory_api.feed SET superseded = true WHERE ctid = ANY (ARRAY(
            SELECT old_row FROM compared WHERE visible AND NOT was_live AND old_namespace <> namespace))
    ), written AS (
        INSERT INTO memory_api.feed (
            owner_id, namespace_key, memory_key, stamp, deleted, superseded, expired, expires_at,
            memory_id, rendered, namespace, size, version, blob_id)
        SELECT owner_id, memory_api.name_key(owner_id, namespace), memory_key, stamp, false, false,
               expires_at < moment, expires_at, memory_id,
               concat(fields, '"expires_at":',
                      coalesce('"' || memory_api.rfc3339(expires_at) || '"', 'null'),
                      ',"updated_at":"', memory_api.rfc3339(stamp), '","status":"',
                      CASE WHEN expires_at < moment THEN 'expired"}' ELSE 'active"}' END),
               namespace, size, version, blob_id
        FROM compared WHERE visible AND namespace IS NOT NULL
        UNION ALL
        SELECT owner_id, memory_api.name_key(owner_id, old_namespace), memory_key, stamp, true,
               namespace IS NOT NULL, NULL, NULL, memory_id,
               memory_api.render_tombstone(memory_id, old_namespace, stamp),
               old_namespace, NULL, NULL, NULL
        FROM compared WHERE departs
    ), rolled_up AS (
        INSERT INTO memory_api.namespaces AS rollup (owner_id, name, stamp, memory_count, storage_used)
        SELECT owner_id, name, max(stamp), sum(memories), sum(bytes)
        FROM (
            SELECT owner_id, namespace COLLATE "C", stamp, 1, size::numeric
            FROM compared WHERE visible AND namespace IS NOT NULL
            UNION ALL
            SELECT owner_id, old_namespace, stamp, -1, -old_size::numeric
            FROM compared WHERE visible AND was_live
        ) AS delta (owner_id, name, stamp, memories, bytes)
        GROUP BY owner_id, name
        ON CONFLICT (owner_id, name) DO UPDATE SET
            stamp = greatest(rollup.stamp, excluded.stamp),
            memory_count = rollup.memory_count + excluded.memory_count,
            storage_used = rollup.storage_used + excluded.storage_used
    ), voided AS (
        DELETE FROM memory_api.leases
        WHERE ctid = ANY (ARRAY(SELECT void_lease FROM compared WHERE void_lease IS NOT NULL))
    ), ticked AS (
        INSERT INTO memory_api.owners AS owner (address, last_stamp, check_requested_at)
        SELECT address, coalesce(max(stamp) FILTER (WHERE visible), 'epoch'),
               CASE WHEN bool_or(wants_check) THEN moment END
        FROM compared GROUP BY address
        ON CONFLICT (address) DO UPDATE SET
            last_stamp = greatest(owner.last_stamp, excluded.last_stamp),
            check_requested_at = least(owner.check_requested_at, excluded.check_requested_at)
    )
    SELECT count(*) INTO published FROM compared WHERE visible;
    RETURN published;
END $$;

-- Publishes one batch of an owner's backlog, and returns how many entries it cleared: none if a
-- writer is holding the owner or the source table for long, since then a later call will do.
CREATE OR REPLACE FUNCTION memory_api.publish_backlog(address text) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '250ms' SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    ids text[];
    cleared integer;
BEGIN
    -- This entry stands for every live memory of every owner.
    DELETE FROM memory_api.backlog WHERE owner = '*';
    IF FOUND THEN
        INSERT INTO memory_api.backlog (owner, memory_id) SELECT * FROM memory_api.live_ids();
    END IF;
    IF NOT EXISTS (SELECT FROM memory_api.backlog WHERE owner = address) THEN
        RETURN 0;
    END IF;
    PERFORM memory_api.lock_owners(ARRAY[address]);
    WITH taken AS (
        DELETE FROM memory_api.backlog
        WHERE id = ANY (ARRAY(SELECT id FROM memory_api.backlog WHERE owner = address LIMIT 5000))
        RETURNING memory_id
    )
    SELECT array_agg(DISTINCT memory_id), count(*) INTO ids, cleared FROM taken;
    PERFORM memory_api.publish(array_fill(address, ARRAY[coalesce(cardinality(ids), 0)]), ids);
    RETURN cleared;
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END $$;
