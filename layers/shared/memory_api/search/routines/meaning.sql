-- Ranking by meaning takes two calls. The first gathers candidates with their vectors, which
-- `search/vectors.py` compares with the query's. The second adds that to their scores by words.

-- Documents in order of their nearest piece, by how many signs differ from the query's. It looks
-- `among` some, or else at the `depth` nearest pieces of all. `is_cut` says that there were more.
CREATE FUNCTION routines.nearest(
    corpus_id integer, request jsonb, among bigint[], depth bigint, OUT documents bigint[], OUT is_cut boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    model_id integer := request->'model';
    query varbit := ('x' || (request->>'signs'))::varbit;
BEGIN
    IF among IS NOT NULL THEN
        is_cut := false;
        documents := ARRAY(
            SELECT wanted FROM unnest(among) AS wanted, LATERAL (
                SELECT min(bit_count(signs # query)) AS distance FROM memory_api.vectors
                WHERE corpus = corpus_id AND document = wanted AND model = model_id) piece
            WHERE distance IS NOT NULL ORDER BY distance, wanted DESC);
        RETURN;
    END IF;
    SELECT array_agg(document ORDER BY distance, document DESC), coalesce(sum(pieces) = depth, false)
    INTO documents, is_cut FROM (
        SELECT document, min(distance) AS distance, count(*) AS pieces FROM (
            SELECT document, bit_count(signs # query) AS distance FROM memory_api.vectors
            WHERE corpus = corpus_id AND model = model_id ORDER BY 2 LIMIT depth
        ) near GROUP BY document
    ) grouped;
END $$;

-- As JSON: these documents' nearest pieces, and all of their vectors in a row.
CREATE FUNCTION routines.pieces_json(corpus_id integer, request jsonb, documents bigint[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    model_id integer := request->'model';
    query varbit := ('x' || (request->>'signs'))::varbit;
BEGIN
    RETURN (
        SELECT concat('{"documents":[', string_agg(wanted::text, ','), '],"starts":[', string_agg(start::text, ','),
                      '],"vectors":"', encode(string_agg(vector, ''), 'hex'), '"}')
        FROM unnest(documents) AS wanted, LATERAL (
            SELECT start, vector FROM memory_api.vectors
            WHERE corpus = corpus_id AND document = wanted AND model = model_id
            -- Signs only roughly order a text's pieces, so a few are compared.
            ORDER BY bit_count(signs # query) LIMIT 3) piece);
END $$;

-- The memories that pass the filter and are nearest by their signs.
CREATE FUNCTION routines.nearest_memories(
    corpus_id integer, wanted memory_api.memory_filter, request jsonb
) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- A look-up takes about as long as scanning this many vectors.
    look_up CONSTANT integer := 12;
    total bigint := (SELECT documents FROM memory_api.corpora WHERE id = corpus_id);
    -- The more memories, the more of them come before the best by their signs alone.
    most integer := greatest((request->'candidates')::integer, least(sqrt(total), 1000));
    few integer := greatest(total / look_up, most);
    is_narrow boolean := request->'is_narrow';
    moment timestamptz := memory_api.clock();
    among bigint[];
    depth bigint;
    near record;
    passing bigint[];
BEGIN
    IF is_narrow THEN
        among := routines.matching_numbers(corpus_id, wanted, few + 1);
        among := CASE WHEN cardinality(among) <= few THEN among END;
    END IF;
    -- If too few of the nearest pass, all are ranked, so a filter never costs a result.
    FOREACH depth IN ARRAY ARRAY[most * CASE WHEN is_narrow THEN 2 * look_up ELSE 2 END, NULL] LOOP
        near := routines.nearest(corpus_id, request, among, depth);
        passing := ARRAY(
            SELECT document FROM unnest(near.documents) AS document
            WHERE (SELECT routines.matches(wanted, m) AND routines.unexpired(m, moment)
                   FROM memory_api.memories m WHERE number = document)
            LIMIT most);
        EXIT WHEN cardinality(passing) = most OR NOT near.is_cut;
    END LOOP;
    RETURN passing;
END $$;

CREATE FUNCTION routines.gather_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := routines.weigh(address, 'memories', request->'query');
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    by_words record := routines.best_by_words(q, wanted, request);
    candidates bigint[] := ARRAY(
        SELECT unnest(by_words.numbers) UNION SELECT unnest(routines.nearest_memories(q.corpus, wanted, request)));
BEGIN
    RETURN concat(
        '{"weighed":', to_json(q), ',"is_cut":', routines.is_cut(q)::text, ',"numbers":', to_json(by_words.numbers),
        ',"scores":', to_json(coalesce(by_words.scores, '{}')),
        ',"pieces":', routines.pieces_json(q.corpus, request, candidates), '}');
END $$;

-- The best of the candidates, whose `scores` lack only the words of those that are `unscored`, and
-- what the turns of a session give each other.
CREATE FUNCTION routines.fuse_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := jsonb_populate_record(NULL::memory_api.weighed_query, request->'weighed');
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    given record;
    moment timestamptz := memory_api.clock();
    numbers bigint[];
    scores float8[];
    own_scores float8[];
BEGIN
    SELECT * INTO given FROM jsonb_to_record(request) AS fields (
        numbers bigint[], scores float8[], unscored bigint[], "limit" integer, least_score float8,
        working_boost float8, helpers integer, to_next float8, to_previous float8, to_session float8);
    WITH own AS (
        SELECT document, sum(score) AS score FROM (
            SELECT unnest(given.numbers), unnest(given.scores)
            UNION ALL SELECT * FROM routines.looked_up(given.unscored, 0, q)
        ) AS parts (document, score) GROUP BY document
    ), help AS (
        SELECT neighbour.number, share * score
        FROM (SELECT * FROM own ORDER BY score DESC LIMIT given.helpers) helper, LATERAL (
            SELECT session_id, user_id, created_at, number FROM memory_api.memories
            WHERE number = document AND session_id IS NOT NULL LIMIT 1
        ) turn, LATERAL (
            (SELECT number, user_id, given.to_next FROM memory_api.memories
             WHERE corpus = q.corpus AND session_id = turn.session_id AND deleted_at IS NULL
               AND (created_at, number) > (turn.created_at, turn.number) ORDER BY created_at, number LIMIT 1)
            UNION ALL
            (SELECT number, user_id, given.to_previous FROM memory_api.memories
             WHERE corpus = q.corpus AND session_id = turn.session_id AND deleted_at IS NULL
               AND (created_at, number) < (turn.created_at, turn.number) ORDER BY created_at DESC, number DESC LIMIT 1)
        ) AS neighbour (number, user_id, share)
        WHERE neighbour.user_id IS NOT DISTINCT FROM turn.user_id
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
                  AND (owner = address AND routines.matches(wanted, m) AND routines.unexpired(m, moment)) IS TRUE
                LIMIT 1) memory
        ) scored WHERE final >= given.least_score ORDER BY final DESC, document DESC LIMIT given."limit"
    ) best;
    RETURN json_build_object(
        'hits', routines.memories_json(numbers), 'scores', coalesce(scores, '{}'), 'numbers', numbers,
        'own_scores', coalesce(own_scores, '{}'));
END $$;

CREATE FUNCTION routines.gather_passages(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    corpus_id integer := (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'knowledge');
    most integer := request->'candidates';
    among bigint[];
BEGIN
    IF request->>'base' IS NOT NULL THEN
        among := ARRAY(
            SELECT p.number FROM memory_api.knowledge_bases b JOIN memory_api.knowledge_items i ON i.base = b.id
            JOIN memory_api.passages p ON p.item = i.id WHERE b.id = (request->>'base')::uuid AND owner = address);
    END IF;
    -- A few of each item's, since a long one gives only one result and must not crowd the others out.
    RETURN routines.pieces_json(corpus_id, request, ARRAY(
        SELECT document FROM (
            SELECT document, place, row_number() OVER (
                PARTITION BY (SELECT item FROM memory_api.passages WHERE number = document) ORDER BY place) AS in_item
            FROM unnest((routines.nearest(corpus_id, request, among, 10 * most)).documents)
                 WITH ORDINALITY AS near (document, place)
        ) ranked WHERE in_item <= 10 ORDER BY place LIMIT most));
END $$;

-- One memory's nearest pieces.
CREATE FUNCTION routines.gather_one(address text, request jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT routines.pieces_json(corpus, request, ARRAY[number]) FROM memory_api.memories
    WHERE id = request->>'id' AND owner = address
$$;
