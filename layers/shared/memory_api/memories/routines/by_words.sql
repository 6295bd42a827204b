-- Ranking memories by their words.

-- Completes the candidates' scores, and returns the best that match the filter.
CREATE FUNCTION routines.best_of(
    candidates bigint[], so_far float8[], scanned integer, q routines.weighed_query,
    wanted routines.memory_filter, most integer, least_score float8,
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
        WHERE (SELECT routines.matches(wanted, m, moment)
               FROM memory_api.memories m WHERE number = document)
        LIMIT most
    ) best;
END $$;

-- The exact best, usually without scoring the common terms' postings (MaxScore). A round scans the
-- rarest terms and completes their leaders. It is the last if no other memory could beat those;
-- if not, its worst score tells the next round how many terms must be scanned.
CREATE FUNCTION routines.best_memories(
    q routines.weighed_query, wanted routines.memory_filter, most integer, least_score float8,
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
            SELECT * FROM routines.scores(q, scanned, flat, slope)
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
    corpus_id integer, wanted routines.memory_filter, most integer
) RETURNS bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET enable_bitmapscan = on AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    RETURN ARRAY(SELECT number FROM memory_api.memories m
                 WHERE routines.matches_in(corpus_id, wanted, m, moment) LIMIT most);
END $$;

-- The best by words, and any working memory that its boost could lift among them. Scores are not boosted.
CREATE FUNCTION routines.best_by_words(
    q routines.weighed_query, wanted routines.memory_filter, command routines.gather_memories,
    OUT numbers bigint[], OUT scores float8[]
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    most integer := command.by_words;
    least_score float8 := command.least_score;
    boost float8 := command.working_boost;
    lifted record;
BEGIN
    SELECT * INTO numbers, scores FROM routines.best_memories(q, wanted, most, least_score);
    IF boost > 1 AND coalesce(wanted.memory_type, 'working') = 'working' THEN
        wanted.memory_type := 'working';
        IF routines.matching_numbers(q.corpus, wanted, 1) <> '{}' THEN
            least_score := coalesce(scores[most] * 0.999999999, least_score) / boost;
            lifted := routines.best_memories(q, wanted, most, least_score);
            SELECT coalesce(array_agg(number), '{}'), array_agg(score) INTO numbers, scores FROM (
                SELECT number, max(score) FROM (
                    SELECT unnest(numbers), unnest(scores) UNION ALL SELECT unnest(lifted.numbers), unnest(lifted.scores)
                ) AS merged (number, score) GROUP BY number
            ) AS once (number, score);
        END IF;
    END IF;
END $$;
