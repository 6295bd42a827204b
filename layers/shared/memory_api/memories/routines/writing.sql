-- A write of one memory returns {"outcome", "memory"}.

-- A caller who `cannot_read` always makes a new memory or a new version, unless it is retrying.
-- Otherwise the lack of one would confirm a guess at what a memory holds.

CREATE FUNCTION routines.outcome(name text, memory memory_api.memories)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    RETURN json_build_object('outcome', name, 'memory',
        CASE WHEN memory.id IS NOT NULL THEN routines.memory_json(memory, moment) END);
END $$;

-- Whether the caller may learn that this memory is there: it can read, or has only just written it.
CREATE FUNCTION routines.may_confirm(m memory_api.memories, request jsonb) RETURNS boolean
LANGUAGE sql AS $$
    SELECT NOT request ? 'cannot_read'
        -- An edit names its own writer, though the text may be another's.
        OR (m.version = 1 AND m.written_by = request->'written_by'
            AND m.updated_at > memory_api.clock() - interval '10 minutes')
$$;

-- The live memory, other than `wanted`, that has its semantic key in the same bucket and scope and
-- for the same user.
CREATE FUNCTION routines.key_holder(corpus_id integer, wanted memory_api.memories)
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
    ORDER BY updated_at DESC LIMIT 1;
    RETURN holder;
END $$;

-- When a claim or an import brings two memories under one semantic key, the older is soft-deleted.
CREATE FUNCTION routines.retire_older(arriving memory_api.memories, holder memory_api.memories)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    older memory_api.memories := CASE WHEN holder.updated_at > arriving.updated_at THEN arriving ELSE holder END;
    retired memory_api.memories := older;
BEGIN
    IF holder.id IS NOT NULL THEN
        retired.deleted_at := memory_api.clock();
        retired.status_reason := 'A newer memory has the same semantic key';
        PERFORM routines.revise(older, retired, '{}');
    END IF;
END $$;

-- Stores `new` as the next version of `old`.
CREATE FUNCTION routines.revise(old memory_api.memories, new memory_api.memories, request jsonb)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    earlier jsonb := routines.version_fields(old);
    added_bytes bigint := 0;
BEGIN
    IF request ? 'indexed' THEN
        new.terms := request->'indexed'->>'terms';
        new.length := request->'indexed'->'length';
    END IF;
    IF new IS NOT DISTINCT FROM old AND NOT request ? 'cannot_read' THEN
        RETURN old;
    ELSIF new.redacted_at IS DISTINCT FROM old.redacted_at THEN
        new.written_by := request->'written_by';
        added_bytes := -routines.trim_history(old.id, 0);
    ELSIF routines.version_fields(new) <> earlier THEN
        new.written_by := request->'written_by';
        added_bytes := routines.keep_version(old, earlier, NULL);
    END IF;
    UPDATE memory_api.memories SET
        content = new.content, terms = new.terms, length = new.length, path = new.path,
        bucket = new.bucket, scope = new.scope, session_id = new.session_id, memory_type = new.memory_type,
        importance = new.importance, confidence = new.confidence, metadata = new.metadata,
        provenance = new.provenance, semantic_key = new.semantic_key, source = new.source,
        agent_id = new.agent_id, agent_instance_id = new.agent_instance_id, written_by = new.written_by,
        created_at = new.created_at, expires_at = new.expires_at, deleted_at = new.deleted_at,
        superseded_by = new.superseded_by, import_key = new.import_key, later_import_keys = new.later_import_keys,
        redacted_at = new.redacted_at, status_reason = new.status_reason, version = version + 1,
        updated_at = greatest(memory_api.clock(), updated_at + interval '1 microsecond')
    WHERE id = old.id RETURNING * INTO new;
    IF (new.content, new.terms) <> (old.content, old.terms) THEN
        PERFORM routines.unindex_text(old.corpus, old.number, old.terms);
        PERFORM routines.index_texts(new.corpus, ARRAY[new.number], ARRAY[request->'indexed']);
    END IF;
    added_bytes := added_bytes + routines.memory_cost(new) - routines.memory_cost(old);
    IF (new.length, added_bytes) <> (old.length, 0) THEN
        PERFORM routines.add_to_totals(
            new.corpus, 0, new.length - old.length, added_bytes, (request->>'quota')::bigint);
    END IF;
    RETURN new;
END $$;

-- Retires a memory in favour of `successor`, and returns it. The two must be the same user's.
CREATE FUNCTION routines.supersede(address text, old_id text, successor memory_api.memories)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    old memory_api.memories;
    retired memory_api.memories;
