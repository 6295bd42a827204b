-- Edits, deletes, restores, redacts or erases a memory, as the request's `action` says. It returns
-- the memory as it then is, or null once it is erased.
CREATE FUNCTION routines.apply_change(old memory_api.memories, request jsonb)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    action text := request->>'action';
    new memory_api.memories;
    freed_bytes bigint;
BEGIN
    IF action IN ('redact', 'erase') THEN
        PERFORM routines.forget_requests(old.id);
    END IF;
    IF action = 'erase' THEN
        freed_bytes := routines.memory_cost(old)
                       + CASE WHEN old.version > 1 THEN routines.trim_history(old.id, 0) ELSE 0 END;
        DELETE FROM memory_api.memories WHERE id = old.id;
        PERFORM routines.unindex_text(old.corpus, old.number, old.terms);
        PERFORM routines.add_to_totals(old.corpus, -1, -old.length, -freed_bytes, NULL);
        RETURN NULL;
    END IF;

    new := jsonb_populate_record(old, request->'columns');
    IF request ? 'merged_metadata' THEN
        new.metadata := old.metadata || (request->'merged_metadata');
        IF octet_length(new.metadata::text) > (request->'most_metadata_bytes')::integer THEN
            RAISE 'metadata_too_large';
        END IF;
    END IF;
    IF action = 'redact' THEN
        new.redacted_at := memory_api.clock();
    ELSIF action IN ('delete', 'restore') THEN
        new.deleted_at := CASE action WHEN 'delete' THEN coalesce(old.deleted_at, memory_api.clock()) END;
        new.superseded_by := NULL;
    ELSIF old.superseded_by IS NOT NULL THEN
        RAISE 'superseded';
    END IF;
    IF new.semantic_key IS NOT NULL AND new.deleted_at IS NULL
       AND (new.bucket, new.scope, new.deleted_at) IS DISTINCT FROM (old.bucket, old.scope, old.deleted_at)
       AND (routines.key_holder(new.corpus, new)).id IS NOT NULL THEN
        RAISE 'semantic_key_taken';
    END IF;
    RETURN routines.revise(old, new, request);
END $$;

-- What a memory superseded is part of its history, so a redaction or an erasure reaches that too.
-- Returns how many it changed.
CREATE FUNCTION routines.change_superseded(successor memory_api.memories, request jsonb)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    older_id text;
    older memory_api.memories;
    changed bigint := 0;
BEGIN
    IF request->>'action' IN ('redact', 'erase')
       AND EXISTS (SELECT FROM memory_api.memories WHERE superseded_by = successor.id) THEN
        FOR older_id IN SELECT routines.with_superseded(successor.owner, ARRAY[successor.id]) LOOP
            SELECT * INTO older FROM memory_api.memories WHERE id = older_id;
            CONTINUE WHEN older_id = successor.id OR routines.is_done(older, request);
            PERFORM routines.apply_change(older, request);
            changed := changed + 1;
        END LOOP;
    END IF;
    RETURN changed;
END $$;

