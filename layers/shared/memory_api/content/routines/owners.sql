-- Whole owners, and housekeeping. To close a sandbox, change or delete its row first, in the same
-- transaction: that waits for its writes in flight and refuses later ones.

-- Gives one owner's memories to another, and returns how many. Their ids stay the same.
CREATE OR REPLACE FUNCTION memory_api.move_content(from_owner text, to_owner text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    origin integer;
    destination integer;
    moved bigint;
    moved_length bigint;
BEGIN
    SELECT id INTO origin FROM memory_api.corpora WHERE owner = from_owner AND kind = 'memories';
    IF origin IS NULL OR from_owner = to_owner THEN
        RETURN 0;
    END IF;
    destination := memory_api.corpus_for(to_owner, 'memories');
    -- The agent goes on retrying with its new key. Where both have used a key, the person's stands.
    WITH taken AS (DELETE FROM memory_api.idempotency_keys WHERE owner = from_owner RETURNING *)
    INSERT INTO memory_api.idempotency_keys
    SELECT to_owner, key_hash, request_hash, memory_id, created_at FROM taken
    ON CONFLICT DO NOTHING;
    WITH given AS (
        UPDATE memory_api.memories SET owner = to_owner, corpus = destination WHERE corpus = origin
        RETURNING length
    )
    SELECT count(*), coalesce(sum(length), 0) INTO moved, moved_length FROM given;
    UPDATE memory_api.postings SET corpus = destination WHERE corpus = origin;
    DELETE FROM memory_api.corpora WHERE id = origin;
    PERFORM memory_api.add_to_totals(destination, moved, moved_length);
    RETURN moved;
END $$;

-- Removes an owner's memories and knowledge, and returns how many memories.
CREATE OR REPLACE FUNCTION memory_api.erase_content(owner text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    address ALIAS FOR $1;
    held integer[] := ARRAY(SELECT id FROM memory_api.corpora c WHERE c.owner = address);
    erased bigint;
BEGIN
    DELETE FROM memory_api.idempotency_keys k WHERE k.owner = address;
    DELETE FROM memory_api.memories WHERE corpus = ANY (held);
    GET DIAGNOSTICS erased = ROW_COUNT;
    DELETE FROM memory_api.knowledge_bases b WHERE b.owner = address;
    DELETE FROM memory_api.postings WHERE corpus = ANY (held);
    DELETE FROM memory_api.corpora WHERE id = ANY (held);
    RETURN erased;
END $$;

-- Removes one batch of the keys that are over 30 days old, and returns its size.
CREATE OR REPLACE FUNCTION memory_api.purge_idempotency_keys() RETURNS bigint
LANGUAGE sql AS $$
    WITH purged AS (
        DELETE FROM memory_api.idempotency_keys WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM memory_api.idempotency_keys
            WHERE created_at < (SELECT memory_api.clock() - interval '720 hours')
            LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT count(*) FROM purged
$$;
