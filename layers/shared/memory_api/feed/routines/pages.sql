-- A page is one call. STABLE gives all of its statements one snapshot, so the boundary, the rows
-- and the purge mark agree. As functions their plans are cached without a prepared statement,
-- which would pin an RDS Proxy connection, and the settings hold those plans to the keyset indexes.
-- A backend that waits for a lock does not notice that its client has left, hence the lock timeout.

-- A page size of zero reads only the feed's state, for a client that starts from now.

-- The state of an owner's feed, which every page starts from.
CREATE OR REPLACE FUNCTION memory_api.feed_head(owner_address text) RETURNS TABLE (
    owner_id bigint, generation bigint, copying boolean, backlogged boolean,
    last_stamp timestamptz, purged_through timestamptz
) LANGUAGE sql STABLE AS $$
    SELECT owners.id, state.generation,
           -- An abandoned copy leaves the feeds that it began half filled, too.
           state.attachment = 'copying' OR coalesce(owners.id <@ state.half_filled, false),
           EXISTS (SELECT FROM memory_api.backlog WHERE backlog.owner IN (owner_address, '*')),
           coalesce(owners.last_stamp, 'epoch'), coalesce(owners.purged_through, 'epoch')
    FROM memory_api.state LEFT JOIN memory_api.owners ON owners.address = owner_address
    WHERE state.singleton
$$;

CREATE OR REPLACE FUNCTION memory_api.memories_page(
    owner_address text, after_stamp timestamptz, after_id text, boundary timestamptz,
    page_size integer, only_namespace text, complete_through timestamptz
) RETURNS memory_api.page LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    page memory_api.page;
    owner bigint;
    moment timestamptz := memory_api.clock();
    row_count integer;
    last_row_stamp timestamptz;
BEGIN
    SELECT * INTO owner, page.generation, page.copying, page.backlogged, page.last_stamp,
                  page.purged_through
    FROM memory_api.feed_head(owner_address);
    page.read_at := moment;
    page.horizon := moment - memory_api.retention();
    page.has_more := false;
    -- Most polls end here: the client's last walk reached the owner's latest stamp.
    IF complete_through >= page.last_stamp THEN
        RETURN page;
    END IF;
    boundary := least(boundary, page.last_stamp);

    SELECT string_agg(CASE WHEN NOT expired AND expires_at < moment
                           THEN left(rendered, -length('active"}')) || 'expired"}'
                           ELSE rendered END, ',') FILTER (WHERE NOT deleted),
           string_agg(rendered, ',') FILTER (WHERE deleted),
           count(*), max(stamp), (array_agg(memory_id))[count(*)]
    INTO page.items, page.deleted, row_count, last_row_stamp, page.last_name
    FROM memory_api.feed_rows(owner, only_namespace, after_stamp, after_id, boundary, page_size);

    page.last_time := memory_api.rfc3339(last_row_stamp);
    IF row_count = page_size AND page_size > 0 THEN
        page.has_more := EXISTS (SELECT FROM memory_api.feed_rows(
            owner, only_namespace, last_row_stamp, page.last_name, boundary, 1));
    END IF;
    RETURN page;
END $$;

-- The next rows after a position, of a whole owner or of one namespace. Only one branch runs.
-- A null id stands after every row with that stamp.
CREATE OR REPLACE FUNCTION memory_api.feed_rows(
    owner bigint, only_namespace text, after_stamp timestamptz, after_id text,
    boundary timestamptz, at_most integer
) RETURNS SETOF memory_api.feed LANGUAGE sql STABLE AS $$
    (SELECT * FROM memory_api.feed
     WHERE only_namespace IS NULL AND owner_id = owner AND NOT superseded
       AND (stamp, memory_id) > (after_stamp, after_id) AND stamp <= boundary
     ORDER BY stamp, memory_id LIMIT at_most)
    UNION ALL
    (SELECT * FROM memory_api.feed
     WHERE only_namespace IS NOT NULL AND namespace_key = memory_api.name_key(owner, only_namespace)
       AND (stamp, memory_id) > (after_stamp, after_id) AND stamp <= boundary
       AND (owner_id, namespace) IS NOT DISTINCT FROM (owner, only_namespace)
     ORDER BY stamp, memory_id LIMIT at_most)
$$;

-- An emptied namespace is left out only when it is old, and emptied before the client's last walk.
CREATE OR REPLACE FUNCTION memory_api.namespaces_page(
    owner_address text, after_stamp timestamptz, after_name text, boundary timestamptz,
    page_size integer, synced_through timestamptz
) RETURNS memory_api.page LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    page memory_api.page;
    owner bigint;
    names text[];
    stamps timestamptz[];
    items text[];
BEGIN
    SELECT * INTO owner, page.generation, page.copying, page.backlogged, page.last_stamp,
                  page.purged_through
    FROM memory_api.feed_head(owner_address);
    page.read_at := memory_api.clock();
    page.horizon := page.read_at - memory_api.retention();

    SELECT array_agg(name), array_agg(stamp), array_agg(concat(
               '{"id":', to_json(name), ',"name":', to_json(name), ',"memory_count":', memory_count,
               ',"storage_used":', storage_used, ',"updated_at":"', memory_api.rfc3339(stamp), '"}'))
    INTO names, stamps, items
    FROM (
        SELECT * FROM memory_api.namespaces
        WHERE owner_id = owner AND (stamp, name) > (after_stamp, after_name)
          AND stamp <= least(boundary, page.last_stamp)
          AND (memory_count > 0 OR stamp > least(synced_through, page.horizon))
        ORDER BY stamp, name LIMIT page_size + 1
    ) listed;

    page.has_more := coalesce(cardinality(items), 0) > page_size AND page_size > 0;
    page_size := least(page_size, cardinality(items));
    page.items := array_to_string(items[:page_size], ',');
    page.last_name := names[page_size];
    page.last_time := memory_api.rfc3339(stamps[page_size]);
    RETURN page;
END $$;

CREATE OR REPLACE FUNCTION memory_api.namespace_totals(owner_address text, namespace text)
RETURNS TABLE (copying boolean, backlogged boolean, memory_count bigint, storage_used numeric)
LANGUAGE sql STABLE AS $$
    SELECT head.copying, head.backlogged, coalesce(memory_count, 0), coalesce(storage_used, 0)
    FROM memory_api.feed_head(owner_address) head
    LEFT JOIN memory_api.namespaces ON namespaces.owner_id = head.owner_id AND name = namespace
$$;
