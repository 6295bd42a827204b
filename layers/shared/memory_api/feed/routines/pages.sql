-- A page is one call, which first publishes the owner's outbox if it begins a walk. The reading is
-- STABLE, so the boundary, the rows and the purge mark come from one snapshot. As functions their
-- plans are cached even behind a pooler, and the settings hold those plans to the keyset indexes.
-- A backend that waits for a lock does not notice that its client has left, hence the lock timeout.

-- A page size of zero reads only the feed's state, for a client that starts from now.

-- `obstacle` says why there is no page. While that is a backlog, `progress` is as `publish_outbox`
-- gives it. `items` and `deleted` are JSON values joined by commas.
CREATE TYPE routines.page AS (
    obstacle text, progress bigint, generation bigint, era bigint, read_at timestamptz, horizon timestamptz,
    last_stamp timestamptz, end_of_cursors_era timestamptz, purged_through timestamptz, has_more boolean,
    last_time text, last_name text, items text, deleted text
);

-- The state of an owner's feed, which every page starts from. The outbox is no obstacle once the
-- caller has `caught_up` with it: what came since can wait for the next walk.
CREATE FUNCTION routines.owner_feed(owner_address text, caught_up boolean) RETURNS TABLE (
    owner_id bigint, obstacle text, generation bigint, era bigint, last_stamp timestamptz,
    purged_through timestamptz, namespaces_purged_through timestamptz
) LANGUAGE sql STABLE AS $$
    SELECT owners.id,
           coalesce(
               CASE WHEN state.attachment = 'copying' OR owners.id <@ state.half_filled
                         OR state.recheck_began_at IS NOT NULL OR EXISTS (SELECT FROM memory_api.incidents)
                    THEN routines.rare_obstacle(owners.id, owner_address, caught_up) END,
               CASE WHEN NOT caught_up AND EXISTS (SELECT FROM routines.unpublished(owners.id, owner_address))
                    THEN 'backlog' END),
           state.generation, coalesce(owners.era, state.first_era), last_stamp,
           coalesce(owners.purged_through, 'epoch'), coalesce(owners.namespaces_purged_through, 'epoch')
    FROM memory_api.state LEFT JOIN memory_api.owners ON owners.address = owner_address
    CROSS JOIN routines.newest_rollup(owners.id, owners.namespaces_purged_through) AS last_stamp
    WHERE state.singleton
$$;

-- Kept out of `owner_feed`, so that a healthy feed's polls do not pay to set up its queries.
CREATE FUNCTION routines.rare_obstacle(owner bigint, address text, caught_up boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        routines.relayer_obstacle(address),
        CASE WHEN NOT caught_up AND routines.awaits_recheck(owner) THEN 'backlog' END);
END $$;

-- Publishes the owner's outbox if it has entries, and says what then stands in a reader's way.
CREATE FUNCTION routines.catch_up(
    owner_address text, OUT obstacle text, OUT progress bigint, OUT owner bigint
) LANGUAGE plpgsql AS $$
BEGIN
    obstacle := routines.check_if_due();
    IF obstacle IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT head.obstacle, owner_id INTO obstacle, owner FROM routines.owner_feed(owner_address, false) head;
    IF obstacle = 'backlog' THEN
        progress := (routines.publish_outbox(owner_address)).progress;
        SELECT head.obstacle, owner_id INTO obstacle, owner
        FROM routines.owner_feed(owner_address, progress IS NULL) head;
    END IF;
END $$;

CREATE FUNCTION routines.memories_page(
    owner_address text, after_stamp timestamptz, after_id text, boundary timestamptz,
    page_size integer, only_namespace text, complete_through timestamptz, cursor_era bigint
) RETURNS routines.page LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    page routines.page;
    progress bigint;
BEGIN
    page.obstacle := routines.check_if_due();
    IF page.obstacle IS NOT NULL THEN
        RETURN page;
    ELSIF boundary IS NOT NULL THEN
        RETURN routines.read_memories($1, $2, $3, $4, $5, $6, $7, $8, true);
    END IF;
    page := routines.read_memories($1, $2, $3, $4, $5, $6, $7, $8, false);
    IF page.obstacle = 'backlog' THEN
        progress := (routines.publish_outbox(owner_address)).progress;
        page := routines.read_memories($1, $2, $3, $4, $5, $6, $7, $8, progress IS NULL);
        page.progress := CASE WHEN page.obstacle = 'backlog' THEN progress END;
    END IF;
    RETURN page;
END $$;

CREATE FUNCTION routines.read_memories(
    owner_address text, after_stamp timestamptz, after_id text, boundary timestamptz,
    page_size integer, only_namespace text, complete_through timestamptz, cursor_era bigint, caught_up boolean
) RETURNS routines.page LANGUAGE plpgsql STABLE AS $$
DECLARE
    page routines.page;
    owner bigint;
    moment timestamptz := memory_api.clock();
