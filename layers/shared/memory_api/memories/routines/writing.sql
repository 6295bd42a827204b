-- Each write is one statement, which returns {"outcome", "memory"}. Locks are always taken in one
-- order: the sandbox, the idempotency key, the semantic key or content, the memory, and the
-- corpus's totals. So writers cannot deadlock.

-- A caller who `cannot_read` always makes a new memory or a new version. Otherwise the lack of one
-- would confirm a guess at what a memory holds.

CREATE OR REPLACE FUNCTION memory_api.outcome(name text, memory memory_api.memories)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    RETURN json_build_object('outcome', name, 'memory',
        CASE WHEN memory.id IS NOT NULL THEN memory_api.memory_json(memory, moment) END);
END $$;

CREATE OR REPLACE FUNCTION memory_api.lock_semantic_key(corpus integer, semantic_key text) RETURNS void
LANGUAGE sql STRICT AS 'SELECT pg_advisory_xact_lock(hashtextextended(semantic_key, corpus))';

-- The live memory, other than `wanted`, that has its semantic key in the same bucket and scope and
-- for the same user. It is locked. The caller holds the key's lock.
CREATE OR REPLACE FUNCTION memory_api.key_holder(corpus_id integer, wanted memory_api.memories)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    holder memory_api.memories;
BEGIN
    SELECT * INTO holder FROM memory_api.memories
    WHERE hashtextextended(semantic_key, corpus) = hashtextextended(wanted.semantic_key, corpus_id)
      AND coalesce(user_id, '') = coalesce(wanted.user_id, '') AND semantic_key IS NOT NULL
      AND deleted_at IS NULL AND id IS DISTINCT FROM wanted.id
      AND (corpus, semantic_key, bucket, scope)
          IS NOT DISTINCT FROM (corpus_id, wanted.semantic_key, wanted.bucket, wanted.scope)
    -- Release 3d5e642 could store two. The newer has the key.
    ORDER BY updated_at DESC LIMIT 1 FOR UPDATE;
    RETURN holder;
END $$;

-- Stores `new` as the next version of `old`, whose lock the caller holds.
CREATE OR REPLACE FUNCTION memory_api.revise(old memory_api.memories, new memory_api.memories, request jsonb)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    IF request ? 'indexed' THEN
        new.terms := request->'indexed'->>'terms';
        new.length := request->'indexed'->'length';
    END IF;
    IF new IS NOT DISTINCT FROM old AND NOT request ? 'cannot_read' THEN
        RETURN old;
    END IF;
    UPDATE memory_api.memories SET
        content = new.content, terms = new.terms, length = new.length, path = new.path,
        bucket = new.bucket, scope = new.scope, session_id = new.session_id, memory_type = new.memory_type,
        importance = new.importance, confidence = new.confidence, metadata = new.metadata,
        provenance = new.provenance, semantic_key = new.semantic_key, source = new.source,
        agent_id = new.agent_id, agent_instance_id = new.agent_instance_id,
        written_by = CASE WHEN request ? 'indexed' THEN request->'written_by' ELSE written_by END,
        created_at = new.created_at, expires_at = new.expires_at, deleted_at = new.deleted_at,
        redacted_at = new.redacted_at, status_reason = new.status_reason, version = version + 1,
        updated_at = greatest(memory_api.clock(), updated_at + interval '1 microsecond')
    WHERE id = old.id RETURNING * INTO new;
    IF (new.content, new.terms) <> (old.content, old.terms) THEN
        PERFORM memory_api.unindex_text(old.corpus, old.number, old.terms);
        PERFORM memory_api.index_text(new.corpus, new.number, request->'indexed');
    END IF;
    IF (new.length, memory_api.memory_cost(new)) <> (old.length, memory_api.memory_cost(old)) THEN
        PERFORM memory_api.add_to_totals(
            new.corpus, 0, new.length - old.length, memory_api.memory_cost(new) - memory_api.memory_cost(old),
            -- A redaction is never refused.
            CASE WHEN new.redacted_at IS NOT DISTINCT FROM old.redacted_at THEN (request->'quota')::bigint END);
    END IF;
    RETURN new;
END $$;

-- `request` holds `columns` of the memory, `indexed`, and the options that are read below.
CREATE OR REPLACE FUNCTION memory_api.remember(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    new memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, request->'columns');
    moment timestamptz := memory_api.clock();
    earlier_id text;
    old memory_api.memories;
    outcome text;
