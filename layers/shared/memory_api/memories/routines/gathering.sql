-- The first and last steps of a search: gathering the memories that could answer it, and loading the chosen ones.

-- The memories that pass the filter and are nearest by their signs. It may look only `among` some.
CREATE FUNCTION routines.nearest_memories(
    totals memory_api.corpora, wanted routines.memory_filter, is_narrow boolean, meant routines.direction,
    most integer, among bigint[]
) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- A look-up takes about as long as scanning this many vectors.
    look_up CONSTANT integer := 12;
    few integer := greatest(totals.documents / look_up, most);
    moment timestamptz := memory_api.clock();
    depth bigint;
    near record;
    passing bigint[];
BEGIN
    IF is_narrow AND (cardinality(among) <= most) IS NOT TRUE THEN
        passing := routines.matching_numbers(totals.id, wanted, few + 1);
        among := CASE WHEN cardinality(passing) <= few THEN passing ELSE among END;
    END IF;
    -- If too few of the nearest pass, all are ranked, so a filter never costs a result.
    FOREACH depth IN ARRAY ARRAY[most * CASE WHEN is_narrow THEN 2 * look_up ELSE 2 END, NULL] LOOP
        near := routines.nearest(totals, meant, among, depth);
        passing := ARRAY(
            SELECT document FROM unnest(near.documents) AS document
            WHERE (SELECT routines.matches(wanted, m, moment) FROM memory_api.memories m WHERE number = document)
            LIMIT most);
        EXIT WHEN cardinality(passing) = most OR NOT near.is_cut;
    END LOOP;
    RETURN passing;
END $$;

-- Both are null for no user, and for one who has all of the corpus.
CREATE FUNCTION routines.memories_of_user(totals memory_api.corpora, wanted text, OUT numbers bigint[], OUT total_length bigint)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- Ordered as the index is, which leaves the planner no other.
    IF wanted IS NOT NULL AND ARRAY[wanted, wanted] IS DISTINCT FROM ARRAY[
        (SELECT user_id FROM memory_api.memories WHERE corpus = totals.id ORDER BY user_id, number LIMIT 1),
        (SELECT user_id FROM memory_api.memories WHERE corpus = totals.id ORDER BY user_id DESC, number DESC LIMIT 1)]
    THEN
        SELECT coalesce(array_agg(number), '{}'), coalesce(sum(length), 0) INTO numbers, total_length
        FROM (SELECT number, length FROM memory_api.memories WHERE corpus = totals.id AND user_id = wanted ORDER BY number) own;
    END IF;
END $$;

