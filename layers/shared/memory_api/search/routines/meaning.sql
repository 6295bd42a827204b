-- What is near a query, by the signs of vectors. `search/vectors.py` then compares the vectors themselves.

-- Documents in order of their nearest piece, by how many signs differ from the query's. It may look
-- only `among` some. `is_cut` says that it stopped at `depth` pieces.
CREATE FUNCTION routines.nearest(
    totals memory_api.corpora, meant routines.direction, among bigint[], depth bigint,
    OUT documents bigint[], OUT is_cut boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    corpus_id integer := totals.id;
    model_id integer := meant.model;
    other_id integer := meant.other_model;
    query varbit := ('x' || meant.signs)::varbit;
    are_few boolean := routines.are_few(among, totals);
    pieces bigint[];
BEGIN
    IF are_few IS NULL THEN
        pieces := ARRAY(
            SELECT document FROM memory_api.vectors WHERE corpus = corpus_id AND (model = model_id OR model = other_id)
            ORDER BY bit_count(signs # query), document DESC LIMIT depth);
    ELSIF are_few THEN
        pieces := ARRAY(
            SELECT wanted FROM unnest(among) AS wanted, LATERAL (
                SELECT signs FROM memory_api.vectors
                WHERE corpus = corpus_id AND document = wanted AND (model = model_id OR model = other_id) OFFSET 0) piece
            ORDER BY bit_count(signs # query), wanted DESC LIMIT depth);
    ELSE
        pieces := ARRAY(
            SELECT document FROM memory_api.vectors
            WHERE corpus = corpus_id AND (model = model_id OR model = other_id) AND (document IN (SELECT unnest(among))) IS TRUE
            ORDER BY bit_count(signs # query), document DESC LIMIT depth);
    END IF;
    documents := ARRAY(SELECT document FROM unnest(pieces) WITH ORDINALITY AS near (document, place) GROUP BY document ORDER BY min(place));
    is_cut := cardinality(pieces) = depth IS TRUE;
END $$;

-- As JSON: these documents' nearest pieces, and all of their vectors in a row.
CREATE FUNCTION routines.pieces_json(corpus_id integer, meant routines.direction, documents bigint[])
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    model_id integer := meant.model;
    other_id integer := meant.other_model;
    query varbit := ('x' || meant.signs)::varbit;
BEGIN
    IF model_id IS NULL THEN
        RETURN '{"documents":[],"starts":[],"vectors":""}';
    END IF;
    RETURN (
        SELECT concat('{"documents":[', string_agg(wanted::text, ','), '],"starts":[', string_agg(start::text, ','),
                      '],"vectors":"', encode(string_agg(vector, ''), 'hex'), '"}')
        FROM unnest(documents) AS wanted, LATERAL (
            SELECT start, vector FROM memory_api.vectors
            WHERE corpus = corpus_id AND document = wanted AND (model = model_id OR model = other_id)
            -- Signs only roughly order a text's pieces, so a few are compared.
            ORDER BY bit_count(signs # query) LIMIT 3) piece);
END $$;
