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

-- All null if the owner has stored nothing of this kind.
CREATE FUNCTION routines.totals_of(address text, wanted_kind text) RETURNS memory_api.corpora
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT corpora FROM memory_api.corpora WHERE owner = address AND kind = wanted_kind);
END $$;

-- The only way into the index. A text with null `vectors`, or made by another recipe than its
-- corpus's, also waits for the background indexer.
CREATE FUNCTION routines.index_texts(corpus_id integer, numbers bigint[], texts routines.indexed_text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    in_use text := (SELECT recipe FROM memory_api.corpora WHERE id = corpus_id);
    indexed routines.indexed_text;
    place integer := 0;
    waiting bigint[];
BEGIN
    PERFORM routines.index_terms(corpus_id, numbers, texts);
    IF in_use IS NULL THEN
        UPDATE memory_api.corpora SET recipe = texts[1].recipe WHERE id = corpus_id AND documents = 0
        RETURNING recipe INTO in_use;
    END IF;
    FOREACH indexed IN ARRAY texts LOOP
        place := place + 1;
        IF cardinality(indexed.vectors) > 0 THEN
            PERFORM routines.store_vectors(corpus_id, numbers[place], indexed);
        END IF;
        IF (cardinality(indexed.vectors) >= 0 AND indexed.recipe = in_use) IS NOT TRUE THEN
            waiting := array_append(waiting, numbers[place]);
        END IF;
    END LOOP;
    IF waiting IS NOT NULL THEN
        INSERT INTO memory_api.unindexed (corpus, document) SELECT corpus_id, unnest(waiting);
    END IF;
END $$;

CREATE FUNCTION routines.unindex_texts(corpus_id integer, numbers bigint[], terms text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM routines.unindex_terms(corpus_id, numbers, terms);
    -- A look-up for each, where a plan with ANY could read all of the corpus's rows.
    DELETE FROM memory_api.vectors WHERE ctid = ANY (ARRAY(
        SELECT place FROM unnest(numbers) AS number,
        LATERAL (SELECT ctid AS place FROM memory_api.vectors WHERE corpus = corpus_id AND document = number OFFSET 0) held));
    DELETE FROM memory_api.unindexed WHERE ctid = ANY (ARRAY(
        SELECT place FROM unnest(numbers) AS number,
        LATERAL (SELECT ctid AS place FROM memory_api.unindexed WHERE corpus = corpus_id AND document = number OFFSET 0) held));
END $$;

CREATE FUNCTION routines.store_vectors(corpus integer, document bigint, indexed routines.indexed_text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.vectors
    SELECT document, corpus, start, model, ('x' || signs)::varbit, decode(vector, 'hex') FROM unnest(indexed.vectors);
END $$;

CREATE FUNCTION routines.index_terms(corpus integer, documents bigint[], texts routines.indexed_text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.postings
    SELECT document, corpus, least(frequency, 32767), least(length, 32767), term FROM (
        SELECT document, length, string_to_table(terms, ' ') AS term, unnest(frequencies) AS frequency
        FROM unnest(documents, texts) AS given (document)
    ) counted;
END $$;

CREATE FUNCTION routines.unindex_terms(corpus_id integer, numbers bigint[], terms text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- One look-up for each term, whatever the table's statistics say.
    DELETE FROM memory_api.postings WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM memory_api.postings p WHERE p.corpus = corpus_id AND p.term = held AND p.document = number)
        FROM unnest(numbers, terms) AS given (number, its_terms), string_to_table(its_terms, ' ') AS held));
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

-- A row's 1,000 bytes cover the usual labels.
CREATE FUNCTION routines.labels_cost(labels text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT greatest(octet_length(labels) - 500, 0)::bigint';

-- What counts towards an owner's quota.
CREATE FUNCTION routines.storage_used(address text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    today date := memory_api.clock();
BEGIN
    RETURN coalesce(sum(bytes), 0) FROM (
        SELECT bytes FROM memory_api.corpora WHERE owner = address
        UNION ALL SELECT bytes FROM memory_api.leftovers WHERE owner = address AND gone_on > today) stored;
END $$;

-- Refuses a write that adds storage and leaves its owner over the quota. A null quota is none.
CREATE FUNCTION routines.add_to_totals(
    corpus integer, added bigint, length bigint, added_bytes bigint, quota bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    address text;
BEGIN
    UPDATE memory_api.corpora
    SET documents = documents + added, total_length = total_length + length, bytes = bytes + added_bytes
    WHERE id = corpus RETURNING owner INTO address;
    IF added_bytes > 0 AND quota IS NOT NULL AND routines.storage_used(address) > quota THEN
        RAISE 'storage_quota';
    END IF;
END $$;
