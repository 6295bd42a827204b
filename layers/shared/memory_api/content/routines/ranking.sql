-- BM25 over one corpus. `content/ranking.py` sets its parameters and is its only caller.

-- `query` holds `k1`, `b` and `words`: each a `weight` and the `terms` that it may be indexed under.
-- The weights that come out give 1 to a text of average length that has each word once.
CREATE OR REPLACE FUNCTION memory_api.weigh(address text, wanted_kind text, query jsonb)
RETURNS memory_api.weighed_query LANGUAGE plpgsql STABLE AS $$
DECLARE
    k1 double precision := query->'k1';
    b double precision := query->'b';
    totals memory_api.corpora;
    weighed memory_api.weighed_query;
BEGIN
    SELECT * INTO totals FROM memory_api.corpora WHERE owner = address AND kind = wanted_kind;
    WITH counted AS MATERIALIZED (
        SELECT place, (word->'weight')::double precision AS weight, spelling.term, held.postings
        FROM jsonb_array_elements(query->'words') WITH ORDINALITY AS words (word, place),
             jsonb_array_elements_text(word->'terms') AS spelling (term),
             LATERAL (
                 SELECT count(*) AS postings FROM memory_api.postings p
                 WHERE p.corpus = totals.id AND p.term = spelling.term
             ) held
    ), words AS MATERIALIZED (
        SELECT place, weight * ln(1 + (greatest(totals.documents - sum(postings), 0) + 0.5)::float8
                                      / (sum(postings) + 0.5)::float8) AS weight
        FROM counted GROUP BY place, weight
    )
    SELECT totals.id, array_agg(term ORDER BY postings, term COLLATE "C"),
           array_agg(words.weight * (k1 + 1) / (SELECT sum(weight) FROM words)
                     ORDER BY postings, term COLLATE "C"),
           array_agg(postings ORDER BY postings, term COLLATE "C"), 0,
           k1 * (1 - b), k1 * b * totals.documents / greatest(totals.total_length, 1)
    INTO weighed FROM counted JOIN words USING (place) WHERE postings > 0;
    RETURN weighed;
END $$;

-- Every document that has one of the terms. Inlined by its callers.
CREATE OR REPLACE FUNCTION memory_api.scores(q memory_api.weighed_query)
RETURNS TABLE (document bigint, score double precision) LANGUAGE sql STABLE AS $$
    SELECT document, sum(weight * frequency / (frequency + q.flat + q.slope * length))
    FROM unnest(q.terms, q.weights) AS wanted (term, weight), LATERAL (
        SELECT document, frequency::float8, length::float8 FROM memory_api.postings p
        WHERE p.corpus = q.corpus AND p.term = wanted.term OFFSET 0
    ) held
    GROUP BY document
$$;

CREATE OR REPLACE FUNCTION memory_api.rank_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := memory_api.weigh(address, 'memories', request->'query');
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    most integer := request->'limit';
    least_score double precision := request->'least_score';
    boost double precision := request->'working_boost';
    moment timestamptz := memory_api.clock();
    numbers bigint[];
    scores double precision[];
BEGIN
    SELECT coalesce(array_agg(document), '{}'), array_agg(score) INTO numbers, scores FROM (
        SELECT document, score FROM (
            SELECT document, score * CASE WHEN boost > 1 AND document IN (
                SELECT number FROM memory_api.memories
                WHERE corpus = q.corpus AND memory_type = 'working') THEN boost ELSE 1 END AS score
            FROM memory_api.scores(q) ORDER BY 2 DESC, 1 DESC OFFSET 0
        ) ranked
        WHERE score >= least_score AND (
            SELECT memory_api.admits(wanted, m) AND memory_api.unexpired(m, moment)
            FROM memory_api.memories m WHERE number = document)
        LIMIT most
    ) best;
    RETURN json_build_object(
        'memories', memory_api.memories_json(numbers), 'found', cardinality(numbers),
        'scores', scores);
END $$;

-- Published knowledge items, each by its best passage.
CREATE OR REPLACE FUNCTION memory_api.rank_knowledge(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := memory_api.weigh(address, 'knowledge', request->'query');
    wanted_base uuid := request->>'base';
    ranked record;
    seen uuid[] := '{}';
    hits json[] := '{}';
BEGIN
    IF wanted_base IS NOT NULL AND NOT EXISTS (
        SELECT FROM memory_api.knowledge_bases WHERE id = wanted_base AND owner = address
    ) THEN
        RETURN NULL;
    END IF;
    FOR ranked IN
        SELECT score, passage.* FROM (
            SELECT * FROM memory_api.scores(q)
            WHERE score >= (request->'least_score')::float8 ORDER BY 2 DESC, 1 OFFSET 0
        ) scored, LATERAL (
            SELECT p.item, p.start, p.content, i.base, i.title, i.revision_id
            FROM memory_api.passages p JOIN memory_api.knowledge_items i ON i.id = p.item
            WHERE p.number = document AND (wanted_base IS NULL OR i.base = wanted_base) IS TRUE
            LIMIT 1
        ) passage
    LOOP
        CONTINUE WHEN ranked.item = ANY (seen);
        seen := array_append(seen, ranked.item);
        CONTINUE WHEN cardinality(seen) <= (request->'offset')::integer;
        hits := array_append(hits, json_build_object(
            'knowledge_item_id', ranked.item, 'knowledge_base_id', ranked.base,
            'title', ranked.title, 'content', ranked.content, 'score', ranked.score,
            'citation', json_build_object(
                'knowledge_item_id', ranked.item, 'revision_id', ranked.revision_id,
                'offset', ranked.start, 'length', length(ranked.content))));
        EXIT WHEN cardinality(hits) = (request->'limit')::integer;
    END LOOP;
    RETURN to_json(hits);
END $$;
