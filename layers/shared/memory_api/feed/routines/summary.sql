-- An owner's totals, as JSON, from its shelves. Each list holds the largest first.
CREATE FUNCTION routines.summary(
    owner_address text, with_namespaces boolean, longest_list integer,
    OUT obstacle text, OUT progress bigint, OUT totals text, OUT namespaces text
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off SET lock_timeout = '2s'
AS $$
DECLARE
    owner bigint;
    moment timestamptz;
BEGIN
    SELECT * INTO obstacle, progress, owner FROM routines.catch_up(owner_address);
    IF obstacle IS NOT NULL THEN
        RETURN;
    END IF;
    moment := memory_api.clock();

    WITH counted AS MATERIALIZED (
        -- Rows are read only on a shelf with lapses that maintenance has yet to publish.
        SELECT agent_id, memory_count, storage_used, last_written,
               CASE WHEN expired OR last_expiry < moment THEN memory_count
                    WHEN first_expiry < moment THEN (
                        SELECT count(*) FROM (
                            SELECT FROM memory_api.feed
                            WHERE owner_id = owner AND shelf = shelves.shelf AND routines.or_never(expires_at) < moment
                            ORDER BY routines.or_never(expires_at)) lapsed)
                    ELSE 0 END AS expired_count,
               CASE WHEN expired OR last_expiry < moment THEN NULL
                    WHEN first_expiry < moment THEN (
                        SELECT expires_at FROM memory_api.feed
                        WHERE owner_id = owner AND shelf = shelves.shelf AND routines.or_never(expires_at) >= moment
                        ORDER BY routines.or_never(expires_at) LIMIT 1)
                    ELSE first_expiry END AS next_expiry
        FROM memory_api.shelves WHERE owner_id = owner
    )
    SELECT json_build_object(
        'memory_count', coalesce(sum(memory_count), 0),
        'storage_used', coalesce(sum(storage_used), 0),
        'expired_count', coalesce(sum(expired_count), 0),
        'next_expiry', routines.rfc3339(min(next_expiry)),
        'namespace_count', (SELECT count(*) FROM memory_api.namespaces WHERE owner_id = owner AND memory_count > 0),
        'agents', (SELECT coalesce(json_agg(agent), '[]') FROM (
            SELECT agent_id, sum(memory_count) AS memory_count, sum(storage_used) AS storage_used,
                   sum(expired_count) AS expired_count, routines.rfc3339(min(next_expiry)) AS next_expiry,
                   routines.rfc3339(max(last_written)) AS last_written
            FROM counted GROUP BY agent_id ORDER BY 2 DESC, 1 LIMIT longest_list) agent),
        'expiries', (SELECT coalesce(json_agg(expiry), '[]') FROM (
            SELECT to_char(month, 'YYYY-MM') AS month, sum(memory_count - expired_count) AS count
            FROM counted, LATERAL (SELECT date_trunc('month', next_expiry AT TIME ZONE 'UTC')) AS start (month)
            WHERE next_expiry IS NOT NULL GROUP BY start.month ORDER BY start.month) expiry))::text,
        CASE WHEN with_namespaces THEN routines.namespace_summaries(owner, moment, longest_list) END
    INTO totals, namespaces FROM counted;
END $$;

-- No rollup counts a namespace's expired memories, so this reads each of them.
CREATE FUNCTION routines.namespace_summaries(owner bigint, moment timestamptz, at_most integer)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(json_agg(namespace), '[]') FROM (
        SELECT name, memory_count, storage_used,
               (SELECT count(*) FROM (
                    SELECT FROM routines.in_namespace(owner, name) WHERE expiry < moment ORDER BY expiry) lapsed
               ) AS expired_count,
               (SELECT routines.rfc3339(expiry) FROM routines.in_namespace(owner, name)
                WHERE expiry >= moment AND expiry < 'infinity' ORDER BY expiry LIMIT 1) AS next_expiry,
               (SELECT routines.rfc3339(created_at) FROM routines.in_namespace(owner, name)
                ORDER BY created_at DESC LIMIT 1) AS last_written
        FROM memory_api.namespaces WHERE owner_id = owner AND memory_count > 0
        ORDER BY storage_used DESC, name LIMIT at_most
    ) namespace;
END $$;