-- Changes one memory, if it matches the request's `filter`. It returns null if there is none.
CREATE FUNCTION routines.change_memory(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    memory memory_api.memories;
BEGIN
    IF routines.begin_write(address, request) IS NOT NULL THEN
        SELECT * INTO memory FROM memory_api.memories WHERE id = request->>'id' AND owner = address;
        RETURN routines.outcome('replayed', memory);
    END IF;
    SELECT * INTO memory FROM memory_api.memories m
    WHERE id = request->>'id' AND owner = address AND routines.matches(wanted, m);
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF memory.version <> (request->>'expected_version')::bigint THEN
        RAISE 'version_conflict';
    END IF;
    PERFORM routines.change_superseded(memory, request);
    memory := routines.apply_change(memory, request);
    IF request ? 'supersedes' THEN
        IF memory.id = request->>'supersedes' OR memory.deleted_at IS NOT NULL THEN
            RAISE 'nothing_to_supersede';
        ELSIF (routines.supersede(address, request->>'supersedes', memory)).user_id IS DISTINCT FROM memory.user_id THEN
            RAISE 'another_users_memory';
        END IF;
    END IF;
    PERFORM routines.record_write(address, request, request->>'id');
    RETURN routines.outcome('updated', memory);
END $$;

-- Changes a batch of the memories that match, or with `dry_run` counts them all. With
-- `knowledge_of`, that user's knowledge items are erased too, once no memory is left.
CREATE FUNCTION routines.forget_matching(address text, request jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    largest_batch CONSTANT integer := 10000;
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    matching CONSTANT text := 'FROM memory_api.memories m WHERE routines.matches_in($1, $2, m)'
        ' AND routines.unexpired(m, $3) IS DISTINCT FROM $4 AND NOT routines.is_done(m, $5)';
    expired boolean := request->>'expired';
    reply text := CASE WHEN NOT (request->'dry_run')::boolean THEN routines.begin_write(address, request) END;
    corpus integer := (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'memories');
    items uuid[] := routines.items_of_user(address, request->>'knowledge_of');
    ids text[];
    numbers bigint[];
    memory memory_api.memories;
    done bigint := 0;
    changed bigint := 0;
    items_done integer := 0;
    has_more boolean;
BEGIN
    IF reply IS NOT NULL THEN
        RETURN reply;
    ELSIF items <> '{}' AND NOT (request->'may_erase_knowledge')::boolean THEN
        RAISE 'knowledge_scope_required';
    ELSIF (request->'dry_run')::boolean THEN
        EXECUTE format('SELECT ARRAY(SELECT id %s)', matching) INTO ids
        USING corpus, wanted, memory_api.clock(), expired, request;
        changed := CASE WHEN request->>'action' = 'delete' THEN cardinality(ids) ELSE (
            SELECT count(*) FROM routines.with_superseded(address, ids) reached
            WHERE NOT (SELECT routines.is_done(m, request) FROM memory_api.memories m WHERE id = reached)) END;
        RETURN json_build_object('count', changed, 'knowledge_count', cardinality(items), 'has_more', false);
    END IF;

    EXECUTE format('SELECT ARRAY(SELECT number %s LIMIT %s)', matching, largest_batch + 1) INTO numbers
    USING corpus, wanted, memory_api.clock(), expired, request;
    WHILE done < least(cardinality(numbers), largest_batch) LOOP
        done := done + 1;
        SELECT * INTO memory FROM memory_api.memories WHERE number = numbers[done];
        -- Its successor may have been earlier in the batch.
        CONTINUE WHEN NOT FOUND OR routines.is_done(memory, request);
        changed := changed + 1 + routines.change_superseded(memory, request);
        PERFORM routines.apply_change(memory, request);
        EXIT WHEN routines.batch_is_over();
    END LOOP;
    IF done = cardinality(numbers) THEN
        items_done := routines.erase_items(address, items);
    END IF;

    has_more := done < cardinality(numbers) OR items_done < cardinality(items);
    reply := json_build_object('count', changed, 'knowledge_count', items_done, 'has_more', has_more);
    -- Only the last batch is recorded, so that a loop can send one idempotency key throughout.
    IF NOT has_more THEN
        PERFORM routines.record_write(address, request, reply);
    END IF;
    RETURN reply;
END $$;

-- Whether a redaction with this replacement would find nothing left to remove.
CREATE FUNCTION routines.is_blank(m memory_api.memories, replacement text)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT m.redacted_at IS NOT NULL AND m.content = replacement AND m.metadata = '{}'
       AND num_nonnulls(m.provenance, m.semantic_key, m.status_reason) = 0
       AND NOT EXISTS (SELECT FROM memory_api.memory_versions WHERE memory_id = m.id)
$$;

-- Whether forgetting would find nothing left to do to this memory.
CREATE FUNCTION routines.is_done(m memory_api.memories, request jsonb)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE request->>'action'
        WHEN 'delete' THEN m.deleted_at IS NOT NULL AND m.superseded_by IS NULL
        WHEN 'redact' THEN m.redacted_at IS NOT NULL AND routines.is_blank(m, request->'columns'->>'content')
        ELSE false END
$$;