BEGIN
    SELECT * INTO old FROM memory_api.memories WHERE id = old_id;
    IF old.owner IS DISTINCT FROM address OR routines.status_of(old, NULL) = 'deleted' THEN
        RAISE 'nothing_to_supersede';
    ELSIF old.superseded_by IS NOT NULL THEN
        RAISE 'superseded';
    ELSIF coalesce(successor.user_id, old.user_id) IS DISTINCT FROM old.user_id THEN
        RAISE 'another_users_memory';
    END IF;
    retired := old;
    retired.deleted_at := memory_api.clock();
    retired.superseded_by := successor.id;
    RETURN routines.revise(old, retired, '{}');
END $$;

-- `request` holds `columns` of the memory, `indexed`, and the options that are read below.
CREATE FUNCTION routines.remember(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    new memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, request->'columns');
    moment timestamptz;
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
    earlier_id := routines.begin_write(address, request);
    IF earlier_id IS NOT NULL THEN
        SELECT * INTO old FROM memory_api.memories WHERE id = earlier_id;
        RETURN routines.outcome('replayed', old);
    END IF;
    moment := memory_api.clock();
    new.corpus := routines.corpus_for(address, 'memories');
    new.id := gen_random_uuid();
    IF request ? 'supersedes' THEN
        -- A retry finds its own work done.
        SELECT * INTO old FROM memory_api.memories m
        WHERE id = (SELECT superseded_by FROM memory_api.memories WHERE id = request->>'supersedes')
          AND (request->'dedupe')::boolean AND (owner, content) = (address, new.content)
          AND deleted_at IS NULL AND routines.may_confirm(m, request);
        IF FOUND THEN
            RETURN routines.outcome('unchanged', old);
        END IF;
        new.user_id := (routines.supersede(address, request->>'supersedes', new)).user_id;
    END IF;

    IF new.semantic_key IS NOT NULL THEN
        old := routines.key_holder(new.corpus, new);
    ELSIF (request->'dedupe')::boolean THEN
        SELECT * INTO old FROM memory_api.memories
        WHERE hashtextextended(content, corpus) = hashtextextended(new.content, new.corpus)
          AND deleted_at IS NULL
          AND (owner, content, path, bucket, scope, user_id, session_id, expires_at) IS NOT DISTINCT FROM
              (address, new.content, new.path, new.bucket, new.scope, new.user_id, new.session_id, new.expires_at)
          AND routines.may_confirm(memories, request)
        LIMIT 1;
    END IF;

    IF old.id IS NULL THEN
        IF request ? 'most_memories' THEN
            IF (SELECT documents FROM memory_api.corpora WHERE id = new.corpus)
               >= (request->'most_memories')::bigint THEN
                RAISE 'too_many_memories';
            END IF;
        END IF;
        INSERT INTO memory_api.memories (
            id, owner, corpus, version, created_at, updated_at, expires_at, importance, confidence,
            path, bucket, scope, user_id, session_id, memory_type, semantic_key, agent_id,
            agent_instance_id, source, written_by, metadata, provenance, content, length, terms)
        VALUES (
            new.id, address, new.corpus, 1, coalesce(new.created_at, moment), moment,
            new.expires_at, new.importance, new.confidence, new.path, new.bucket, new.scope,
            new.user_id, new.session_id, coalesce(new.memory_type, 'semantic'), new.semantic_key,
            new.agent_id, new.agent_instance_id, new.source, request->'written_by',
            coalesce(new.metadata, '{}'), new.provenance, new.content,
            (request->'indexed'->'length')::integer, request->'indexed'->>'terms')
        RETURNING * INTO new;
        PERFORM routines.index_texts(new.corpus, ARRAY[new.number], ARRAY[request->'indexed']);
        PERFORM routines.add_to_totals(
            new.corpus, 1, new.length, routines.memory_cost(new), (request->'quota')::bigint);
        outcome := 'created';
    ELSE
        IF request ? 'supersedes' THEN
            UPDATE memory_api.memories SET superseded_by = old.id WHERE id = request->>'supersedes';
        END IF;
        IF (old.content, old.expires_at) IS NOT DISTINCT FROM (new.content, new.expires_at)
           AND (new.semantic_key IS NULL OR NOT request ? 'cannot_read') THEN
            new := old;
            outcome := 'unchanged';
        ELSE
            new := routines.revise(
                old, jsonb_populate_record(old, '{"expires_at": null}' || (request->'columns')), request);
            outcome := 'updated';
        END IF;
    END IF;

    PERFORM routines.record_write(address, request, new.id);
    RETURN routines.outcome(outcome, new);
END $$;
