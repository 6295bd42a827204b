-- What db/store.py's calls share. A refusal is raised as a code, which that file puts into words.

-- Takes one of the owner's `turns` until the transaction ends, and returns the owner.
CREATE FUNCTION routines.take_a_turn(address text, turns integer) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    FOR turn IN 1..turns LOOP
        IF pg_try_advisory_xact_lock(hashtextextended('turn ' || address, turn)) THEN
            RETURN routines.unless_restoring(address);
        END IF;
    END LOOP;
    RAISE 'owner_busy';
END $$;

-- An owner's memories and knowledge have one writer at a time, so no two writes can deadlock.
-- They would meet at the owner's totals in any case. A request waits here only as long as a few
-- quick writes take, because it holds a connection meanwhile.
CREATE FUNCTION routines.lock_writes(address text, patience text DEFAULT '50ms') RETURNS void
-- This clause puts the setting back afterwards.
LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    PERFORM set_config('lock_timeout', patience, true);
    PERFORM pg_advisory_xact_lock(hashtextextended('write ' || routines.unless_restoring(address), 0));
END $$;

-- Every write starts here. Returns what an earlier request with this idempotency key recorded, or
-- null if there was none.
CREATE FUNCTION routines.begin_write(address text, w routines.writing) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    earlier memory_api.idempotency_keys;
BEGIN
    PERFORM routines.lock_writes(address);
    IF w.key_hash IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT * INTO earlier FROM memory_api.idempotency_keys WHERE owner = address AND key_hash = decode(w.key_hash, 'hex');
    -- A redaction or an erasure clears the hash, after which a retry cannot be told from a reuse.
    IF FOUND AND earlier.request_hash IS DISTINCT FROM decode(w.request_hash, 'hex') THEN
        RAISE 'idempotency_key_reused';
    END IF;
    RETURN earlier.memory_id;
END $$;

-- `id` is that of the memory, knowledge base or item, or else the reply to give again.
CREATE FUNCTION routines.record_write(address text, w routines.writing, id text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF w.key_hash IS NOT NULL THEN
        INSERT INTO memory_api.idempotency_keys
        VALUES (address, decode(w.key_hash, 'hex'), decode(w.request_hash, 'hex'), id, memory_api.clock());
    END IF;
END $$;

-- For what is redacted or erased: a request's hash would confirm a guess at its text.
CREATE FUNCTION routines.forget_requests(ids text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE memory_api.idempotency_keys SET request_hash = NULL WHERE memory_id = ANY (ids);
END $$;

-- Whether the time has come for a batch to end, and let the owner's other writes in.
CREATE FUNCTION routines.batch_is_over() RETURNS boolean
LANGUAGE sql VOLATILE AS $$SELECT clock_timestamp() > statement_timestamp() + interval '0.7 s'$$;

-- Removes one batch of the keys that are over 30 days old, and returns its size.
CREATE FUNCTION routines.purge_idempotency_keys() RETURNS bigint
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
