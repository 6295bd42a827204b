-- The live memories of this `user_id` and `scope`, where null is a value like any other, that are
-- nearest by their signs.
CREATE FUNCTION routines.gather_similar(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    depth CONSTANT integer := 1000;
    corpus integer := (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'memories');
    wanted memory_api.memory_filter := jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    moment timestamptz := memory_api.clock();
    near bigint[];
BEGIN
    IF coalesce(wanted.user_id, wanted.scope) IS NULL THEN
        near := (routines.nearest(corpus, request, NULL, depth)).documents;
    ELSE
        near := routines.nearest_memories(corpus, wanted, request);
    END IF;
    RETURN routines.pieces_json(corpus, request, ARRAY(
        SELECT document FROM unnest(near) AS document WHERE (
            SELECT (user_id, scope, deleted_at) IS NOT DISTINCT FROM (wanted.user_id, wanted.scope, NULL::timestamptz)
                   AND routines.unexpired(m, moment)
            FROM memory_api.memories m WHERE number = document)
        LIMIT (request->'candidates')::integer));
END $$;

-- The first of the `numbers`, other than the memory `id`, each with its number.
CREATE FUNCTION routines.quote_similar(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT json_build_array(m.number, json_build_object(
            'id', id, 'content', left(content, (request->'characters')::integer),
            'created_at', routines.rfc3339(created_at)))
        FROM jsonb_array_elements(request->'numbers') WITH ORDINALITY AS near (wanted, place),
             LATERAL (SELECT * FROM memory_api.memories WHERE number = wanted::bigint LIMIT 1) m
        WHERE id <> request->>'id' AND owner = address AND deleted_at IS NULL
        ORDER BY place LIMIT (request->'most')::integer));
END $$;
