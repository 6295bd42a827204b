-- Each write is one statement, which returns {"outcome", "memory"}. Locks are always taken in one
-- order: the sandbox, the idempotency key, the semantic key or content, the memory, and the
-- corpus's totals. So writers cannot deadlock.

CREATE OR REPLACE FUNCTION memory_api.outcome(name text, memory memory_api.memories DEFAULT NULL)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    RETURN json_build_object('outcome', name, 'memory',
        CASE WHEN memory.id IS NOT NULL THEN memory_api.memory_json(memory, moment) END);
END $$;

-- Stores `new` as the next version of `old`, whose lock the caller holds. A caller who cannot read
-- always makes a version, or the lack of one would confirm a guess at what the memory holds.
CREATE OR REPLACE FUNCTION memory_api.revise(
    old memory_api.memories, new memory_api.memories, indexed jsonb, can_read boolean
) RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    IF indexed IS NOT NULL THEN
        new.terms := indexed->>'terms';
        new.length := indexed->'length';
    END IF;
    IF can_read AND new IS NOT DISTINCT FROM old THEN
        RETURN old;
    END IF;
    UPDATE memory_api.memories SET
        content = new.content, terms = new.terms, length = new.length, path = new.path,
        bucket = new.bucket, scope = new.scope, memory_type = new.memory_type,
        importance = new.importance, confidence = new.confidence, metadata = new.metadata,
        provenance = new.provenance, semantic_key = new.semantic_key, source = new.source,
        agent_id = new.agent_id, agent_instance_id = new.agent_instance_id,
        expires_at = new.expires_at, deleted_at = new.deleted_at, redacted_at = new.redacted_at,
        status_reason = new.status_reason, version = version + 1,
        updated_at = greatest(memory_api.clock(), updated_at + interval '1 microsecond')
    WHERE id = old.id RETURNING * INTO new;
    IF (new.content, new.terms) <> (old.content, old.terms) THEN
        PERFORM memory_api.unindex(old);
        INSERT INTO memory_api.postings
        SELECT * FROM memory_api.postings_of(new.corpus, new.number, indexed);
        PERFORM memory_api.add_to_totals(new.corpus, 0, new.length - old.length);
    END IF;
    RETURN new;
END $$;

-- `request` holds `columns` of the memory, `indexed`, and the options that are read below.
CREATE OR REPLACE FUNCTION memory_api.remember(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    new memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, request->'columns');
    indexed jsonb := request->'indexed';
    can_read boolean := request->'cannot_read' IS NULL;
    key bytea := decode(request->>'key_hash', 'hex');
    fingerprint bytea := decode(request->>'request_hash', 'hex');
    moment timestamptz := memory_api.clock();
    earlier memory_api.idempotency_keys;
    old memory_api.memories;
    outcome text;
