-- Whether forgetting would find nothing left to do to this memory.
CREATE FUNCTION routines.is_forgotten(m memory_api.memories, how routines.forgetting)
RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE how.move
        WHEN 'delete' THEN routines.is_deleted(m)
        WHEN 'redact' THEN m.redacted_at IS NOT NULL AND m.content = how.replacement AND m.metadata = '{}'
            AND num_nonnulls(m.provenance, m.semantic_key, m.status_reason) = 0 AND routines.has_no_history(m.id)
        ELSE false END
$$;

CREATE FUNCTION routines.has_no_history(id text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM memory_api.memory_versions WHERE memory_id = id);
END $$;

-- What is left to do to forget these memories, in steps of about a fifth of a second. What a memory
-- superseded comes before it, so a chain that is cut short can still be found from its newest.
CREATE FUNCTION routines.forgetting_steps(address text, wanted text[], how routines.forgetting)
RETURNS SETOF text[] LANGUAGE sql STABLE AS $$
    SELECT array_agg(id ORDER BY place DESC) FROM (
        SELECT id, place, sum(work) OVER (ORDER BY place DESC) / 150000 AS step
        FROM unnest(CASE how.move WHEN 'delete' THEN wanted ELSE ARRAY(SELECT routines.with_superseded(address, wanted)) END)
             WITH ORDINALITY AS reached (id, place),
        LATERAL (
            SELECT 300 + CASE how.move WHEN 'delete' THEN 0 ELSE octet_length(terms) END AS work
            FROM memory_api.memories m WHERE m.id = reached.id AND NOT routines.is_forgotten(m, how) OFFSET 0
        ) memory
    ) weighed GROUP BY step ORDER BY step
$$;

CREATE FUNCTION routines.forget_batch(
    address text, w routines.writing, wanted text[], how routines.forgetting, OUT changed bigint, OUT has_more boolean
) LANGUAGE plpgsql AS $$
DECLARE
    ids text[];
    memory memory_api.memories;
BEGIN
    SELECT 0, false INTO changed, has_more;
    FOR ids IN SELECT routines.forgetting_steps(address, wanted, how) LOOP
        has_more := changed > 0 AND routines.batch_is_over();
        EXIT WHEN has_more;
        PERFORM routines.forget_requests(ids) WHERE how.move <> 'delete';
        IF how.move = 'erase' THEN
            PERFORM routines.erase(address, ids);
        ELSE
            FOR memory IN SELECT * FROM memory_api.memories WHERE id = ANY (ids) LOOP
                PERFORM routines.revise(memory, CASE how.move WHEN 'delete' THEN routines.deleted(memory, w, how.reason)
                                                ELSE routines.redacted(memory, w, how.replacement) END, w, how.indexed);
            END LOOP;
        END IF;
        PERFORM routines.audit(address, w.audit_id, w.actor, 'memory.' || how.move, ids);
        changed := changed + cardinality(ids);
    END LOOP;
END $$;

-- Only the last batch is recorded, here and below, so that a loop can send one idempotency key throughout.
CREATE FUNCTION routines.forget_one(address text, w routines.writing, command routines.forget_one) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    IF routines.begin_write(address, w) IS NOT NULL THEN
        RETURN routines.outcome('replayed', routines.find_memory(address, w, command.id));
    ELSIF (routines.memory_to_change(address, w, command.id, command.filter, command.expected_version)).id IS NULL THEN
        RETURN NULL;
    ELSIF (routines.forget_batch(address, w, ARRAY[command.id], command.how)).has_more THEN
        RETURN routines.outcome('unfinished', NULL);
    END IF;
    PERFORM routines.record_write(address, w, command.id);
    RETURN routines.outcome('updated', routines.find_memory(address, w, command.id));
END $$;

-- With `knowledge_of`, that user's knowledge items are erased too, once no memory is left.
CREATE FUNCTION routines.forget_many(address text, w routines.writing, command routines.forget_many) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    largest_batch CONSTANT integer := 10000;
    reply text := CASE WHEN NOT command.dry_run THEN routines.begin_write(address, w) END;
    items uuid[] := routines.items_of_user(address, command.knowledge_of);
    ids text[];
    changed bigint;
    items_done integer := 0;
    has_more boolean;
BEGIN
    IF reply IS NOT NULL THEN
        RETURN reply;
    ELSIF items <> '{}' AND NOT command.may_erase_knowledge THEN
        RAISE 'knowledge_scope_required';
    END IF;
    -- Planned afresh, so that the filters in use choose the index.
    EXECUTE 'SELECT ARRAY(SELECT id FROM memory_api.memories m'
            ' WHERE routines.matches_in($1, $2, m, $3) AND NOT routines.is_forgotten(m, $4) LIMIT $5)'
    INTO ids USING (routines.totals_of(address, 'memories')).id, command.filter, memory_api.clock(), command.how,
                   CASE WHEN NOT command.dry_run THEN largest_batch + 1 END;
    IF command.dry_run THEN
        SELECT coalesce(sum(cardinality(step)), 0) INTO changed FROM routines.forgetting_steps(address, ids, command.how) AS step;
        RETURN json_build_object('count', changed, 'knowledge_count', cardinality(items), 'has_more', false);
    END IF;

    SELECT * INTO changed, has_more FROM routines.forget_batch(address, w, ids[:largest_batch], command.how);
    has_more := has_more OR cardinality(ids) > largest_batch;
    IF NOT has_more THEN
        items_done := routines.erase_items(address, w, items);
        has_more := items_done < cardinality(items);
    END IF;
    reply := json_build_object('count', changed, 'knowledge_count', items_done, 'has_more', has_more);
    PERFORM routines.record_write(address, w, reply) WHERE NOT has_more;
    RETURN reply;
END $$;