BEGIN
    -- As a constant, it takes the outbox out of the plan for all of a walk's later pages.
    IF caught_up THEN
        SELECT * INTO owner, page.obstacle, page.generation, page.era, page.last_stamp, page.purged_through
        FROM routines.owner_feed(owner_address, true);
    ELSE
        SELECT * INTO owner, page.obstacle, page.generation, page.era, page.last_stamp, page.purged_through
        FROM routines.owner_feed(owner_address, false);
    END IF;
    page.end_of_cursors_era := CASE cursor_era WHEN page.era THEN page.last_stamp
                               ELSE routines.end_of_era(owner, cursor_era, page.era, page.last_stamp) END;
    page.read_at := moment;
    page.horizon := moment - routines.retention();
    page.has_more := false;
    -- Most polls end here: the client's last walk reached the owner's latest stamp.
    IF page.obstacle IS NOT NULL OR complete_through >= page.last_stamp THEN
        RETURN page;
    END IF;
    boundary := least(boundary, page.last_stamp);

    -- As a constant, the null takes the namespace's index out of the plan.
    IF only_namespace IS NULL THEN
        SELECT * INTO page.items, page.deleted, page.last_time, page.last_name, page.has_more
        FROM routines.joined_rows(owner, NULL, after_stamp, after_id, boundary, page_size, moment);
    ELSE
        SELECT * INTO page.items, page.deleted, page.last_time, page.last_name, page.has_more
        FROM routines.joined_rows(owner, only_namespace, after_stamp, after_id, boundary, page_size, moment);
    END IF;
    IF octet_length(page.items) > 20000 AND current_setting('memory_api.has_room', true) IS DISTINCT FROM 'yes' THEN
        PERFORM routines.keep_room_for_pages();
    END IF;
    RETURN page;
END $$;

CREATE FUNCTION routines.joined_rows(
    owner bigint, only_namespace text, after_stamp timestamptz, after_id text,
    boundary timestamptz, page_size integer, moment timestamptz
) RETURNS TABLE (items text, deleted text, last_time text, last_id text, has_more boolean)
LANGUAGE sql STABLE AS $$
    SELECT items, deleted, routines.rfc3339(last_stamp), last_id, row_count = page_size AND page_size > 0
           AND EXISTS (SELECT FROM routines.feed_rows(owner, only_namespace, last_stamp, last_id, boundary, 1))
    FROM (
        SELECT string_agg(routines.shown_at(moment, rendered, expired, expires_at), ',') FILTER (WHERE NOT deleted),
               string_agg(rendered, ',') FILTER (WHERE deleted),
               count(*), max(stamp), (array_agg(memory_id))[count(*)]
        FROM routines.feed_rows(owner, only_namespace, after_stamp, after_id, boundary, page_size)
    ) AS joined (items, deleted, row_count, last_stamp, last_id)
$$;

-- glibc gives freed memory back to the system if it is over twice the largest block that the process
-- has freed. Taking it again was a third of a large page's time, so this frees one large block.
CREATE FUNCTION routines.keep_room_for_pages() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Its size comes from a variable: a constant block would stay in the plan, and never be freed.
    block text := repeat(' ', 1024);
BEGIN
    block := repeat(block, 2048);
    PERFORM set_config('memory_api.has_room', 'yes', false);
END $$;

-- The next rows after a position, of a whole owner or of one namespace. Only one branch runs.
-- A null id stands after every row with that stamp.
CREATE FUNCTION routines.feed_rows(
    owner bigint, only_namespace text, after_stamp timestamptz, after_id text,
    boundary timestamptz, at_most integer
) RETURNS TABLE (
    expired boolean, expires_at timestamptz, rendered text, deleted boolean, stamp timestamptz, memory_id text
) LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT expired, expires_at, rendered, deleted, stamp, memory_id FROM memory_api.feed
        WHERE owner_id = owner AND NOT superseded
          AND (stamp, memory_id) > (after_stamp, after_id) AND stamp <= boundary
        ORDER BY stamp, memory_id LIMIT at_most
    ) of_owner WHERE only_namespace IS NULL
    UNION ALL
    SELECT * FROM (
        SELECT expired, expires_at, rendered, deleted, stamp, memory_id FROM memory_api.feed
        WHERE namespace_key = routines.name_key(owner, only_namespace)
          AND (stamp, memory_id) > (after_stamp, after_id) AND stamp <= boundary
          AND (owner_id, namespace) IS NOT DISTINCT FROM (owner, only_namespace)
        ORDER BY stamp, memory_id LIMIT at_most
    ) of_namespace WHERE only_namespace IS NOT NULL
$$;

CREATE FUNCTION routines.namespaces_page(
    owner_address text, after_stamp timestamptz, after_name text, boundary timestamptz,
    page_size integer, synced_through timestamptz, cursor_era bigint
) RETURNS routines.page LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    page routines.page;
    progress bigint;
