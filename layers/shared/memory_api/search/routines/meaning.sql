-- Ranking by meaning takes two calls. The first gathers candidates with their vectors, which
-- `search/vectors.py` compares with the query's. The second adds that to their scores by words.

-- Documents in order of their nearest piece, by how many signs differ from the query's. It looks
-- `among` some, or else at the `depth` nearest pieces of all. `is_cut` says that there were more.
CREATE FUNCTION routines.nearest(
    corpus_id integer, meant routines.direction, among bigint[], depth bigint,
    OUT documents bigint[], OUT is_cut boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    model_id integer := meant.model;
    query varbit := ('x' || meant.signs)::varbit;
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
CREATE FUNCTION routines.pieces_json(corpus_id integer, meant routines.direction, documents bigint[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    model_id integer := meant.model;
    query varbit := ('x' || meant.signs)::varbit;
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
