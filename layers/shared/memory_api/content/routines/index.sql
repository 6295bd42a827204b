-- Keeps the inverted index and each corpus's totals. Writers to one owner meet only at the totals,
-- so a write changes those last, just before it commits.

CREATE OR REPLACE FUNCTION memory_api.corpus_for(address text, wanted_kind text) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    corpus integer;
BEGIN
    LOOP
        SELECT id INTO corpus FROM memory_api.corpora WHERE owner = address AND kind = wanted_kind;
        EXIT WHEN FOUND;
        INSERT INTO memory_api.corpora (owner, kind) VALUES (address, wanted_kind)
        ON CONFLICT DO NOTHING;
    END LOOP;
    RETURN corpus;
END $$;

-- `indexed` is a `terms.Document`.
CREATE OR REPLACE FUNCTION memory_api.postings_of(corpus integer, document bigint, indexed jsonb)
RETURNS SETOF memory_api.postings LANGUAGE sql IMMUTABLE AS $$
    SELECT document, corpus, least(frequency::integer, 32767)::smallint,
           least((indexed->'length')::integer, 32767)::smallint, term
    FROM (
        SELECT string_to_table(indexed->>'terms', ' '), jsonb_array_elements(indexed->'frequencies')
    ) AS counted (term, frequency)
$$;

CREATE OR REPLACE FUNCTION memory_api.unindex(memory memory_api.memories) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- One look-up for each term, whatever the table's statistics say.
    DELETE FROM memory_api.postings WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM memory_api.postings p
                WHERE p.corpus = memory.corpus AND p.term = held AND p.document = memory.number)
        FROM string_to_table(memory.terms, ' ') AS held));
END $$;

CREATE OR REPLACE FUNCTION memory_api.add_to_totals(corpus integer, added bigint, length bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE memory_api.corpora SET documents = documents + added, total_length = total_length + length
    WHERE id = corpus;
END $$;
