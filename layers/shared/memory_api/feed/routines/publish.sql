-- The only way into the feed. Rows are changed by their ctid, which no plan can get wrong.

-- Whoever writes an owner's feed holds this lock until commit, so stamp order is commit order.
-- Take several in the order of their addresses' bytes. It returns the owner's id.
CREATE FUNCTION routines.lock_owner(owner_address text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    -- Parameters take the caller's collation, and only the default one fits the index.
    wanted text COLLATE "default" := owner_address;
    owner bigint;
    -- A client must never hold what a crash could undo. Waiting for our own commit to reach the
    -- disk also covers every earlier one that we have read.
    durability text := set_config('synchronous_commit', 'on', true);
BEGIN
    LOOP
        SELECT id INTO owner FROM memory_api.owners WHERE address = wanted FOR NO KEY UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO memory_api.owners (address) VALUES (wanted) ON CONFLICT DO NOTHING;
    END LOOP;
    RETURN owner;
END $$;

-- A change's own time, or just after the owner's last stamp, so that it lands behind no cursor.
CREATE FUNCTION routines.next_stamp(last_stamp timestamptz, changed_at timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT greatest(changed_at, last_stamp + interval '1 microsecond')
$$;

-- For a row that is copied to an owner who has given out no cursor.
CREATE FUNCTION routines.original_stamp(original timestamptz, moment timestamptz)
RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT least(greatest(original, '1970-01-01 00:00:01+00'), moment)
$$;

-- Brings the feed, rollups and shelves level with the sources for some of an owner's ids, and returns how
-- many memories it published. It reads the sources under the owner's lock, which the caller holds,
-- so it is safe to repeat, in any order. `times` says when each changed, and defaults to now.
-- It needs READ COMMITTED.
CREATE FUNCTION routines.publish(
    owner bigint, address text, ids text[], times timestamptz[], from_relayer boolean, keep_times boolean
) RETURNS bigint LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET work_mem = '16MB' SET extra_float_digits = 1
-- Makes a row policy an error. Otherwise we would take hidden rows for deleted.
SET row_security = off
AS $$
DECLARE
    with_relayer boolean := from_relayer AND routines.open_relayer();
    moment timestamptz := memory_api.clock();
    last_stamp timestamptz := (SELECT * FROM routines.last_stamp(owner));
    total record;
    shelf_changes memory_api.shelves[];
    published bigint := 0;
    wants_check boolean := false;
BEGIN
    IF cardinality(ids) > 1 THEN
        SELECT array_agg(id), array_agg(changed_at) INTO ids, times FROM (
            SELECT id, max(changed_at) FROM unnest(ids, times) AS noted (id, changed_at)
            GROUP BY id ORDER BY 2, id COLLATE "C"
        ) AS latest (id, changed_at);
    END IF;

    FOR total IN
        WITH compared AS MATERIALIZED (
            SELECT *, CASE WHEN keep_times AND was_live IS NULL
                           THEN routines.original_stamp(updated_at, moment)
                           ELSE routines.next_stamp(last_stamp, coalesce(noted_at, moment)) END AS stamp,
                   routines.shelf_key(agent_id, expires_at, expires_at < moment) AS shelf
            FROM (
                SELECT *, differs OR status_turned AS visible
                FROM routines.differences(owner, address, ids, times, with_relayer, moment) OFFSET 0
            ) found
            WHERE visible OR found.wants_check
        ), replaced AS (
            DELETE FROM memory_api.feed WHERE ctid = ANY (ARRAY(
                SELECT old_row FROM compared WHERE visible AND (was_live OR old_namespace = namespace)))
        ), written AS (
            INSERT INTO memory_api.feed (
                owner_id, namespace_key, memory_key, stamp, deleted, superseded, expired, expires_at,
                memory_id, rendered, namespace, size, version, blob_id, published_at, shelf, created_at)
            SELECT owner, routines.name_key(owner, namespace), memory_key, stamp, false, false,
                   expires_at < moment, expires_at, memory_id,
                   concat(fields, '"expires_at":',
                          coalesce('"' || routines.rfc3339(expires_at) || '"', 'null'),
                          ',"updated_at":"', routines.rfc3339(stamp), '","status":"',
                          CASE WHEN expires_at < moment THEN 'expired"}' ELSE 'active"}' END),
                   namespace, size, version, blob_id, NULL, shelf, created_at
            FROM compared WHERE visible AND namespace IS NOT NULL
            UNION ALL
            SELECT owner, routines.name_key(owner, old_namespace), memory_key, stamp, true,
                   namespace IS NOT NULL, NULL, NULL, memory_id,
                   routines.render_tombstone(memory_id, old_namespace, stamp),
                   old_namespace, NULL, NULL, NULL, moment, NULL, NULL
            FROM compared WHERE visible AND was_live AND old_namespace IS DISTINCT FROM namespace
        )
        -- Each change is totalled twice: under its namespace, and under its shelf.
        SELECT name, shelf, max(stamp) AS stamp, sum(memories) AS memories, sum(bytes) AS bytes,
               count(*) FILTER (WHERE counted) AS published, bool_or(delta.wants_check) AS wants_check,
               bool_or(on_walrus) AS on_walrus,
               array_agg(moved_id) FILTER (WHERE moved_id IS NOT NULL) AS moved_ids,
               array_agg(void_lease) FILTER (WHERE void_lease IS NOT NULL) AS void_leases,
               routines.shelf_change(
                   shelf, min(agent_id), bool_or(expires_at < moment), sum(memories), sum(bytes),
                   CASE WHEN min(memories) > 0 THEN max(created_at) END, min(expires_at),
                   min(created_at), max(expires_at), min(expires_at - created_at)) AS shelf_change
        FROM (
            SELECT CASE WHEN visible THEN namespace END COLLATE "C",
                   CASE WHEN visible AND namespace IS NOT NULL THEN shelf END, stamp, 1, size::numeric, visible,
                   compared.wants_check, CASE WHEN visible AND old_namespace <> namespace THEN memory_id END,
                   void_lease, agent_id COLLATE "C", created_at, expires_at, blob_id IS NOT NULL
            FROM compared
            UNION ALL
            SELECT old_namespace, old_shelf, stamp, -1, -old_size::numeric, false, false, NULL, NULL, NULL, NULL, NULL,
                   was_on_walrus
            FROM compared WHERE visible AND was_live
        ) AS delta (name, shelf, stamp, memories, bytes, counted, wants_check, moved_id, void_lease,
                    agent_id, created_at, expires_at, on_walrus)
        GROUP BY GROUPING SETS (name, shelf) HAVING GROUPING(name) = 0 OR shelf IS NOT NULL
    LOOP
        IF total.shelf IS NOT NULL THEN
            shelf_changes := shelf_changes || total.shelf_change;
            CONTINUE;
        END IF;
        IF total.name IS NOT NULL THEN
            PERFORM routines.add_to_rollup(owner, total.name, total.stamp, total.memories, total.bytes, total.on_walrus);
        END IF;
        -- Rare work has statements of its own, so that the usual change does not pay to set it up.
        IF total.moved_ids IS NOT NULL THEN
            PERFORM routines.settle_tombstones(owner, total.moved_ids, total.name);
        END IF;
        IF total.void_leases IS NOT NULL THEN
            DELETE FROM memory_api.leases WHERE ctid = ANY (total.void_leases);
        END IF;
        published := published + total.published;
        wants_check := wants_check OR total.wants_check;
    END LOOP;

    IF shelf_changes IS NOT NULL THEN
        PERFORM routines.add_to_shelves(owner, shelf_changes);
    END IF;
    IF wants_check THEN
        UPDATE memory_api.owners SET check_requested_at = moment
        WHERE id = owner AND check_requested_at IS NULL;
    END IF;
    RETURN published;
END $$;

-- For memories that have just arrived in a namespace: each replaces any tombstone that it once left
-- there, and supersedes its others.
CREATE FUNCTION routines.settle_tombstones(owner bigint, ids text[], new_namespace text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH tombstones AS MATERIALIZED (
        SELECT found.* FROM unnest(ids) AS id CROSS JOIN LATERAL (
            SELECT ctid AS place, namespace = new_namespace AS replaced, superseded FROM memory_api.feed
            WHERE memory_key = routines.name_key(owner, id)
              AND (owner_id, memory_id, deleted) IS NOT DISTINCT FROM (owner, id, true)
            OFFSET 0
        ) found
    ), removed AS (
        DELETE FROM memory_api.feed WHERE ctid = ANY (ARRAY(SELECT place FROM tombstones WHERE replaced))
    )
    UPDATE memory_api.feed SET superseded = true
    WHERE ctid = ANY (ARRAY(SELECT place FROM tombstones WHERE NOT replaced AND NOT superseded));
END $$;

-- The same as `publish`, for (owner, id) pairs of any owners, whose locks it takes.
CREATE FUNCTION routines.publish_pairs(addresses text[], ids text[], from_relayer boolean DEFAULT true)
RETURNS bigint LANGUAGE sql AS $$
    -- Any wait for the relayer's table comes before the owners' locks, which readers need.
    SELECT from_relayer AND routines.open_relayer();
    SELECT coalesce(sum(routines.publish(
        owner, address, owned_ids, NULL, from_relayer, routines.is_unserved(owner, address))), 0)::bigint
    FROM routines.lock_each_owner(addresses, ids)
$$;

CREATE FUNCTION routines.lock_each_owner(addresses text[], ids text[])
RETURNS TABLE (owner bigint, address text, owned_ids text[]) LANGUAGE sql AS $$
    SELECT routines.lock_owner(address), address, array_agg(id)
    FROM unnest(addresses, ids) AS pair (address, id) GROUP BY address ORDER BY address COLLATE "C"
$$;

-- Whether a copy is under way, and the owner has been refused ever since its feed began. It has
-- then given out no cursor, so its rows can keep their original times.
CREATE FUNCTION routines.is_unserved(owner bigint, address text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM memory_api.state WHERE owner >= unserved_from)
           AND NOT routines.has_had_agents(address);
END $$;
