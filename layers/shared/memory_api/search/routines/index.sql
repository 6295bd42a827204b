-- Keeps the inverted index and each corpus's totals. The caller holds the owner's `lock_writes`.

CREATE FUNCTION routines.corpus_for(address text, wanted_kind text) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    corpus integer;
BEGIN
    SELECT id INTO corpus FROM memory_api.corpora WHERE owner = address AND kind = wanted_kind;
    IF NOT FOUND THEN
        INSERT INTO memory_api.corpora (owner, kind) VALUES (address, wanted_kind) RETURNING id INTO corpus;
    END IF;
    RETURN corpus;
END $$;

-- The only way into the index. Each of `texts` is what `search/indexing.py` makes of one. One with
-- no vectors, or made by another recipe than its corpus's, also waits for the background indexer.
CREATE FUNCTION routines.index_texts(corpus_id integer, numbers bigint[], texts jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    in_use text := (SELECT recipe FROM memory_api.corpora WHERE id = corpus_id);
    indexed jsonb;
    place integer := 0;
    waiting bigint[];
BEGIN
    PERFORM routines.index_terms(corpus_id, numbers, texts);
    IF in_use IS NULL THEN
        UPDATE memory_api.corpora SET recipe = texts[1]->>'recipe' WHERE id = corpus_id AND documents = 0
        RETURNING recipe INTO in_use;
    END IF;
    FOREACH indexed IN ARRAY texts LOOP
        place := place + 1;
        IF indexed->'vectors' <> '[]' THEN
            PERFORM routines.store_vectors(corpus_id, numbers[place], indexed);
        END IF;
        IF (indexed ? 'vectors' AND indexed->>'recipe' = in_use) IS NOT TRUE THEN
            waiting := array_append(waiting, numbers[place]);
        END IF;
    END LOOP;
    IF waiting IS NOT NULL THEN
        INSERT INTO memory_api.unindexed (corpus, document) SELECT corpus_id, unnest(waiting);
    END IF;
END $$;

CREATE FUNCTION routines.unindex_text(corpus_id integer, number bigint, terms text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM routines.unindex_terms(corpus_id, number, terms);
    DELETE FROM memory_api.vectors WHERE corpus = corpus_id AND document = number;
    DELETE FROM memory_api.unindexed WHERE corpus = corpus_id AND document = number;
END $$;

CREATE FUNCTION routines.store_vectors(corpus integer, document bigint, indexed jsonb)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.vectors
    SELECT document, corpus, start, (indexed->'model')::integer, ('x' || signs)::varbit, decode(vector, 'hex')
    FROM jsonb_to_recordset(indexed->'vectors') AS piece (start integer, signs text, vector text);
END $$;

CREATE FUNCTION routines.index_terms(corpus integer, documents bigint[], texts jsonb[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.postings
    SELECT document, corpus, least(frequency::integer, 32767), length, term FROM (
        SELECT document, least((indexed->'length')::integer, 32767) AS length,
               string_to_table(indexed->>'terms', ' ') AS term,
               jsonb_array_elements(indexed->'frequencies') AS frequency
        FROM (SELECT unnest(documents), unnest(texts)) AS given (document, indexed)
    ) counted;
END $$;

CREATE FUNCTION routines.unindex_terms(corpus_id integer, number bigint, terms text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- One look-up for each term, whatever the table's statistics say.
    DELETE FROM memory_api.postings WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM memory_api.postings p
                WHERE p.corpus = corpus_id AND p.term = held AND p.document = number)
        FROM string_to_table(terms, ' ') AS held));
END $$;

-- In bytes. A row and its index entries take about 1,000, and a posting and its entry about 100.
CREATE FUNCTION routines.storage_cost(row_count bigint, text_bytes bigint, postings bigint)
RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 1000 * row_count + text_bytes + 100 * postings';

-- A text has a vector of about 600 bytes for each 600 characters. They are counted with the write,
-- since the background indexer could refuse none.
CREATE FUNCTION routines.vectors_cost(content text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT 600 * (octet_length(content)::bigint / 600 + 1)';

CREATE FUNCTION routines.term_count(terms text) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$SELECT cardinality(string_to_array(terms, ' '))$$;

-- Refuses a write that adds storage and leaves its owner over the quota. A null quota is none.
CREATE FUNCTION routines.add_to_totals(
    corpus integer, added bigint, length bigint, added_bytes bigint, quota bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    used bigint;
BEGIN
    UPDATE memory_api.corpora own
    SET documents = documents + added, total_length = total_length + length, bytes = bytes + added_bytes
    WHERE id = corpus
    RETURNING bytes + coalesce((
        SELECT bytes FROM memory_api.corpora
        WHERE owner = own.owner AND kind = CASE own.kind WHEN 'memories' THEN 'knowledge' ELSE 'memories' END), 0)
    INTO used;
    IF added_bytes > 0 AND used > quota THEN
        RAISE 'storage_quota';
    END IF;
END $$;
