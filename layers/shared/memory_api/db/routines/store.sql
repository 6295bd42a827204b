-- What db/store.py's calls share. A refusal is raised as a code, which that file puts into words.

-- Takes one of the owner's `turns` until the transaction ends, and returns the owner.
CREATE OR REPLACE FUNCTION memory_api.take_a_turn(address text, turns integer) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    FOR turn IN 1..turns LOOP
        IF pg_try_advisory_xact_lock(hashtextextended('turn ' || address, turn)) THEN
            RETURN address;
        END IF;
    END LOOP;
    RAISE 'owner_busy';
END $$;

-- The id of what an earlier request with this idempotency key wrote, or null if there was none.
-- It waits for one that is still running.
CREATE OR REPLACE FUNCTION memory_api.written_before(address text, request jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    earlier memory_api.idempotency_keys;
BEGIN
    IF NOT request ? 'key_hash' THEN
        RETURN NULL;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended(address || (request->>'key_hash'), 0));
    SELECT * INTO earlier FROM memory_api.idempotency_keys
    WHERE owner = address AND key_hash = decode(request->>'key_hash', 'hex');
    -- A redaction or an erasure clears the hash, after which a retry cannot be told from a reuse.
    IF FOUND AND earlier.request_hash IS DISTINCT FROM decode(request->>'request_hash', 'hex') THEN
        RAISE 'idempotency_key_reused';
    END IF;
    RETURN earlier.memory_id;
END $$;

-- `id` may also be a knowledge base's or item's.
CREATE OR REPLACE FUNCTION memory_api.record_write(address text, request jsonb, id text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF request ? 'key_hash' THEN
        INSERT INTO memory_api.idempotency_keys VALUES (
            address, decode(request->>'key_hash', 'hex'), decode(request->>'request_hash', 'hex'),
            id, memory_api.clock());
    END IF;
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
