-- BM25 over one corpus. `search/ranking.py` sets its parameters and is its only caller.

-- `query` holds `k1`, `b` and `words`: each a `weight` and the `terms` that it may be indexed under.
-- Only the newest `most_postings` of each term count.
-- The weights that come out give 1 to a text of average length that has each word once.
CREATE FUNCTION routines.weigh_within(
    address text, wanted_kind text, query jsonb, most_postings bigint
) RETURNS memory_api.weighed_query LANGUAGE plpgsql STABLE AS $$
DECLARE
    k1 float8 := query->'k1';
    b float8 := query->'b';
    totals memory_api.corpora;
    weighed memory_api.weighed_query;
BEGIN
    SELECT * INTO totals FROM memory_api.corpora WHERE owner = address AND kind = wanted_kind;
    WITH counted AS MATERIALIZED (
        SELECT place, (word->'weight')::float8 AS weight, spelling.term, held.postings
        FROM jsonb_array_elements(query->'words') WITH ORDINALITY AS words (word, place),
             jsonb_array_elements_text(word->'terms') AS spelling (term),
             LATERAL (
                 SELECT count(*) AS postings FROM (
                     SELECT FROM memory_api.postings p
                     WHERE p.corpus = totals.id AND p.term = spelling.term LIMIT most_postings
                 ) listed
             ) held
    ), words AS MATERIALIZED (
        SELECT place, weight * ln(1 + (greatest(totals.documents - sum(postings), 0) + 0.5)::float8
                                      / (sum(postings) + 0.5)::float8) AS weight
        FROM counted GROUP BY place, weight
    )
    SELECT totals.id, array_agg(term ORDER BY postings, term COLLATE "C"),
           array_agg(words.weight * (k1 + 1) / (SELECT sum(weight) FROM words)
                     ORDER BY postings, term COLLATE "C"),
           array_agg(postings ORDER BY postings, term COLLATE "C"),
           k1 * (1 - b), k1 * b * totals.documents / greatest(totals.total_length, 1), most_postings
    INTO weighed FROM counted JOIN words USING (place) WHERE postings > 0;
    RETURN weighed;
END $$;

-- Whether some term has more postings than the query may read.
CREATE FUNCTION routines.is_cut(q memory_api.weighed_query) RETURNS boolean
LANGUAGE sql IMMUTABLE AS 'SELECT coalesce(q.most_postings = ANY (q.postings), false)';

-- The terms share the query's `most_postings` equally. What rare ones leave goes to the common ones.
CREATE FUNCTION routines.weigh(address text, wanted_kind text, query jsonb)
RETURNS memory_api.weighed_query LANGUAGE plpgsql STABLE AS $$
DECLARE
    budget bigint := query->'most_postings';
    share bigint := budget / greatest((query->'term_count')::integer, 1);
    q memory_api.weighed_query := routines.weigh_within(address, wanted_kind, query, share);
    larger bigint;
BEGIN
    IF routines.is_cut(q) THEN
        SELECT (budget - coalesce(sum(each) FILTER (WHERE each < share), 0)) / count(*) FILTER (WHERE each = share)
        INTO larger FROM unnest(q.postings) AS each;
        IF larger > share * 1.2 THEN
            q := routines.weigh_within(address, wanted_kind, query, larger);
        END IF;
    END IF;
    RETURN q;
END $$;

-- Never more than the term's weight, which is what lets `best_memories` skip documents.
CREATE FUNCTION routines.contribution(
    weight float8, frequency float8, length float8, flat float8, slope float8
) RETURNS float8 LANGUAGE sql IMMUTABLE AS
'SELECT weight * frequency / (frequency + flat + slope * length)';

-- The documents that have one of the terms. Inlined by its callers.
CREATE FUNCTION routines.scores(
    corpus_id integer, terms text[], weights float8[], flat float8, slope float8, most_postings bigint
) RETURNS TABLE (document bigint, score float8) LANGUAGE sql STABLE AS $$
    SELECT document, sum(routines.contribution(weight, frequency, length, flat, slope))
    FROM unnest(terms, weights) AS wanted (term, weight), LATERAL (
        SELECT document, frequency, length FROM memory_api.postings p
        WHERE p.corpus = corpus_id AND p.term = wanted.term ORDER BY document DESC LIMIT most_postings
    ) held
    GROUP BY document
$$;

-- What each term after the first `scanned` gives each candidate, by one look-up. Inlined by its callers.
CREATE FUNCTION routines.looked_up(candidates bigint[], scanned integer, q memory_api.weighed_query)
RETURNS TABLE (document bigint, score float8) LANGUAGE sql STABLE AS $$
    SELECT candidate, routines.contribution(weight, frequency, length, q.flat, q.slope)
    FROM unnest(q.terms[scanned + 1:], q.weights[scanned + 1:]) AS rest (term, weight),
         unnest(candidates) AS candidate,
         LATERAL (
             SELECT frequency, length FROM memory_api.postings p
             WHERE p.corpus = q.corpus AND p.term = rest.term AND p.document = candidate LIMIT 1
         ) held
