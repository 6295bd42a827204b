-- Ranking memories by words and meaning together, in the two calls that search/routines/meaning.sql describes.

-- The memories that pass the filter and are nearest by their signs. It looks `among` one user's, if given.
CREATE FUNCTION routines.nearest_memories(corpus_id integer, command routines.find_nearest, among bigint[])
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- A look-up takes about as long as scanning this many vectors.
    look_up CONSTANT integer := 12;
    wanted routines.memory_filter := command.filter;
    total bigint := coalesce(cardinality(among), (SELECT documents FROM memory_api.corpora WHERE id = corpus_id));
    -- The more memories, the more of them come before the best by their signs alone.
    most integer := greatest(command.candidates, least(sqrt(total), 1000));
    few integer := greatest(total / look_up, most);
    moment timestamptz := memory_api.clock();
    depth bigint;
    near record;
    passing bigint[];
BEGIN
    IF command.is_narrow AND among IS NULL THEN
        among := routines.matching_numbers(corpus_id, wanted, few + 1);
        among := CASE WHEN cardinality(among) <= few THEN among END;
    END IF;
    -- If too few of the nearest pass, all are ranked, so a filter never costs a result.
    FOREACH depth IN ARRAY ARRAY[most * CASE WHEN command.is_narrow THEN 2 * look_up ELSE 2 END, NULL] LOOP
        near := routines.nearest(corpus_id, command.meant, among, depth);
        passing := ARRAY(
            SELECT document FROM unnest(near.documents) AS document
            WHERE (SELECT routines.matches(wanted, m, moment) FROM memory_api.memories m WHERE number = document)
            LIMIT most);
        EXIT WHEN cardinality(passing) = most OR NOT near.is_cut;
    END LOOP;
    RETURN passing;
END $$;

CREATE FUNCTION routines.gather_memories(address text, command routines.gather_memories) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q routines.weighed_query := routines.weigh_for_memories(address, command.by_words);
    by_words record := routines.best_by_words(q, command.by_words);
    candidates bigint[] := ARRAY(
        SELECT unnest(by_words.numbers) UNION SELECT unnest(routines.nearest_memories(q.corpus, command.by_meaning, q.among)));
BEGIN
    -- The second call only looks candidates up.
    q.among := NULL;
    RETURN concat(
        '{"weighed":', to_json(q), ',"is_cut":', routines.is_cut(q)::text, ',"numbers":', to_json(by_words.numbers),
        ',"scores":', to_json(coalesce(by_words.scores, '{}')),
        ',"pieces":', routines.pieces_json(q.corpus, (command.by_meaning).meant, candidates), '}');
END $$;

-- The best of the candidates, whose `scores` lack only the words of those that are `unscored`, and
-- what the turns of a session give each other.
CREATE FUNCTION routines.fuse_memories(address text, given routines.fuse_memories) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q routines.weighed_query := given.weighed;
    wanted routines.memory_filter := given.filter;
    moment timestamptz := memory_api.clock();
    numbers bigint[];
    scores float8[];
    own_scores float8[];
BEGIN
    WITH own AS (
        SELECT document, sum(score) AS score FROM (
            SELECT unnest(given.numbers), unnest(given.scores)
            UNION ALL SELECT * FROM routines.looked_up(given.unscored, 0, q)
        ) AS parts (document, score) GROUP BY document
    ), help AS (
        SELECT neighbour.number, share * score
        FROM (SELECT * FROM own ORDER BY score DESC, document DESC LIMIT given.helpers) helper, LATERAL (
            SELECT session_id, user_id, created_at, number FROM memory_api.memories
            WHERE number = document AND session_id IS NOT NULL LIMIT 1
        ) turn, LATERAL (
            (SELECT number, given.to_next FROM memory_api.memories
             WHERE corpus = q.corpus AND session_id = turn.session_id AND deleted_at IS NULL
               AND user_id IS NOT DISTINCT FROM turn.user_id
               AND (created_at, number) > (turn.created_at, turn.number) ORDER BY created_at, number LIMIT 1)
            UNION ALL
            (SELECT number, given.to_previous FROM memory_api.memories
             WHERE corpus = q.corpus AND session_id = turn.session_id AND deleted_at IS NULL
               AND user_id IS NOT DISTINCT FROM turn.user_id
               AND (created_at, number) < (turn.created_at, turn.number) ORDER BY created_at DESC, number DESC LIMIT 1)
        ) AS neighbour (number, share)
    ), summed AS (
        SELECT document, sum(score) AS score, sum(helped) AS helped FROM (
            SELECT document, score, 0 FROM own UNION ALL SELECT number, 0, helped FROM help AS turns (number, helped)
        ) AS parts (document, score, helped) GROUP BY document
    )
    SELECT coalesce(array_agg(document), '{}'), array_agg(final), array_agg(own) INTO numbers, scores, own_scores FROM (
        SELECT * FROM (
            -- Scaled so that a memory with no session keeps its own score, and no other gets less.
            SELECT document, score * boost AS own, boost / (1 + given.to_session) * (
                score + helped + given.to_session * CASE WHEN session_id IS NULL THEN score
                ELSE max(score) OVER (PARTITION BY session_id, user_id) END) AS final
            FROM summed, LATERAL (
                SELECT session_id, user_id, CASE memory_type WHEN 'working' THEN given.working_boost ELSE 1 END AS boost
                FROM memory_api.memories m WHERE number = document
                  AND (owner = address AND routines.matches(wanted, m, moment)) IS TRUE
                LIMIT 1) memory
        ) scored WHERE final >= given.least_score ORDER BY final DESC, document DESC LIMIT given.most
    ) best;
    RETURN json_build_object(
        'hits', routines.memories_json(numbers), 'scores', coalesce(scores, '{}'), 'numbers', numbers,
        'own_scores', coalesce(own_scores, '{}'));
END $$;

-- One memory's nearest pieces.
CREATE FUNCTION routines.gather_one(address text, command routines.gather_one) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT routines.pieces_json(corpus, command.meant, ARRAY[number]) FROM memory_api.memories
    WHERE id = command.id AND owner = address
$$;
