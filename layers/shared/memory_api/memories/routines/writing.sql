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

-- All null unless it is this owner's, and for a user token that user's.
CREATE FUNCTION routines.find_memory(address text, w routines.writing, wanted text)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    memory memory_api.memories;
BEGIN
    SELECT * INTO memory FROM memory_api.memories WHERE id = wanted;
    RETURN CASE WHEN memory.owner = address AND (w.only_user IS NULL OR memory.user_id = w.only_user) THEN memory END;
END $$;

-- The same, if it passes the filter. A stale `expected_version` is refused.
CREATE FUNCTION routines.memory_to_change(
    address text, w routines.writing, id text, wanted routines.memory_filter, expected_version bigint
) RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    memory memory_api.memories := routines.find_memory(address, w, id);
    moment timestamptz := memory_api.clock();
BEGIN
    IF routines.matches(wanted, memory, moment) IS NOT TRUE THEN
        RETURN NULL;
    ELSIF memory.version <> expected_version THEN
        RAISE 'version_conflict';
    END IF;
    RETURN memory;
END $$;

-- Whether the caller may learn that this memory is there: it can read, or has only just written it.
CREATE FUNCTION routines.may_confirm(m memory_api.memories, w routines.writing) RETURNS boolean
LANGUAGE sql AS $$
    SELECT NOT w.cannot_read
        OR (m.version = 1 AND m.written_by = w.actor AND m.updated_at > memory_api.clock() - interval '10 minutes')
$$;

CREATE FUNCTION routines.is_copy(m memory_api.memories, new memory_api.memories) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT (m.corpus, m.content, m.path, m.bucket, m.scope, m.user_id, m.session_id, m.role, m.expires_at, m.deleted_at)
           IS NOT DISTINCT FROM
           (new.corpus, new.content, new.path, new.bucket, new.scope, new.user_id, new.session_id, new.role, new.expires_at, NULL)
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
CREATE FUNCTION routines.retire_older(w routines.writing, arriving memory_api.memories, holder memory_api.memories)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    older memory_api.memories := CASE WHEN holder.updated_at > arriving.updated_at THEN arriving ELSE holder END;
BEGIN
    IF holder.id IS NOT NULL THEN
        PERFORM routines.revise(older, routines.deleted(older, w, 'A newer memory has the same semantic key'), w, NULL),
                routines.audit(holder.owner, w.audit_id, w.actor, 'memory.delete', ARRAY[older.id]);
    END IF;
END $$;

CREATE FUNCTION routines.remember(address text, w routines.writing, command routines.store_memory) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    new memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, command.columns);
    sandbox routines.sandbox_limits := command.sandbox;
    columns jsonb := command.columns;
    moment timestamptz;
    earlier_id text;
    replaced memory_api.memories;
    old memory_api.memories;
    outcome text := 'created';
BEGIN
    IF sandbox IS NOT NULL THEN
        -- A claim or an expiry that got here first has already taken the sandbox's memories.
        PERFORM FROM memory_api.sandboxes WHERE owner = address AND status <> 'claimed' FOR SHARE;
        IF NOT FOUND THEN
            RAISE 'sandbox_closed';
        END IF;
    END IF;
    earlier_id := routines.begin_write(address, w);
    IF earlier_id IS NOT NULL THEN
        RETURN routines.outcome('replayed', routines.find_memory(address, w, earlier_id));
    END IF;
    moment := memory_api.clock();
    new.corpus := routines.corpus_for(address, 'memories');
    new.id := coalesce(new.id, gen_random_uuid()::text);
    new.path := coalesce(new.path, 'notes');
    IF command.supersedes IS NOT NULL THEN
        replaced := routines.find_memory(address, w, command.supersedes);
        old := routines.find_memory(address, w, replaced.superseded_by);
        -- A retry finds its own work done.
        new.user_id := coalesce(new.user_id, replaced.user_id);
        IF (command.dedupe AND routines.is_copy(old, new) AND routines.may_confirm(old, w)) IS NOT TRUE THEN
            old := NULL;
            PERFORM routines.supersede(address, w, command.supersedes, new);
        END IF;
    END IF;

    IF old.id IS NULL AND new.semantic_key IS NOT NULL THEN
        old := routines.key_holder(new.corpus, new);
        columns := '{"expires_at": null}' || columns;
    ELSIF command.dedupe THEN
        IF old.id IS NULL THEN
            SELECT * INTO old FROM memory_api.memories
            WHERE hashtextextended(content, corpus) = hashtextextended(new.content, new.corpus)
              AND deleted_at IS NULL AND routines.is_copy(memories, new) AND routines.may_confirm(memories, w)
            LIMIT 1;
        END IF;
        -- A copy adds what it brings to the memory, and takes nothing away.
        columns := (columns - '{created_at, user_id, semantic_key}'::text[])
                   || jsonb_build_object('metadata', old.metadata || coalesce(new.metadata, '{}'));
        w.cannot_read := false;
    END IF;

    IF old.id IS NULL THEN
        IF sandbox IS NOT NULL AND (routines.totals_of(address, 'memories')).documents >= sandbox.memories THEN
            RAISE 'too_many_memories';
        END IF;
        INSERT INTO memory_api.memories (
            id, owner, corpus, version, created_at, updated_at, expires_at, importance, confidence,
            path, bucket, scope, user_id, session_id, role, memory_type, semantic_key, agent_id,
            agent_instance_id, source, written_by, metadata, provenance, content, length, terms)
        VALUES (
            new.id, address, new.corpus, 1, coalesce(new.created_at, moment), moment,
            new.expires_at, new.importance, new.confidence, new.path, new.bucket, new.scope,
            new.user_id, new.session_id, new.role, coalesce(new.memory_type, 'semantic'), new.semantic_key,
            new.agent_id, new.agent_instance_id, new.source, w.actor,
            coalesce(new.metadata, '{}'), new.provenance, new.content, (command.indexed).length, (command.indexed).terms)
        RETURNING * INTO new;
        PERFORM routines.index_texts(new.corpus, ARRAY[new.number], ARRAY[command.indexed]),
                routines.add_to_totals(new.corpus, 1, new.length, routines.memory_cost(new), w.quota),
                routines.audit(address, w.audit_id, w.actor, 'memory.create', ARRAY[new.id]);
    ELSE
        UPDATE memory_api.memories SET superseded_by = old.id WHERE id = command.supersedes AND superseded_by = new.id;
        new := routines.edited(old, w, columns);
        IF command.dedupe AND octet_length(new.metadata::text) > command.most_metadata_bytes THEN
            RAISE 'metadata_too_large';
        END IF;
        new := routines.revise(old, new, w, command.indexed);
        outcome := CASE new.version WHEN old.version THEN 'unchanged' ELSE 'updated' END;
        PERFORM routines.audit(address, w.audit_id, w.actor, 'memory.edit', ARRAY[new.id]) WHERE outcome = 'updated';
        PERFORM routines.add_to_totals(new.corpus, 0, 0, -routines.trim_history(new.id, sandbox.earlier_versions), NULL)
        WHERE sandbox IS NOT NULL;
    END IF;

    PERFORM routines.record_write(address, w, new.id);
    RETURN routines.outcome(outcome, new);
