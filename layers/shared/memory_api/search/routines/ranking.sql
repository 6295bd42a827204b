-- BM25 over one corpus. `search/ranking.py` sets its parameters.

-- Whether a look-up for each of some documents is quicker than a scan of their corpus. The results are the same.
CREATE FUNCTION routines.are_few(among bigint[], totals memory_api.corpora) RETURNS boolean
LANGUAGE sql IMMUTABLE AS 'SELECT cardinality(among) <= greatest(totals.documents / 12, 100)';

-- A term's newest postings. Only one of the three parts runs. Inlined by its callers.
CREATE FUNCTION routines.postings_of(q routines.weighed_query, wanted text)
RETURNS TABLE (document bigint, frequency smallint, length smallint) LANGUAGE sql STABLE AS $$
    (SELECT document, frequency, length FROM memory_api.postings
     WHERE q.are_few IS NULL AND corpus = q.corpus AND term = wanted ORDER BY document DESC LIMIT q.most_postings)
    UNION ALL
    (SELECT document, frequency, length FROM memory_api.postings
     WHERE q.are_few AND corpus = q.corpus AND term = wanted AND document = ANY (q.among)
     ORDER BY document DESC LIMIT q.most_postings)
    UNION ALL
    (SELECT document, frequency, length FROM memory_api.postings
     WHERE NOT q.are_few AND corpus = q.corpus AND term = wanted AND (document IN (SELECT unnest(q.among))) IS TRUE
     ORDER BY document DESC LIMIT q.most_postings)
$$;

-- The weights that come out give 1 to a text of average length that has each word once.
CREATE FUNCTION routines.weigh_terms(q routines.weighed_query, query routines.word_query, documents bigint)
RETURNS routines.weighed_query LANGUAGE plpgsql STABLE AS $$
BEGIN
    WITH counted AS MATERIALIZED (
        SELECT place, weight, is_extra, term, (SELECT count(*) FROM routines.postings_of(q, term)) AS postings
        FROM unnest(query.words) WITH ORDINALITY AS words (weight, terms, is_extra, place), unnest(terms) AS term
    ), words AS MATERIALIZED (
        SELECT place, is_extra, weight * ln(1 + (greatest(documents - sum(postings), 0) + 0.5)::float8
                                      / (sum(postings) + 0.5)::float8) AS weight
        FROM counted GROUP BY place, weight, is_extra
    )
    SELECT array_agg(term ORDER BY postings, term COLLATE "C"),
           array_agg(words.weight * (query.k1 + 1) / (SELECT sum(weight) FROM words WHERE NOT is_extra)
                     ORDER BY postings, term COLLATE "C"),
           array_agg(postings ORDER BY postings, term COLLATE "C")
    INTO q.terms, q.weights, q.postings FROM counted JOIN words USING (place) WHERE postings > 0;
    RETURN q;
END $$;

-- Whether some term has more postings than the query may read.
CREATE FUNCTION routines.is_cut(q routines.weighed_query) RETURNS boolean
LANGUAGE sql IMMUTABLE AS 'SELECT coalesce(q.most_postings = ANY (q.postings), false)';

-- Weighs a query for a corpus, or for those of its documents that it is `among`, which have that total
-- length. The terms share the query's `most_postings` equally. What rare ones leave goes to the common ones.
CREATE FUNCTION routines.weigh(totals memory_api.corpora, query routines.word_query, among bigint[], their_length bigint)
RETURNS routines.weighed_query LANGUAGE plpgsql STABLE AS $$
DECLARE
    documents bigint := coalesce(cardinality(among), totals.documents);
    share bigint := query.most_postings / greatest((SELECT sum(cardinality(terms)) FROM unnest(query.words)), 1);
    q routines.weighed_query;
BEGIN
    q := ROW(totals.id, NULL, NULL, NULL, query.k1 * (1 - query.b),
             query.k1 * query.b * documents / greatest(coalesce(their_length, totals.total_length), 1),
             share, among, routines.are_few(among, totals));
    q := routines.weigh_terms(q, query, documents);
    IF routines.is_cut(q) THEN
        SELECT (query.most_postings - coalesce(sum(each) FILTER (WHERE each < share), 0)) / count(*) FILTER (WHERE each = share)
        INTO q.most_postings FROM unnest(q.postings) AS each;
        IF q.most_postings > share * 1.2 THEN
            RETURN routines.weigh_terms(q, query, documents);
        END IF;
        q.most_postings := share;
    END IF;
    RETURN q;
END $$;

-- Never more than the term's weight, which is what lets `best_memories` skip documents.
CREATE FUNCTION routines.contribution(
    weight float8, frequency float8, length float8, flat float8, slope float8
) RETURNS float8 LANGUAGE sql IMMUTABLE AS
'SELECT weight * frequency / (frequency + flat + slope * length)';

-- The documents that have one of the first `scanned` terms. Inlined by its callers.
CREATE FUNCTION routines.scores(q routines.weighed_query, scanned integer, flat float8, slope float8)
RETURNS TABLE (document bigint, score float8) LANGUAGE sql STABLE AS $$
    SELECT document, sum(routines.contribution(weight, frequency, length, flat, slope))
    FROM unnest(q.terms[:scanned], q.weights[:scanned]) AS wanted (term, weight), routines.postings_of(q, term)
    GROUP BY document
$$;

-- What each term after the first `scanned` gives each candidate, by one look-up. Inlined by its callers.
CREATE FUNCTION routines.looked_up(candidates bigint[], scanned integer, q routines.weighed_query)
RETURNS TABLE (document bigint, score float8) LANGUAGE sql STABLE AS $$
    SELECT candidate, routines.contribution(weight, frequency, length, q.flat, q.slope)
    FROM unnest(q.terms[scanned + 1:], q.weights[scanned + 1:]) AS rest (term, weight),
         unnest(candidates) AS candidate,
         LATERAL (
             SELECT frequency, length FROM memory_api.postings p
             WHERE p.corpus = q.corpus AND p.term = rest.term AND p.document = candidate LIMIT 1
         ) held
$$;

-- The whole scores of some documents. With many words, only the first documents are looked up.
CREATE FUNCTION routines.word_scores(candidates bigint[], q routines.weighed_query)
RETURNS TABLE (document bigint, score float8) LANGUAGE sql STABLE AS $$
    SELECT document, sum(score) FROM routines.looked_up(candidates[:20000 / coalesce(cardinality(q.terms), 1)], 0, q)
    GROUP BY document
$$;
