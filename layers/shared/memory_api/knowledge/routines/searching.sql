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

-- Gives a `Gathered` of search/candidates.py: a few passages of each item, since a long one gives only one
-- result and must not crowd the others out. Null if the owner has no such base.
CREATE FUNCTION routines.gather_passages(address text, command routines.gather_passages) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    -- Only this many items by words have their meaning compared, whatever the page, so that the pages agree.
    compared CONSTANT integer := 50;
    totals memory_api.corpora := routines.totals_of(address, 'knowledge');
    own record := routines.passages_within(address, NULL, command.user_id);
    q routines.weighed_query := routines.weigh(totals, command.query, own.numbers, own.total_length);
    among bigint[] := CASE WHEN command.base IS NULL THEN own.numbers
                           ELSE (routines.passages_within(address, command.base, command.user_id)).numbers END;
    depth integer := 10 * command.by_meaning;
    ranked record;
    items uuid[] := '{}';
    taken integer[];
    place integer;
    numbers bigint[] := '{}';
    scores float8[];
    weighed bigint[];
    near bigint[];
BEGIN
    IF command.base IS NOT NULL AND NOT EXISTS (SELECT FROM memory_api.knowledge_bases WHERE id = command.base AND owner = address) THEN
        RETURN NULL;
    END IF;
    FOR ranked IN
        SELECT document, score, (SELECT item FROM memory_api.passages WHERE number = document) FROM (
            SELECT * FROM routines.scores(q, cardinality(q.terms), q.flat, q.slope)
            WHERE command.base IS NULL OR (document IN (SELECT unnest(among))) IS TRUE ORDER BY 2 DESC, 1 OFFSET 0) scored
    LOOP
        place := coalesce(array_position(items, ranked.item), cardinality(items) + 1);
        EXIT WHEN place > greatest(command.by_words, compared);
        items[place] := ranked.item;
        taken[place] := coalesce(taken[place], 0) + 1;
        CONTINUE WHEN taken[place] > 10;
        numbers := numbers || ranked.document;
        scores := scores || ranked.score;
        weighed := CASE WHEN cardinality(items) <= compared THEN weighed || ranked.document ELSE weighed END;
    END LOOP;
    IF command.meant IS NOT NULL THEN
        near := ARRAY(
            SELECT document FROM (
                SELECT document, rank, row_number() OVER (
                    PARTITION BY (SELECT item FROM memory_api.passages WHERE number = document) ORDER BY rank) AS in_item
                FROM unnest((routines.nearest(totals, command.meant, among, depth)).documents) WITH ORDINALITY AS nearest (document, rank)
            ) each WHERE in_item <= 10 ORDER BY rank LIMIT command.by_meaning);
        weighed := ARRAY(SELECT DISTINCT unnest(weighed || near));
    END IF;
    RETURN concat(
        '{"is_cut":', routines.is_cut(q)::text, ',"pieces":', routines.pieces_json(totals.id, command.meant, weighed),
        ',"candidates":', to_json(ARRAY(
            SELECT json_build_array(document, words, CASE WHEN document IN (SELECT unnest(weighed)) THEN size ELSE 0 END, item)
            FROM (
                SELECT document, max(score) AS words FROM (
                    SELECT unnest(numbers), unnest(scores) UNION ALL SELECT unnest(near), 0
                    UNION ALL SELECT * FROM routines.word_scores(near, q)
                ) AS parts (document, score) GROUP BY document
            ) scored, LATERAL (SELECT item, octet_length(content) AS size FROM memory_api.passages WHERE number = document OFFSET 0) passage
        )), '}');
END $$;

-- In order. One that has gone is null.
CREATE FUNCTION routines.load_passages(address text, command routines.load_passages) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN to_json(ARRAY(
        SELECT (
            SELECT json_build_object(
                'knowledge_item_id', i.id, 'knowledge_base_id', i.base, 'title', i.title, 'heading', coalesce(p.heading, ''),
                'content', p.content, 'citation', json_build_object(
                    'knowledge_item_id', i.id, 'revision_id', i.revision_id, 'offset', p.start, 'length', length(p.content),
                    'source', i.source))
            FROM memory_api.passages p, routines.readable_item(address, p.item, command.user_id) i WHERE p.number = wanted)
        FROM unnest(command.numbers) AS wanted));
END $$;
