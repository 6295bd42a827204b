-- What `search/background.py` calls.

-- Takes one corpus a step towards `wanted`, the recipe in use, and says whether there was one.
-- First its recipe is cleared, from when its writers queue all that they write. Then the rest is
-- queued, which can take seconds and holds no writer up.
CREATE FUNCTION routines.queue_outdated(wanted text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    outdated memory_api.corpora;
BEGIN
    SELECT * INTO outdated FROM memory_api.corpora WHERE recipe IS DISTINCT FROM wanted LIMIT 1;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF outdated.recipe IS NOT NULL THEN
        PERFORM routines.lock_writes(outdated.owner, '1500ms');
        DELETE FROM memory_api.unindexed WHERE corpus = outdated.id;
        UPDATE memory_api.corpora SET recipe = NULL WHERE id = outdated.id;
        RETURN true;
    END IF;
    INSERT INTO memory_api.unindexed (corpus, document)
    SELECT corpus, number FROM memory_api.memories WHERE corpus = outdated.id
    UNION ALL
    SELECT outdated.id, p.number FROM memory_api.knowledge_bases b
    JOIN memory_api.knowledge_items i ON i.base = b.id JOIN memory_api.passages p ON p.item = i.id
    WHERE owner = outdated.owner AND outdated.kind = 'knowledge';
    UPDATE memory_api.corpora SET recipe = wanted WHERE id = outdated.id;
    RETURN true;
END $$;

-- What a document is indexed from. All is null if it is gone, and for a memory all but `content`.
CREATE FUNCTION routines.source_of(
    totals memory_api.corpora, document bigint,
    OUT content text, OUT title text, OUT heading text, OUT is_first boolean, OUT passages bigint
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF totals.kind = 'memories' THEN
        SELECT CASE WHEN m.redacted_at IS NOT NULL AND m.content = '[redacted]' THEN '' ELSE m.content END
        INTO content FROM memory_api.memories m WHERE number = document AND corpus IS NOT DISTINCT FROM totals.id;
    ELSE
        SELECT p.content, i.title, p.heading, start = 0, (SELECT count(*) FROM memory_api.passages WHERE item = i.id)
        INTO content, title, heading, is_first, passages
        FROM memory_api.passages p JOIN memory_api.knowledge_items i ON i.id = p.item WHERE p.number = document;
    END IF;
END $$;

-- The newest waiting texts of the next corpus that has any, or null after the last corpus.
CREATE FUNCTION routines.next_to_index(after_corpus integer, most integer, most_characters integer)
RETURNS text LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    totals memory_api.corpora;
    next_corpus integer := (SELECT min(corpus) FROM memory_api.unindexed WHERE corpus > after_corpus);
    waiting memory_api.unindexed;
    source record;
    texts jsonb[];
BEGIN
    SELECT * INTO totals FROM memory_api.corpora WHERE id = next_corpus;
    FOR waiting IN
        SELECT * FROM memory_api.unindexed WHERE corpus = next_corpus ORDER BY document DESC LIMIT most
    LOOP
        source := routines.source_of(totals, waiting.document);
        texts := texts || (to_jsonb(waiting) || to_jsonb(source) || jsonb_build_object('hash', md5(source.content)));
        most_characters := most_characters - coalesce(length(source.content), 0);
        EXIT WHEN most_characters <= 0;
    END LOOP;
    RETURN to_json(texts);
END $$;

-- Each result is an `indexing_result`. One whose text was edited or erased meanwhile is dropped.
CREATE FUNCTION routines.store_indexed(corpus_id integer, results jsonb) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    totals memory_api.corpora;
    result record;
    content text;
    finished integer := 0;
BEGIN
    SELECT * INTO totals FROM memory_api.corpora WHERE id = corpus_id;
    PERFORM routines.lock_writes(totals.owner, '1500ms');
    FOR result IN SELECT * FROM jsonb_populate_recordset(NULL::routines.indexing_result, results) LOOP
        content := (routines.source_of(totals, result.document)).content;
        UPDATE memory_api.unindexed SET start = CASE WHEN md5(content) = result.hash THEN coalesce(result.next_start, 0) ELSE 0 END
        WHERE corpus = corpus_id AND document = result.document AND (ticket, start) = (result.ticket, result.start);
        CONTINUE WHEN NOT FOUND OR (content IS NOT NULL AND md5(content) IS DISTINCT FROM result.hash);
        IF content IS NOT NULL AND result.start = 0 THEN
            PERFORM routines.replace_terms(totals, result.document, result.indexed);
        END IF;
        IF content IS NOT NULL THEN
            DELETE FROM memory_api.vectors
            WHERE corpus = corpus_id AND document = result.document AND start >= result.start;
            PERFORM routines.store_vectors(corpus_id, result.document, result.indexed);
        END IF;
        IF content IS NULL OR result.next_start IS NULL THEN
            DELETE FROM memory_api.unindexed
            WHERE corpus = corpus_id AND document = result.document AND ticket = result.ticket;
            finished := finished + 1;
        END IF;
    END LOOP;
    RETURN finished;
END $$;

-- Gives a document today's terms, if it has others. It makes no new version.
CREATE FUNCTION routines.replace_terms(totals memory_api.corpora, document bigint, indexed routines.indexed_text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_terms text := indexed.terms;
    new_length integer := indexed.length;
    old record;
    added_text bigint := 0;
BEGIN
    IF totals.kind = 'memories' THEN
        UPDATE memory_api.memories m SET terms = new_terms, length = new_length FROM memory_api.memories was
        WHERE m.number = document AND was.number = document AND (was.terms, was.length) <> (new_terms, new_length)
        RETURNING was.terms, was.length INTO old;
        added_text := octet_length(new_terms) - octet_length(old.terms);
    ELSE
        UPDATE memory_api.passages p SET terms = new_terms, length = new_length FROM memory_api.passages was
        WHERE p.number = document AND was.number = document AND (was.terms, was.length) <> (new_terms, new_length)
        RETURNING was.terms, was.length INTO old;
    END IF;
    IF FOUND THEN
        PERFORM routines.unindex_terms(totals.id, ARRAY[document], ARRAY[old.terms]);
        PERFORM routines.index_terms(totals.id, ARRAY[document], ARRAY[indexed]);
        PERFORM routines.add_to_totals(totals.id, 0, new_length - old.length, routines.storage_cost(
            0, added_text, routines.term_count(new_terms) - routines.term_count(old.terms)), NULL);
    END IF;
END $$;

-- How many texts wait, of one owner or with null of all, and since when. Those of a corpus that is
-- not by the `wanted` recipe all wait, though they have yet to be queued.
CREATE FUNCTION routines.index_backlog(
    address text, wanted text, OUT waiting bigint, OUT since timestamptz
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    SELECT coalesce(sum(CASE WHEN recipe = coalesce(wanted, recipe) THEN queued.texts ELSE documents END), 0), min(oldest)
    INTO waiting, since FROM memory_api.corpora, LATERAL (
        SELECT count(DISTINCT document) AS texts, min(queued_at) AS oldest FROM memory_api.unindexed WHERE corpus = id
    ) queued WHERE address IS NULL OR owner = address;
END $$;
