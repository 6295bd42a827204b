-- Live memories in a chosen order. As with the feed's pages, one call publishes and then reads, the
-- reading is STABLE, and the settings hold its plans to the indexes.

CREATE FUNCTION routines.browse_page(
    owner_address text, ordering text, only_namespace text, only_agent text, status text,
    expires_before timestamptz, tidied_agent text, after_time timestamptz, after_id text, page_size integer,
    OUT obstacle text, OUT progress bigint, OUT items text, OUT last_time text, OUT last_id text
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    owner bigint;
BEGIN
    SELECT * INTO obstacle, progress, owner FROM routines.catch_up(owner_address);
    IF obstacle IS NULL THEN
        SELECT * INTO items, last_time, last_id FROM routines.read_in_order(owner, $2, $3, $4, $5, $6, $7, $8, $9, $10);
    END IF;
END $$;

-- `last_id` is null on the last page. If no memory is by `only_agent`, its tidied spelling is tried.
CREATE FUNCTION routines.read_in_order(
    owner bigint, ordering text, only_namespace text, only_agent text, status text,
    expires_before timestamptz, tidied_agent text, after_time timestamptz, after_id text, page_size integer,
    OUT items text, OUT last_time text, OUT last_id text
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    tick CONSTANT interval := '1 microsecond';
    moment timestamptz := memory_api.clock();
    -- A status is a span of expiries, so a lapse counts before it is published.
    earliest timestamptz := CASE status WHEN 'active' THEN moment ELSE '-infinity' END;
    latest timestamptz := least(CASE status WHEN 'expired' THEN moment END, expires_before, 'infinity') - tick;
    chosen memory_api.shelves[];
    places tid[];
BEGIN
    after_time := CASE WHEN after_id IS NULL AND ordering <> 'newest' THEN '-infinity'
                       ELSE routines.or_never(after_time) END;
    IF ordering = 'expiring' AND after_time < earliest THEN
        after_time := earliest - tick;
        after_id := NULL;
    END IF;
    IF only_agent <> tidied_agent THEN
        only_agent := coalesce(
            (SELECT agent_id FROM memory_api.shelves WHERE owner_id = owner AND agent_id = only_agent LIMIT 1),
            tidied_agent);
    END IF;
    IF only_namespace IS NULL OR num_nonnulls(only_agent, status, expires_before) > 0 THEN
        chosen := ARRAY(
            SELECT shelves FROM memory_api.shelves
            WHERE owner_id = owner AND (only_agent IS NULL OR agent_id = only_agent)
              AND routines.or_never(first_expiry) <= latest AND routines.or_never(last_expiry) >= earliest);
    END IF;

    IF cardinality(chosen) = 0 THEN
        RETURN;
    ELSIF only_namespace IS NULL THEN
        places := routines.merge_shelves(chosen, ordering, earliest, latest, after_time, after_id, page_size + 1);
    ELSE
        places := ARRAY(
            SELECT place FROM routines.namespace_in_order(
                owner, only_namespace, ordering, earliest, latest, after_time, after_id)
            WHERE chosen IS NULL OR shelf IN (SELECT shelf FROM unnest(chosen)) LIMIT page_size + 1);
    END IF;

    SELECT string_agg(routines.shown_at(moment, rendered, expired, expires_at), ','),
           routines.rfc3339((array_agg(CASE ordering WHEN 'expiring' THEN expires_at ELSE created_at END))[page_size]),
           CASE WHEN cardinality(places) > page_size THEN (array_agg(memory_id))[page_size] END
    INTO items, last_time, last_id
    FROM unnest(places[:page_size]) AS place, LATERAL (SELECT * FROM memory_api.feed WHERE ctid = place OFFSET 0) memory;
END $$;

-- A namespace's rows after a position. Only one branch runs.
CREATE FUNCTION routines.namespace_in_order(
    owner bigint, name text, ordering text, earliest timestamptz, latest timestamptz,
    after_time timestamptz, after_id text
) RETURNS TABLE (place tid, shelf bigint) LANGUAGE sql STABLE AS $$
    (SELECT place, shelf FROM routines.in_namespace(owner, name)
     WHERE ordering = 'newest' AND (created_at, memory_id) < (after_time, after_id) AND expiry BETWEEN earliest AND latest
     ORDER BY created_at DESC, memory_id DESC)
    UNION ALL
    (SELECT place, shelf FROM routines.in_namespace(owner, name)
     WHERE ordering = 'oldest' AND (created_at, memory_id) > (after_time, after_id) AND expiry BETWEEN earliest AND latest
     ORDER BY created_at, memory_id)
    UNION ALL
    (SELECT place, shelf FROM routines.in_namespace(owner, name)
     WHERE ordering = 'expiring' AND (expiry, memory_id) > (after_time, after_id) AND expiry <= latest
     ORDER BY expiry, memory_id)
$$;

CREATE FUNCTION routines.in_namespace(owner bigint, name text)
RETURNS TABLE (place tid, shelf bigint, created_at timestamptz, expiry timestamptz, memory_id text)
LANGUAGE sql STABLE AS $$
    SELECT ctid, shelf, created_at, routines.or_never(expires_at), memory_id FROM memory_api.feed
    WHERE namespace_key = routines.name_key(owner, name) AND created_at IS NOT NULL
      AND (owner_id, namespace) IS NOT DISTINCT FROM (owner, name)
$$;

-- If no memory has `id` exactly, its tidied spelling is tried.
CREATE FUNCTION routines.one_memory(
    owner_address text, id text, tidied_id text, OUT obstacle text, OUT progress bigint, OUT memory text
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    owner bigint;
    moment timestamptz;
BEGIN
    SELECT * INTO obstacle, progress, owner FROM routines.catch_up(owner_address);
    moment := memory_api.clock();
    SELECT routines.shown_at(moment, rendered, expired, expires_at) INTO memory
    FROM unnest(ARRAY[id, tidied_id]) AS spelling, routines.live_row(owner, spelling) LIMIT 1;
END $$;

CREATE FUNCTION routines.live_row(owner bigint, id text)
RETURNS TABLE (place tid, shelf bigint, rendered text, expired boolean, expires_at timestamptz, namespace text)
LANGUAGE sql STABLE AS $$
    SELECT ctid, shelf, rendered, expired, expires_at, namespace FROM memory_api.feed
    WHERE memory_key = routines.name_key(owner, id)
      AND (owner_id, memory_id, deleted) IS NOT DISTINCT FROM (owner, id COLLATE "C", false)
    LIMIT 1
$$;
