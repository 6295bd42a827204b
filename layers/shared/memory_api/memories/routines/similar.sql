-- The live memories that pass the filter and are nearest by their signs.
CREATE FUNCTION routines.gather_similar(address text, command routines.gather_similar) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    depth CONSTANT integer := 1000;
    corpus integer := (routines.totals_of(address, 'memories')).id;
    nearest routines.find_nearest := command.nearest;
    wanted routines.memory_filter := nearest.filter;
    moment timestamptz := memory_api.clock();
    near bigint[];
BEGIN
    IF nearest.is_narrow THEN
        near := routines.nearest_memories(corpus, nearest, (routines.memories_of_user(corpus, command.only_user)).numbers);
    ELSE
        near := (routines.nearest(corpus, nearest.meant, NULL, depth)).documents;
    END IF;
    RETURN routines.pieces_json(corpus, nearest.meant, ARRAY(
        SELECT document FROM unnest(near) AS document
        WHERE (SELECT routines.matches(wanted, m, moment) FROM memory_api.memories m WHERE number = document)
        LIMIT nearest.candidates));
END $$;

-- The first of the `numbers`, other than the memory `id`, each with its number.
CREATE FUNCTION routines.quote_similar(address text, command routines.quote_similar) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT json_build_array(m.number, json_build_object(
            'id', id, 'content', left(content, command.characters), 'created_at', routines.rfc3339(created_at)))
        FROM unnest(command.numbers) WITH ORDINALITY AS near (wanted, place),
             LATERAL (SELECT * FROM memory_api.memories WHERE number = wanted LIMIT 1) m
        WHERE id <> command.id AND owner = address AND deleted_at IS NULL
        ORDER BY place LIMIT command.most));
END $$;
