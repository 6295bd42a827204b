-- What is near a query, by the signs of vectors. `search/vectors.py` then compares the vectors themselves.

-- Orders pieces by how many of the query's strong signs they lack, and then the newest first.
-- Its low 48 bits give the document back: sorting one number is quicker than sorting rows.
CREATE FUNCTION routines.nearness(signs varbit, query varbit, strong varbit, document bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT (bit_count((signs # query) & strong) << 48) - document';

-- Documents in order of their nearest piece. It may look only `among` some. `is_cut` says that it
-- stopped at `depth` pieces.
CREATE FUNCTION routines.nearest(
    totals memory_api.corpora, meant routines.direction, among bigint[], depth bigint,
    OUT documents bigint[], OUT is_cut boolean
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    corpus_id integer := totals.id;
    model_id integer := meant.model;
    other_id integer := meant.other_model;
    query varbit := ('x' || meant.signs)::varbit;
    strong varbit := ('x' || meant.strong)::varbit;
    are_few boolean := routines.are_few(among, totals);
    pieces bigint[];
BEGIN
    IF are_few IS NULL THEN
        pieces := ARRAY(
            SELECT routines.nearness(signs, query, strong, document) FROM memory_api.vectors
            WHERE corpus = corpus_id AND (model = model_id OR model = other_id) ORDER BY 1 LIMIT depth);
    ELSIF are_few THEN
        pieces := ARRAY(
            SELECT routines.nearness(signs, query, strong, wanted) FROM unnest(among) AS wanted, LATERAL (
                SELECT signs FROM memory_api.vectors
                WHERE corpus = corpus_id AND document = wanted AND (model = model_id OR model = other_id) OFFSET 0) piece
            ORDER BY 1 LIMIT depth);
    ELSE
        pieces := ARRAY(
            SELECT routines.nearness(signs, query, strong, document) FROM memory_api.vectors
            WHERE corpus = corpus_id AND (model = model_id OR model = other_id) AND (document IN (SELECT unnest(among))) IS TRUE
            ORDER BY 1 LIMIT depth);
    END IF;
    documents := ARRAY(SELECT -piece & ((1::bigint << 48) - 1) FROM unnest(pieces) AS piece GROUP BY 1 ORDER BY min(piece));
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