$$;

-- Completes the candidates' scores, and returns the best that match the filter.
CREATE FUNCTION routines.best_of(
    candidates bigint[], so_far float8[], scanned integer, q memory_api.weighed_query,
    wanted memory_api.memory_filter, most integer, least_score float8,
    OUT numbers bigint[], OUT scores float8[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    SELECT coalesce(array_agg(document), '{}'), array_agg(score) INTO numbers, scores FROM (
        SELECT * FROM (
            SELECT document, sum(score) AS score FROM (
                SELECT unnest(candidates), unnest(so_far)
                UNION ALL
                SELECT * FROM routines.looked_up(candidates, scanned, q)
            ) AS parts (document, score)
            GROUP BY document HAVING sum(score) >= least_score ORDER BY 2 DESC, 1 DESC OFFSET 0
        ) ranked
        WHERE (SELECT routines.matches(wanted, m) AND routines.unexpired(m, moment)
               FROM memory_api.memories m WHERE number = document)
        LIMIT most
    ) best;
END $$;

-- The exact best, usually without scoring the common terms' postings (MaxScore). A round scans the
-- rarest terms and completes their leaders. It is the last if no other memory could beat those;
-- if not, its worst score tells the next round how many terms must be scanned.
CREATE FUNCTION routines.best_memories(
    q memory_api.weighed_query, wanted memory_api.memory_filter, most integer, least_score float8,
    OUT numbers bigint[], OUT scores float8[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- These five change only how long it takes, unless the query `is_cut`.
    -- A look-up takes about as long as scanning this many postings.
    look_up CONSTANT integer := 6;
    -- Round 1 scans the rarest terms: this many postings, or this share of them if that is more.
    first_postings CONSTANT integer := 4000;
    first_share CONSTANT float8 := 0.15;
    -- Round 2 scans until the other terms could give only this share of the score to beat. Below 1,
    -- a memory with none of the scanned terms is out, and the lower, the fewer leaders are left.
    rest_share CONSTANT float8 := 0.6;
    -- If round 2 scans everything, it takes this many times as many leaders, for the filter's sake.
    deeper CONSTANT integer := 20;
    corpus integer := q.corpus;
    flat float8 := q.flat;
    slope float8 := q.slope;
    terms integer := cardinality(q.terms);
    unscanned bigint := (SELECT sum(each) FROM unnest(q.postings) AS each);
    -- How many memories can be scored by look-ups alone, in the time of one whole scan.
    affordable integer := unscanned / (look_up * terms);
    leave bigint := unscanned - greatest(first_postings, unscanned * first_share);
    scanned integer := 0;
    -- The most that the terms not scanned can add.
    rest float8 := (SELECT sum(each) FROM unnest(q.weights) AS each);
    -- How many leaders a round completes. The first takes a few more than it needs.
    depth bigint := 3 * most + 10;
    candidates bigint[];
    so_far float8[];
    -- The most that a memory which is not among the leaders could score.
    unseen float8;
BEGIN
    numbers := '{}';
    IF terms IS NULL THEN
        RETURN;
    END IF;
    IF routines.is_cut(q) THEN
        -- A scan would miss older memories. Look-ups miss none, if the filter leaves few enough.
        candidates := routines.matching_numbers(corpus, wanted, affordable + 1);
        IF cardinality(candidates) <= affordable THEN
            SELECT * INTO numbers, scores
            FROM routines.best_of(candidates, NULL, 0, q, wanted, most, least_score);
            RETURN;
        END IF;
    END IF;
    -- With many terms and many results, even the first round's look-ups cost more than a whole scan.
    FOR round IN CASE WHEN depth > affordable AND depth * terms > first_postings THEN 3 ELSE 1 END..3 LOOP
        WHILE scanned < terms AND CASE round
            WHEN 1 THEN scanned = 0 OR unscanned - q.postings[scanned + 1] >= leave
            WHEN 2 THEN rest > rest_share * least_score
            ELSE true END
        LOOP
            scanned := scanned + 1;
            unscanned := unscanned - q.postings[scanned];
            rest := CASE WHEN scanned < terms THEN rest - q.weights[scanned] ELSE 0 END;
        END LOOP;
        IF round > 1 THEN
            depth := CASE WHEN scanned < terms THEN unscanned / (look_up * (terms - scanned))
                          WHEN round = 2 THEN deeper * depth END;
        END IF;

        SELECT array_agg(document), array_agg(score),
               rest + CASE WHEN count(*) = depth THEN coalesce(min(score), 'Infinity') ELSE 0 END
        INTO candidates, so_far, unseen FROM (
            SELECT * FROM routines.scores(
                corpus, q.terms[:scanned], q.weights[:scanned], flat, slope, q.most_postings)
            WHERE score >= least_score - rest ORDER BY score DESC, document DESC LIMIT depth
        ) leaders;
        SELECT * INTO numbers, scores
        FROM routines.best_of(candidates, so_far, scanned, q, wanted, most, least_score);

        IF cardinality(numbers) = most THEN
            -- A little lower, since sums in another order round differently.
            least_score := greatest(least_score, scores[most] * 0.999999999);
            EXIT WHEN scanned = terms;
        END IF;
        EXIT WHEN unseen < least_score;

        IF round = 1 AND cardinality(numbers) < least(most, cardinality(candidates)) THEN
            -- The filter may match so few memories that it is quicker to start from those.
            candidates := routines.matching_numbers(corpus, wanted, affordable + 1);
            IF cardinality(candidates) <= affordable THEN
                SELECT * INTO numbers, scores
                FROM routines.best_of(candidates, NULL, 0, q, wanted, most, least_score);
                EXIT;
            END IF;
        END IF;
    END LOOP;
END $$;

-- Planned afresh, so that the filters in use choose the index.
CREATE FUNCTION routines.matching_numbers(
    corpus_id integer, wanted memory_api.memory_filter, most integer
) RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET enable_bitmapscan = on AS $$
BEGIN
    RETURN ARRAY(SELECT number FROM memory_api.memories m
                 WHERE routines.matches_in(corpus_id, wanted, m) LIMIT most);
END $$;

-- The best by words, and any working memory that its boost could lift among them. Scores are not boosted.
CREATE FUNCTION routines.best_by_words(
    q memory_api.weighed_query, wanted memory_api.memory_filter, request jsonb,
    OUT numbers bigint[], OUT scores float8[], OUT working bigint[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    most integer := request->'limit';
    least_score float8 := request->'least_score';
    boost float8 := request->'working_boost';
    lifted record;
BEGIN
    SELECT * INTO numbers, scores FROM routines.best_memories(q, wanted, most, least_score);
    IF boost > 1 AND coalesce(wanted.memory_type, 'working') = 'working' THEN
        wanted.memory_type := 'working';
        IF routines.matching_numbers(q.corpus, wanted, 1) <> '{}' THEN
            least_score := coalesce(scores[most] * 0.999999999, least_score) / boost;
            lifted := routines.best_memories(q, wanted, most, least_score);
            working := lifted.numbers;
            SELECT coalesce(array_agg(number), '{}'), array_agg(score) INTO numbers, scores FROM (
                SELECT number, max(score) FROM (
                    SELECT unnest(numbers), unnest(scores) UNION ALL SELECT unnest(working), unnest(lifted.scores)
                ) AS merged (number, score) GROUP BY number
            ) AS once (number, score);
        END IF;
    END IF;
END $$;

CREATE FUNCTION routines.rank_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := routines.weigh(address, 'memories', request->'query');
    numbers bigint[];
    scores float8[];
    working bigint[];
BEGIN
    SELECT * INTO numbers, scores, working FROM routines.best_by_words(
        q, jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter'), request);
    IF working IS NOT NULL THEN
        SELECT coalesce(array_agg(number), '{}'), array_agg(score) INTO numbers, scores FROM (
            SELECT number, score * CASE WHEN number = ANY (working) THEN (request->'working_boost')::float8 ELSE 1 END
            FROM unnest(numbers, scores) AS merged (number, score)
            ORDER BY 2 DESC, 1 DESC LIMIT (request->'limit')::integer
        ) AS best (number, score);
    END IF;
    RETURN json_build_object(
        'hits', routines.memories_json(numbers), 'scores', coalesce(scores, '{}'), 'is_cut', routines.is_cut(q));
END $$;

-- Published knowledge items, each by its best passage. `near` has what meaning adds to some.
CREATE FUNCTION routines.rank_knowledge(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    q memory_api.weighed_query := routines.weigh(address, 'knowledge', request->'query');
    wanted_base uuid := request->>'base';
    -- Items that are about no user are for everyone.
    wanted_user text := request->>'user_id';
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
            FROM routines.scores(q.corpus, q.terms, q.weights, q.flat, q.slope, q.most_postings) words
            FULL JOIN jsonb_to_recordset(request->'near') AS near (document bigint, score float8, needs_words boolean)
                USING (document)
            WHERE (words.score IS NOT NULL OR NOT needs_words)
              AND coalesce(words.score, 0) + coalesce(near.score, 0) >= (request->'least_score')::float8
            ORDER BY 2 DESC, 1 OFFSET 0
        ) scored, LATERAL (
            SELECT p.item, p.start, p.content, i.base, i.title, i.revision_id
            FROM memory_api.passages p JOIN memory_api.knowledge_items i ON i.id = p.item
            WHERE p.number = document AND (wanted_base IS NULL OR i.base = wanted_base) IS TRUE
              AND (i.user_id = wanted_user) IS NOT FALSE
            LIMIT 1
        ) passage
    LOOP
        CONTINUE WHEN ranked.item = ANY (seen);
        seen := array_append(seen, ranked.item);
        EXIT WHEN cardinality(seen) > (request->'last')::integer;
        CONTINUE WHEN cardinality(seen) <= (request->'offset')::integer;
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
