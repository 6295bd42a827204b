-- Shelves: an owner's live memories by agent, published status and month of expiry. Their rows are
-- the totals of `summary`, and a filter of `browse` is a choice of them.

CREATE FUNCTION routines.shelf_key(agent_id text, expires_at timestamptz, expired boolean)
RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended(coalesce('"' || agent_id, ''), coalesce(
        (date_trunc('month', expires_at AT TIME ZONE 'UTC')::date - date '0001-01-01') * 2 + expired::integer, -1))
$$;

-- The same expression as the indexes have, in which a memory that never expires comes last.
CREATE FUNCTION routines.or_never(expires_at timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE AS $$SELECT coalesce(expires_at, 'infinity')$$;

-- The times are those of the memories that arrived. `last_written` is null if any memory left, since
-- only the feed then knows which is the newest and which expires first.
CREATE FUNCTION routines.shelf_change(
    shelf bigint, agent_id text, expired boolean, memories bigint, bytes numeric,
    last_written timestamptz, first_expiry timestamptz,
    first_written timestamptz, last_expiry timestamptz, shortest_life interval
) RETURNS memory_api.shelves LANGUAGE sql IMMUTABLE AS $$
    SELECT ROW(NULL, shelf, NULL, agent_id, expired, memories, bytes, last_written, first_expiry,
               first_written, last_expiry, shortest_life)::memory_api.shelves
$$;

-- Adds to some shelves, each named once, after the feed has changed. The caller holds the owner's lock,
-- and its settings hold the plan to the indexes.
CREATE FUNCTION routines.add_to_shelves(owner bigint, changes memory_api.shelves[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH summed AS MATERIALIZED (
        SELECT old.ctid AS place, change.shelf, coalesce(old.agent_id, change.agent_id) AS agent_id,
               coalesce(old.expired, change.expired, false) AS expired,
               coalesce(old.memory_count, 0) + change.memory_count AS memory_count,
               coalesce(old.storage_used, 0) + change.storage_used AS storage_used,
               change.last_written IS NULL AS some_left,
               greatest(old.last_written, change.last_written) AS last_written,
               least(old.first_expiry, change.first_expiry) AS first_expiry,
               least(old.first_written, change.first_written) AS first_written,
               greatest(old.last_expiry, change.last_expiry) AS last_expiry,
               least(old.shortest_life, change.shortest_life) AS shortest_life
        FROM unnest(changes) change LEFT JOIN LATERAL (
            SELECT ctid, * FROM memory_api.shelves WHERE owner_id = owner AND shelf = change.shelf
            ORDER BY changed_at DESC LIMIT 1
        ) old ON true
    ), replaced AS (
        DELETE FROM memory_api.shelves WHERE ctid = ANY (ARRAY(SELECT place FROM summed))
    )
    INSERT INTO memory_api.shelves
    SELECT owner, shelf, clock_timestamp(), agent_id, expired, memory_count, storage_used,
           CASE WHEN some_left THEN (
               SELECT created_at FROM memory_api.feed WHERE owner_id = owner AND shelf = summed.shelf
               ORDER BY created_at DESC LIMIT 1) ELSE last_written END,
           CASE WHEN some_left AND last_expiry IS NOT NULL THEN (
               SELECT expires_at FROM memory_api.feed WHERE owner_id = owner AND shelf = summed.shelf
               ORDER BY routines.or_never(expires_at) LIMIT 1) ELSE first_expiry END,
           first_written, last_expiry, shortest_life
    FROM summed WHERE memory_count > 0;
END $$;

-- Shelves those of the ids whose rows are on no shelf, and says how many. Clients see no change.
-- The caller holds the owner's lock.
CREATE FUNCTION routines.shelve(owner bigint, ids text[]) RETURNS bigint LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off
AS $$
DECLARE
    changes memory_api.shelves[];
BEGIN
    WITH shelved AS (
        UPDATE memory_api.feed
        SET shelf = routines.shelf_key(rendered::json ->> 'agent_id', expires_at, expired),
            created_at = (rendered::json ->> 'created_at')::timestamptz
        WHERE ctid = ANY (ARRAY(
            SELECT place FROM unnest(ids) AS id, routines.live_row(owner, id) WHERE shelf IS NULL))
        RETURNING *
    )
    SELECT array_agg(change) INTO changes FROM (
        SELECT routines.shelf_change(shelf, min(rendered COLLATE "C")::json ->> 'agent_id', bool_or(expired), count(*),
                                       sum(size), max(created_at), min(expires_at),
                                       min(created_at), max(expires_at), min(expires_at - created_at))
        FROM shelved GROUP BY shelf
    ) AS changed (change);
    PERFORM routines.add_to_shelves(owner, changes);
    RETURN (SELECT sum(memory_count) FROM unnest(changes));
END $$;

-- What an owner's shelves should be. Rows that are on none are counted under a null key.
CREATE FUNCTION routines.recount_shelves(owner bigint) RETURNS SETOF memory_api.shelves
LANGUAGE sql STABLE AS $$
    SELECT owner, shelf, statement_timestamp(),
           min(rendered COLLATE "C")::json ->> 'agent_id',
           coalesce(bool_or(expired), false), count(*), sum(size), max(created_at),
           min(expires_at), min(created_at), max(expires_at), min(expires_at - created_at)
    FROM memory_api.feed WHERE owner_id = owner AND NOT superseded AND NOT deleted GROUP BY shelf
$$;

-- The agent of each shelf that differs from its recount.
CREATE FUNCTION routines.wrong_shelves(owner bigint) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT coalesce(recount.agent_id, held.agent_id)
    FROM routines.recount_shelves(owner) recount
    FULL JOIN (SELECT * FROM memory_api.shelves WHERE owner_id = owner) held USING (shelf)
    WHERE (held.agent_id, held.expired, held.memory_count, held.storage_used, held.last_written, held.first_expiry)
          IS DISTINCT FROM (recount.agent_id, recount.expired, recount.memory_count, recount.storage_used,
                            recount.last_written, recount.first_expiry)
       OR held.first_written IS DISTINCT FROM least(held.first_written, recount.first_written)
       OR held.last_expiry IS DISTINCT FROM greatest(held.last_expiry, recount.last_expiry)
       OR held.shortest_life IS DISTINCT FROM least(held.shortest_life, recount.shortest_life)
$$;

CREATE PROCEDURE routines.repair_shelves(address text) LANGUAGE plpgsql AS $$
DECLARE
    owner bigint := routines.lock_owner(address);
BEGIN
    PERFORM routines.shelve(owner, array_agg(memory_id)) FROM memory_api.feed
    WHERE owner_id = owner AND NOT superseded AND NOT deleted AND shelf IS NULL;
    DELETE FROM memory_api.shelves WHERE owner_id = owner;
    INSERT INTO memory_api.shelves SELECT * FROM routines.recount_shelves(owner);
END $$;