END $$;

-- All or none. It returns the first one's id, and whether the request is a repeat.
CREATE FUNCTION routines.store_messages(address text, w routines.writing, command routines.store_messages) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    first_id text := routines.begin_write(address, w);
    unkeyed routines.writing := w;
    memory routines.store_memory;
BEGIN
    IF first_id IS NOT NULL THEN
        RETURN json_build_object('first_id', first_id, 'outcome', 'replayed');
    END IF;
    unkeyed.key_hash := NULL;
    FOREACH memory IN ARRAY command.memories LOOP
        PERFORM routines.remember(address, unkeyed, memory);
        first_id := coalesce(first_id, memory.columns->>'id');
    END LOOP;
    PERFORM routines.record_write(address, w, first_id);
    RETURN json_build_object('first_id', first_id, 'outcome', 'created');
END $$;

-- Edits, deletes or restores a memory. It returns null if there is none that passes the filter.
CREATE FUNCTION routines.change_memory(address text, w routines.writing, command routines.change_memory) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    old memory_api.memories;
    new memory_api.memories;
    is_edited boolean;
BEGIN
    IF routines.begin_write(address, w) IS NOT NULL THEN
        RETURN routines.outcome('replayed', routines.find_memory(address, w, command.id));
    END IF;
    old := routines.memory_to_change(address, w, command.id, command.filter, command.expected_version);
    IF old.id IS NULL THEN
        RETURN NULL;
    END IF;

    new := CASE command.move WHEN 'restore' THEN routines.restored(old)
                             WHEN 'activate' THEN routines.restored(routines.restored(old)) ELSE old END;
    IF new.superseded_by IS NOT NULL AND (command.move = 'edit' OR command.columns - 'status_reason' <> '{}') THEN
        RAISE 'superseded';
    END IF;
    new := routines.edited(new, w, command.columns);
    IF command.merges_metadata THEN
        new.metadata := old.metadata || new.metadata;
        IF octet_length(new.metadata::text) > command.most_metadata_bytes THEN
            RAISE 'metadata_too_large';
        END IF;
    END IF;
    is_edited := routines.version_fields(new) <> routines.version_fields(old);
    IF command.move = 'delete' THEN
        new := routines.deleted(new, w, NULL);
    END IF;
    -- First, since the retired memory may hold the semantic key that this one is about to take.
    PERFORM routines.supersede(address, w, command.supersedes, new) WHERE command.supersedes IS NOT NULL;
    new := routines.revise(old, new, w, command.indexed);
    PERFORM routines.audit(address, w.audit_id, w.actor, 'memory.' || replace(command.move, 'activate', 'restore'), ARRAY[new.id])
    WHERE CASE command.move WHEN 'edit' THEN new.version > old.version
          ELSE routines.status_of(new, NULL) <> routines.status_of(old, NULL) END;
    PERFORM routines.audit(address, w.audit_id, w.actor, 'memory.edit', ARRAY[new.id])
    WHERE command.move <> 'edit' AND is_edited;
    PERFORM routines.record_write(address, w, command.id);
    RETURN routines.outcome('updated', new);
END $$;