BEGIN
    IF (request->'in_sandbox')::boolean THEN
        -- A claim or an expiry that got here first has already taken the sandbox's memories.
        PERFORM FROM memory_api.sandboxes WHERE owner = address AND status <> 'claimed' FOR SHARE;
        IF NOT FOUND THEN
            RAISE 'sandbox_closed';
        END IF;
    END IF;
    earlier_id := memory_api.written_before(address, request);
    IF earlier_id IS NOT NULL THEN
        SELECT * INTO old FROM memory_api.memories WHERE id = earlier_id;
        RETURN memory_api.outcome('replayed', old);
    END IF;
    new.corpus := memory_api.corpus_for(address, 'memories');

    IF new.semantic_key IS NOT NULL THEN
        PERFORM memory_api.lock_semantic_key(new.corpus, new.semantic_key);
        old := memory_api.key_holder(new.corpus, new);
    ELSIF (request->'dedupe')::boolean AND NOT request ? 'cannot_read' THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(new.content, new.corpus));
        -- Locked, so that a redaction cannot miss the idempotency key that is stored below.
        SELECT * INTO old FROM memory_api.memories
        WHERE hashtextextended(content, corpus) = hashtextextended(new.content, new.corpus)
          AND deleted_at IS NULL
          AND (owner, content, path, bucket, scope, user_id, session_id, expires_at) IS NOT DISTINCT FROM
              (address, new.content, new.path, new.bucket, new.scope, new.user_id, new.session_id, new.expires_at)
        LIMIT 1 FOR SHARE;
    END IF;

    IF old.id IS NULL THEN
        IF request ? 'most_memories' THEN
            IF (SELECT documents FROM memory_api.corpora WHERE id = new.corpus FOR NO KEY UPDATE)
               >= (request->'most_memories')::bigint THEN
                RAISE 'too_many_memories';
            END IF;
        END IF;
        INSERT INTO memory_api.memories (
            id, owner, corpus, version, created_at, updated_at, expires_at, importance, confidence,
            path, bucket, scope, user_id, session_id, memory_type, semantic_key, agent_id,
            agent_instance_id, source, written_by, metadata, provenance, content, length, terms)
        VALUES (
            gen_random_uuid(), address, new.corpus, 1, coalesce(new.created_at, moment), moment,
            new.expires_at, new.importance, new.confidence, new.path, new.bucket, new.scope,
            new.user_id, new.session_id, coalesce(new.memory_type, 'semantic'), new.semantic_key,
            new.agent_id, new.agent_instance_id, new.source, request->'written_by',
            coalesce(new.metadata, '{}'), new.provenance, new.content,
            (request->'indexed'->'length')::integer, request->'indexed'->>'terms')
        RETURNING * INTO new;
        PERFORM memory_api.index_text(new.corpus, new.number, request->'indexed');
        PERFORM memory_api.add_to_totals(
            new.corpus, 1, new.length, memory_api.memory_cost(new), (request->'quota')::bigint);
        outcome := 'created';
    ELSIF (old.content, old.expires_at) IS NOT DISTINCT FROM (new.content, new.expires_at)
          AND NOT request ? 'cannot_read' THEN
        new := old;
        outcome := 'unchanged';
    ELSE
        new := memory_api.revise(
            old, jsonb_populate_record(old, '{"expires_at": null}' || (request->'columns')), request);
        outcome := 'updated';
    END IF;

    PERFORM memory_api.record_write(address, request, new.id);
    RETURN memory_api.outcome(outcome, new);
END $$;

-- Edits, deletes, restores, redacts or erases one memory, if it matches the request's `filter`.
-- It returns null if there is no such memory. After an erasure, the outcome has no memory.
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
    IF memory_api.written_before(address, request) IS NOT NULL THEN
        SELECT * INTO old FROM memory_api.memories WHERE id = request->>'id';
        RETURN memory_api.outcome('replayed', old);
    END IF;
    PERFORM memory_api.lock_semantic_key(corpus, semantic_key) FROM memory_api.memories
    WHERE id = request->>'id' AND owner = address;
    SELECT * INTO old FROM memory_api.memories m
    WHERE id = request->>'id' AND owner = address AND memory_api.matches(wanted, m) FOR UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    IF action IN ('redact', 'erase') THEN
        UPDATE memory_api.idempotency_keys SET request_hash = NULL WHERE memory_id = old.id;
    END IF;
    PERFORM memory_api.record_write(address, request, old.id);
    IF action = 'erase' THEN
        DELETE FROM memory_api.memories WHERE id = old.id;
        PERFORM memory_api.unindex_text(old.corpus, old.number, old.terms);
        PERFORM memory_api.add_to_totals(old.corpus, -1, -old.length, -memory_api.memory_cost(old), NULL);
        RETURN memory_api.outcome('updated', NULL);
    END IF;

    new := jsonb_populate_record(old, request->'columns');
    IF request ? 'merged_metadata' THEN
        new.metadata := old.metadata || (request->'merged_metadata');
        IF octet_length(new.metadata::text) > (request->'most_metadata_bytes')::integer THEN
            RAISE 'metadata_too_large';
        END IF;
    END IF;
    CASE action
        WHEN 'delete' THEN new.deleted_at := coalesce(old.deleted_at, memory_api.clock());
        WHEN 'restore' THEN new.deleted_at := NULL;
        WHEN 'redact' THEN new.redacted_at := memory_api.clock();
        WHEN 'edit' THEN NULL;
    END CASE;
    IF new.semantic_key IS NOT NULL AND new.deleted_at IS NULL
       AND (new.bucket, new.scope, new.deleted_at) IS DISTINCT FROM (old.bucket, old.scope, old.deleted_at)
       AND (memory_api.key_holder(new.corpus, new)).id IS NOT NULL THEN
        RAISE 'semantic_key_taken';
    END IF;
    RETURN memory_api.outcome('updated', memory_api.revise(old, new, request));
END $$;
