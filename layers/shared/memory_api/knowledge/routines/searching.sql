-- The passages of one base, or of the items that a user may read: their own, and those about no user.
-- With neither, both are null.
CREATE FUNCTION routines.passages_within(
    address text, only_base uuid, only_user text, OUT numbers bigint[], OUT total_length bigint
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF only_base IS NOT NULL OR only_user IS NOT NULL THEN
        SELECT coalesce(array_agg(p.number), '{}'), coalesce(sum(p.length), 0) INTO numbers, total_length
        FROM memory_api.knowledge_bases b,
             LATERAL (SELECT id FROM memory_api.knowledge_items
                      WHERE base = b.id AND (user_id = only_user) IS NOT FALSE OFFSET 0) i,
             LATERAL (SELECT number, length FROM memory_api.passages WHERE item = i.id OFFSET 0) p
        WHERE owner = address AND (b.id = only_base) IS NOT FALSE;
    END IF;
END $$;

CREATE FUNCTION routines.gather_passages(address text, command routines.gather_passages) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    corpus_id integer := (routines.totals_of(address, 'knowledge')).id;
    among bigint[] := (routines.passages_within(address, command.base, command.user_id)).numbers;
BEGIN
    -- A few of each item's, since a long one gives only one result and must not crowd the others out.
    RETURN routines.pieces_json(corpus_id, command.meant, ARRAY(
        SELECT document FROM (
            SELECT document, place, row_number() OVER (
                PARTITION BY (SELECT item FROM memory_api.passages WHERE number = document) ORDER BY place) AS in_item
            FROM unnest((routines.nearest(corpus_id, command.meant, among, 10 * command.candidates)).documents[:10 * command.candidates])
                 WITH ORDINALITY AS near (document, place)
        ) ranked WHERE in_item <= 10 ORDER BY place LIMIT command.candidates));
END $$;

-- Published knowledge items, each by its best passage. `near` has what meaning adds to some.
CREATE FUNCTION routines.rank_knowledge(address text, command routines.rank_knowledge) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    own record := routines.passages_within(address, NULL, command.user_id);
    q routines.weighed_query := routines.weigh(routines.totals_of(address, 'knowledge'), command.query, own.numbers, own.total_length);
    wanted_base uuid := command.base;
    ranked record;
    seen uuid[] := '{}';
    hits json[] := '{}';
    scores float8[] := '{}';
BEGIN
    IF wanted_base IS NOT NULL AND NOT EXISTS (
        SELECT FROM memory_api.knowledge_bases WHERE id = wanted_base AND owner = address
    ) THEN
        RETURN NULL;
    END IF;
    FOR ranked IN
        SELECT score, passage.* FROM (
            SELECT document, coalesce(words.score, 0) + coalesce(near.score, 0) AS score
            FROM routines.scores(q, cardinality(q.terms), q.flat, q.slope) words
            FULL JOIN unnest(command.near) AS near USING (document)
            WHERE (words.score IS NOT NULL OR NOT needs_words)
              AND coalesce(words.score, 0) + coalesce(near.score, 0) >= command.least_score
            ORDER BY 2 DESC, 1 OFFSET 0
        ) scored, LATERAL (
            SELECT p.item, p.start, p.content, i.base, i.title, i.revision_id
            FROM memory_api.passages p JOIN memory_api.knowledge_items i ON i.id = p.item
            WHERE p.number = document AND (wanted_base IS NULL OR i.base = wanted_base) IS TRUE
              AND (i.user_id = command.user_id) IS NOT FALSE
            LIMIT 1
        ) passage
    LOOP
        CONTINUE WHEN ranked.item = ANY (seen);
        seen := array_append(seen, ranked.item);
        EXIT WHEN cardinality(seen) > command.last;
        CONTINUE WHEN cardinality(seen) <= command.skipped;
        hits := array_append(hits, json_build_object(
            'knowledge_item_id', ranked.item, 'knowledge_base_id', ranked.base,
            'title', ranked.title, 'content', ranked.content,
            'citation', json_build_object(
                'knowledge_item_id', ranked.item, 'revision_id', ranked.revision_id,
                'offset', ranked.start, 'length', length(ranked.content))));
        scores := array_append(scores, ranked.score);
    END LOOP;
    RETURN json_build_object('hits', hits, 'scores', scores);
END $$;