-- Planned afresh, so that the filters in use choose the index.
CREATE FUNCTION routines.newest_numbers(corpus_id integer, wanted routines.memory_filter, most integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    numbers bigint[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT number FROM memory_api.memories m WHERE routines.matches_in($1, $2, m, $3)'
                   ' ORDER BY %s DESC, number DESC LIMIT $4)', CASE WHEN wanted.without_user THEN 'user_id' ELSE 'created_at' END)
    INTO numbers USING corpus_id, wanted, memory_api.clock(), most;
    RETURN numbers;
END $$;

-- The turns on either side of some memories, in their user's session. Inlined by its caller.
CREATE FUNCTION routines.turns_around(corpus_id integer, numbers bigint[])
RETURNS TABLE (number bigint, previous bigint, next bigint) LANGUAGE sql STABLE AS $$
    SELECT turn.number,
           (SELECT number FROM memory_api.memories
            WHERE corpus = corpus_id AND session_id = turn.session_id AND deleted_at IS NULL
              AND user_id IS NOT DISTINCT FROM turn.user_id AND (created_at, number) < (turn.created_at, turn.number)
            ORDER BY created_at DESC, number DESC LIMIT 1),
           (SELECT number FROM memory_api.memories
            WHERE corpus = corpus_id AND session_id = turn.session_id AND deleted_at IS NULL
              AND user_id IS NOT DISTINCT FROM turn.user_id AND (created_at, number) > (turn.created_at, turn.number)
            ORDER BY created_at, number LIMIT 1)
    FROM (SELECT DISTINCT unnest(numbers)) AS given (wanted), LATERAL (
        SELECT session_id, user_id, created_at, number FROM memory_api.memories WHERE number = wanted OFFSET 0) turn
    WHERE turn.session_id IS NOT NULL
$$;

-- Gives a `Gathered` of search/candidates.py. One user's memories are weighed as if there were no others.
CREATE FUNCTION routines.gather_memories(address text, command routines.gather_memories) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan
SET jit = off SET work_mem = '64MB' SET max_parallel_workers_per_gather = 0
AS $$
DECLARE
    -- The best few by words and by meaning bring the turns around them.
    first_few CONSTANT integer := 15;
    -- Past this size, `similar` looks only at the newest memories that have no user, and at the best by words.
    large_corpus CONSTANT integer := 20000;
    totals memory_api.corpora := routines.totals_of(address, 'memories');
    wanted routines.memory_filter := command.filter;
    period routines.memory_filter := command.period;
    own record := routines.memories_of_user(totals, wanted.user_id);
    among bigint[] := own.numbers;
    is_bounded boolean := command.is_for_similar AND wanted.without_user AND totals.documents > large_corpus;
    -- The more memories, the more of them come before the best by their signs alone.
    by_meaning integer := greatest(command.by_meaning, CASE WHEN NOT command.is_for_similar
                                   THEN least(25 + 0.45 * sqrt(coalesce(cardinality(among), totals.documents)), 500) END);
    is_narrow boolean := command.is_narrow;
    moment timestamptz := memory_api.clock();
    q routines.weighed_query;
    best record;
    near bigint[];
    others bigint[];
    leaders bigint[];
    candidates json;
    numbers bigint[];
BEGIN
    IF is_bounded THEN
        among := routines.newest_numbers(totals.id, wanted, 500);
        is_narrow := false;
    ELSIF wanted.without_user THEN
        -- Where there are end users, few memories may have none.
        is_narrow := is_narrow OR (
            SELECT user_id FROM memory_api.memories WHERE corpus = totals.id ORDER BY user_id, number LIMIT 1) IS NOT NULL;
    END IF;
    IF is_bounded OR NOT command.is_for_similar THEN
        q := routines.weigh(totals, command.query, own.numbers, own.total_length);
    END IF;
    best := routines.best_by_words(q, wanted, command);
    IF command.loads THEN
        RETURN concat(
            '{"is_cut":', routines.is_cut(q)::text, ',"pieces":', routines.pieces_json(totals.id, NULL, NULL), ',"candidates":',
            to_json(ARRAY(SELECT json_build_array(unnest(best.numbers), unnest(best.scores), 0))),
            ',"loaded":', routines.load_memories(address, (best.numbers, wanted)), '}');
    ELSIF command.meant IS NOT NULL THEN
        others := routines.nearest_memories(totals, wanted, is_narrow, command.meant, by_meaning, among);
        leaders := CASE WHEN NOT command.is_for_similar THEN best.numbers[:first_few] || others[:first_few] END;
    END IF;
    IF period.for_recall THEN
        near := (routines.best_by_words(q, period, command)).numbers;
        others := others || near;
        IF command.meant IS NOT NULL THEN
            leaders := leaders || near[:first_few];
            others := others || routines.nearest_memories(totals, period, true, command.meant, command.by_words, among);
        END IF;
        IF command.wants_whole_period THEN
            others := others || routines.newest_numbers(totals.id, period, command.by_words);
        END IF;
    END IF;

    IF leaders IS NOT NULL AND (
        SELECT session_id FROM memory_api.memories WHERE corpus = totals.id AND session_id IS NOT NULL ORDER BY session_id LIMIT 1
    ) IS NULL THEN
        leaders := NULL;
    END IF;

    WITH turns AS MATERIALIZED (
        SELECT * FROM routines.turns_around(totals.id, leaders)
    ), rest AS MATERIALIZED (
        SELECT ARRAY(
            SELECT number FROM unnest(others || ARRAY(SELECT unnest(ARRAY[previous, next]) FROM turns)) WITH ORDINALITY AS listed (number, place)
            WHERE number NOT IN (SELECT unnest(best.numbers)) AND number IS NOT NULL GROUP BY number ORDER BY min(place)) AS numbers
    ), scored AS (
        SELECT document, sum(score) AS words, max(previous) AS previous, max(next) AS next, bool_or(has_passed) AS has_passed FROM (
            SELECT unnest(best.numbers), unnest(best.scores), NULL::bigint, NULL::bigint, true
            UNION ALL SELECT unnest(others), 0, NULL, NULL, true
            UNION ALL SELECT unnest(rest.numbers), 0, NULL, NULL, false FROM rest
            UNION ALL SELECT number, 0, previous, next, true FROM turns
            -- If the list by words has room to spare, no other memory has any of them.
            UNION ALL SELECT found.*, NULL, NULL, false FROM rest, routines.word_scores(rest.numbers, q) found
                      WHERE cardinality(best.numbers) >= command.by_words
        ) AS parts (document, score, previous, next, has_passed) GROUP BY document
    )
    SELECT array_agg(document), json_agg(candidate) INTO numbers, candidates FROM scored, LATERAL (
        SELECT json_build_array(
            document, words, octet_length(content), NULL, date_part('epoch', created_at), user_id, session_id,
            memory_type = 'working', period.for_recall IS TRUE AND routines.matches(period, m, moment),
            CASE WHEN octet_length(content) <= 200 THEN content END, previous, next) AS candidate
        FROM memory_api.memories m
        WHERE number = document AND (has_passed OR routines.matches(wanted, m, moment)) IS TRUE
        OFFSET 0) memory;
    RETURN concat(
        '{"is_cut":', routines.is_cut(q)::text, ',"candidates":', coalesce(candidates, '[]'),
        ',"pieces":', routines.pieces_json(totals.id, command.meant, numbers), '}');
END $$;

-- In order, as many as fit in a reply. One that no longer passes the filter is null.
CREATE FUNCTION routines.load_memories(address text, command routines.load_memories) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    room integer := routines.reply_room();
    moment timestamptz := memory_api.clock();
    passing routines.memory_filter := command.filter;
    memory text;
    memories text[] := '{}';
BEGIN
    FOR memory IN
        SELECT (SELECT routines.memory_json(m, moment) FROM memory_api.memories m
                WHERE number = wanted AND (owner = address AND routines.matches(passing, m, moment)) IS TRUE)
        FROM unnest(command.numbers) AS wanted
    LOOP
        room := room - coalesce(octet_length(memory), 0);
        EXIT WHEN room < 0 AND memories <> '{}';
        memories := array_append(memories, memory);
    END LOOP;
    RETURN '[' || array_to_string(memories, ',', 'null') || ']';
END $$;

-- One memory's nearest pieces.
CREATE FUNCTION routines.gather_one(address text, command routines.gather_one) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT routines.pieces_json(corpus, command.meant, ARRAY[number]) FROM memory_api.memories
    WHERE id = command.id AND owner = address
$$;