BEGIN
    IF (request->'in_sandbox')::boolean THEN
        -- A claim or an expiry that got here first has already taken the sandbox's memories.
        PERFORM FROM memory_api.sandboxes WHERE owner = address AND status <> 'claimed' FOR SHARE;
        IF NOT FOUND THEN
            RETURN memory_api.outcome('sandbox_closed');
        END IF;
    END IF;
    new.corpus := memory_api.corpus_for(address, 'memories');

    IF key IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(encode(key, 'hex'), -new.corpus));
        SELECT * INTO earlier FROM memory_api.idempotency_keys
        WHERE owner = address AND key_hash = key;
        -- A redaction or an erasure clears the hash, after which a retry cannot be told from a reuse.
        IF FOUND AND earlier.request_hash IS DISTINCT FROM fingerprint THEN
            RETURN memory_api.outcome('key_reused');
        ELSIF FOUND THEN
            SELECT * INTO old FROM memory_api.memories WHERE id = earlier.memory_id;
            RETURN memory_api.outcome(CASE WHEN FOUND THEN 'replayed' ELSE 'key_reused' END, old);
        END IF;
    END IF;

    IF new.semantic_key IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(new.semantic_key, new.corpus));
        -- A restore, an edit or a claim can bring two holders of a key together. The newer has it.
        SELECT * INTO old FROM memory_api.memories m
        WHERE hashtextextended(semantic_key, corpus) = hashtextextended(new.semantic_key, new.corpus)
          AND semantic_key IS NOT NULL AND deleted_at IS NULL
          AND (owner, semantic_key, bucket, scope)
              IS NOT DISTINCT FROM (address, new.semantic_key, new.bucket, new.scope)
        ORDER BY updated_at DESC LIMIT 1 FOR UPDATE;
    ELSIF can_read AND (request->'dedupe')::boolean THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(new.content, new.corpus));
        -- Locked, so that a redaction cannot miss the idempotency key that is stored below.
        SELECT * INTO old FROM memory_api.memories
        WHERE hashtextextended(content, corpus) = hashtextextended(new.content, new.corpus)
          AND deleted_at IS NULL
          AND (owner, content, path, bucket, scope, expires_at) IS NOT DISTINCT FROM
              (address, new.content, new.path, new.bucket, new.scope, new.expires_at)
        LIMIT 1 FOR SHARE;
    END IF;

    IF old.id IS NULL THEN
        IF request ? 'most_memories' THEN
            IF (SELECT documents FROM memory_api.corpora WHERE id = new.corpus FOR NO KEY UPDATE)
               >= (request->'most_memories')::bigint THEN
                RETURN memory_api.outcome('full');
            END IF;
        END IF;
        INSERT INTO memory_api.memories (
            id, owner, corpus, version, created_at, updated_at, expires_at, importance,
            confidence, path, bucket, scope, memory_type, semantic_key, agent_id,
            agent_instance_id, source, metadata, provenance, content, length, terms)
        VALUES (
            gen_random_uuid(), address, new.corpus, 1, moment, moment, new.expires_at,
            new.importance, new.confidence, new.path, new.bucket, new.scope,
            coalesce(new.memory_type, 'semantic'), new.semantic_key, new.agent_id,
            new.agent_instance_id, new.source, coalesce(new.metadata, '{}'), new.provenance,
            new.content, (indexed->'length')::integer, indexed->>'terms')
        RETURNING * INTO new;
        INSERT INTO memory_api.postings
        SELECT * FROM memory_api.postings_of(new.corpus, new.number, indexed);
        PERFORM memory_api.add_to_totals(new.corpus, 1, new.length);
        outcome := 'created';
    ELSIF can_read AND old.content = new.content AND old.expires_at IS NOT DISTINCT FROM new.expires_at THEN
        new := old;
        outcome := 'unchanged';
    ELSE
        new := memory_api.revise(
            old,
            jsonb_populate_record(old, '{"expires_at": null}' || (request->'columns')),
            indexed, can_read);
        outcome := 'updated';
    END IF;

    IF key IS NOT NULL THEN
        INSERT INTO memory_api.idempotency_keys VALUES (address, key, fingerprint, new.id, moment);
    END IF;
    RETURN memory_api.outcome(outcome, new);
END $$;

-- Edits, deletes, restores, redacts or erases one memory, if the request's `filter` admits it.
CREATE OR REPLACE FUNCTION memory_api.change_memory(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    action text := request->>'action';
    old memory_api.memories;
    new memory_api.memories;
BEGIN
    SELECT * INTO old FROM memory_api.memories m
    WHERE id = request->>'id' AND owner = address AND memory_api.admits(wanted, m) FOR UPDATE;
    IF NOT FOUND THEN
        RETURN memory_api.outcome('missing');
    END IF;

    IF action IN ('redact', 'erase') THEN
        UPDATE memory_api.idempotency_keys SET request_hash = NULL WHERE memory_id = old.id;
    END IF;
    IF action = 'erase' THEN
        DELETE FROM memory_api.memories WHERE id = old.id;
        PERFORM memory_api.unindex(old);
        PERFORM memory_api.add_to_totals(old.corpus, -1, -old.length);
        RETURN json_build_object('outcome', 'changed', 'memory',
            json_build_object('id', old.id, 'memory_id', old.id, 'status', 'erased'));
    END IF;

    new := jsonb_populate_record(old, request->'columns');
    IF request ? 'merged_metadata' THEN
        new.metadata := old.metadata || (request->'merged_metadata');
        IF octet_length(new.metadata::text) > (request->'most_metadata_bytes')::integer THEN
            RETURN memory_api.outcome('metadata_too_large');
        END IF;
    END IF;
    CASE action
        WHEN 'delete' THEN new.deleted_at := coalesce(old.deleted_at, memory_api.clock());
        WHEN 'restore' THEN new.deleted_at := NULL;
        WHEN 'redact' THEN new.redacted_at := memory_api.clock();
        WHEN 'edit' THEN NULL;
    END CASE;
    RETURN memory_api.outcome('changed',
        memory_api.revise(old, new, request->'indexed', can_read => request->'cannot_read' IS NULL));
END $$;