BEGIN
    page.obstacle := routines.check_if_due();
    IF page.obstacle IS NOT NULL THEN
        RETURN page;
    END IF;
    page := routines.read_namespaces($1, $2, $3, $4, $5, $6, $7, boundary IS NOT NULL);
    IF page.obstacle = 'backlog' THEN
        progress := (routines.publish_outbox(owner_address)).progress;
        page := routines.read_namespaces($1, $2, $3, $4, $5, $6, $7, progress IS NULL);
        page.progress := CASE WHEN page.obstacle = 'backlog' THEN progress END;
    END IF;
    RETURN page;
END $$;

CREATE FUNCTION routines.read_namespaces(
    owner_address text, after_stamp timestamptz, after_name text, boundary timestamptz,
    page_size integer, synced_through timestamptz, cursor_era bigint, caught_up boolean
) RETURNS routines.page LANGUAGE plpgsql STABLE AS $$
DECLARE
    page routines.page;
    owner bigint;
    emptied_after timestamptz;
    row_count integer;
    last_row_stamp timestamptz;
BEGIN
    SELECT owner_id, obstacle, generation, era, last_stamp, namespaces_purged_through
    INTO owner, page.obstacle, page.generation, page.era, page.last_stamp, page.purged_through
    FROM routines.owner_feed(owner_address, caught_up);
    page.end_of_cursors_era := CASE cursor_era WHEN page.era THEN page.last_stamp
                               ELSE routines.end_of_era(owner, cursor_era, page.era, page.last_stamp) END;
    page.read_at := memory_api.clock();
    page.horizon := page.read_at - routines.retention();
    page.has_more := false;
    IF page.obstacle IS NOT NULL THEN
        RETURN page;
    END IF;
    boundary := least(boundary, page.last_stamp);
    -- An emptied namespace is left out only when it is old, and emptied before the client's last walk.
    emptied_after := least(synced_through, page.horizon);

    SELECT string_agg(rendered, ','), count(*), max(stamp), (array_agg(name))[count(*)]
    INTO page.items, row_count, last_row_stamp, page.last_name
    FROM routines.namespace_rows(owner, after_stamp, after_name, boundary, emptied_after, page_size);

    page.last_time := routines.rfc3339(last_row_stamp);
    IF row_count = page_size AND page_size > 0 THEN
        page.has_more := EXISTS (SELECT FROM routines.namespace_rows(
            owner, last_row_stamp, page.last_name, boundary, emptied_after, 1));
    END IF;
    RETURN page;
END $$;

CREATE FUNCTION routines.namespace_rows(
    owner bigint, after_stamp timestamptz, after_name text, boundary timestamptz,
    emptied_after timestamptz, at_most integer
) RETURNS SETOF memory_api.namespaces LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.namespaces
    WHERE owner_id = owner AND (stamp, name) > (after_stamp, after_name) AND stamp <= boundary
      AND (memory_count > 0 OR stamp > emptied_after)
    ORDER BY stamp, name LIMIT at_most
$$;

-- Totals have no way to say that more is coming. So behind a backlog that one call cannot clear,
-- they are counted from the sources.
CREATE FUNCTION routines.namespace_totals(
    owner_address text, namespace text,
    OUT obstacle text, OUT progress bigint, OUT memory_count bigint, OUT storage_used numeric
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    owner bigint;
BEGIN
    SELECT * INTO obstacle, progress, owner FROM routines.catch_up(owner_address);
    SELECT coalesce(rollup.memory_count, 0), coalesce(rollup.storage_used, 0) INTO memory_count, storage_used
    FROM (SELECT) always LEFT JOIN routines.rollup_of(owner, namespace) rollup ON true;

    IF obstacle = 'backlog' THEN
        BEGIN
            SELECT NULL, * INTO obstacle, memory_count, storage_used
            FROM routines.count_in_sources(owner_address, namespace);
        EXCEPTION WHEN lock_not_available THEN
            RETURN;
        END;
    END IF;
    progress := NULL;
END $$;

CREATE FUNCTION routines.count_in_sources(
    address text, name text, OUT memory_count bigint, OUT storage_used numeric
) LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' SET row_security = off
SET plan_cache_mode = force_custom_plan SET enable_seqscan = on SET enable_bitmapscan = on
AS $$
BEGIN
    SELECT * INTO memory_count, storage_used FROM routines.agent_totals(address, name);
    IF routines.open_relayer() THEN
        SELECT memory_count + count(*), storage_used + coalesce(sum(size), 0) INTO memory_count, storage_used
        FROM memory_api.relayer_rows() WHERE owner = address AND namespace = name;
    ELSE
        -- If the link has only just been lost, the feed still has the relayer's memories right.
        SELECT memory_count + count(*), storage_used + coalesce(sum(size), 0) INTO memory_count, storage_used
        FROM memory_api.feed JOIN memory_api.owners ON owners.id = owner_id
        WHERE owners.address = $1 AND NOT superseded AND namespace = name AND blob_id IS NOT NULL;
    END IF;
END $$;
