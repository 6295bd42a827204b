-- Whole owners. To close a sandbox, change or delete its row first, in the same transaction: that
-- waits for its writes in flight and refuses later ones.

-- Every table of agents' data that has an `owner` or a `corpus` column. They are found in the
-- catalog, so that a new one cannot be forgotten. The rest hang from these by ON DELETE CASCADE.
CREATE FUNCTION routines.owned_tables()
RETURNS TABLE (name regclass, has_owner boolean, has_corpus boolean) LANGUAGE sql STABLE AS $$
    SELECT attrelid::regclass, bool_or(attname = 'owner'), bool_or(attname = 'corpus')
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = 'memory_api'::regnamespace AND relkind = 'r' AND attname IN ('owner', 'corpus')
      AND relname NOT IN ('corpora', 'outbox', 'api_keys', 'sandboxes')
    GROUP BY attrelid, relname ORDER BY relname
$$;

-- Gives all that one owner has to another, and returns how many memories. Ids stay the same.
CREATE FUNCTION routines.move_content(from_owner text, to_owner text, audit_id uuid, actor jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    origin memory_api.corpora;
    w routines.writing := (audit_id, actor, NULL, false, NULL, NULL, NULL);
    destination integer;
    owned record;
    moved bigint := 0;
BEGIN
    IF from_owner = to_owner THEN
        RETURN 0;
    END IF;
    PERFORM routines.lock_writes(to_owner);
    -- The agent goes on retrying with its new key. Where both have used a key, the person's stands.
    DELETE FROM memory_api.idempotency_keys moving WHERE owner = from_owner AND EXISTS (
        SELECT FROM memory_api.idempotency_keys WHERE owner = to_owner AND key_hash = moving.key_hash);
    FOR owned IN SELECT * FROM routines.owned_tables() WHERE NOT has_corpus LOOP
        EXECUTE format('UPDATE %s SET owner = $1 WHERE owner = $2', owned.name) USING to_owner, from_owner;
    END LOOP;

    FOR origin IN SELECT * FROM memory_api.corpora WHERE owner = from_owner ORDER BY kind LOOP
        destination := routines.corpus_for(to_owner, origin.kind);
        PERFORM routines.retire_older(w, m, routines.key_holder(destination, m)) FROM memory_api.memories m
        WHERE corpus = origin.id AND semantic_key IS NOT NULL AND deleted_at IS NULL;
        PERFORM routines.audit(to_owner, audit_id, actor, 'memory.claim', ARRAY(SELECT id FROM memory_api.memories WHERE corpus = origin.id));
        FOR owned IN SELECT * FROM routines.owned_tables() WHERE has_corpus LOOP
            EXECUTE format('UPDATE %s SET corpus = $1 %s WHERE corpus = $2',
                           owned.name, CASE WHEN owned.has_owner THEN ', owner = $3' END)
            USING destination, origin.id, to_owner;
        END LOOP;
        DELETE FROM memory_api.corpora WHERE id = origin.id RETURNING * INTO origin;
        UPDATE memory_api.corpora SET recipe = CASE WHEN documents = 0 OR recipe = origin.recipe THEN origin.recipe END
        WHERE id = destination;
        PERFORM routines.add_to_totals(destination, origin.documents, origin.total_length, origin.bytes, NULL);
        moved := moved + CASE origin.kind WHEN 'memories' THEN origin.documents ELSE 0 END;
    END LOOP;
    RETURN moved;
END $$;

-- Removes all that an owner has, and returns how many memories.
CREATE FUNCTION routines.erase_content(address text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    corpora integer[] := ARRAY(SELECT id FROM memory_api.corpora WHERE owner = address);
    owned record;
    erased bigint;
BEGIN
    FOR owned IN SELECT * FROM routines.owned_tables() LOOP
        EXECUTE format('DELETE FROM %s WHERE %s', owned.name,
                       CASE WHEN owned.has_corpus THEN 'corpus = ANY ($1)' ELSE 'owner = $2' END)
        USING corpora, address;
    END LOOP;
    WITH gone AS (DELETE FROM memory_api.corpora WHERE owner = address RETURNING kind, documents)
    SELECT coalesce(sum(documents), 0) INTO erased FROM gone WHERE kind = 'memories';
    RETURN erased;
END $$;

-- What a corpus's `bytes` should be, for a release that counts storage in a new way.
CREATE FUNCTION routines.recounted_bytes(c memory_api.corpora) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(cost), 0)::bigint FROM (
        SELECT routines.memory_cost(m) FROM memory_api.memories m WHERE corpus = c.id
        UNION ALL
        SELECT routines.version_cost(fields) FROM memory_api.memory_versions WHERE corpus = c.id
        UNION ALL
        SELECT routines.base_cost(b) + (
            SELECT coalesce(sum(routines.item_cost(i)), 0) FROM memory_api.knowledge_items i WHERE base = b.id)
        FROM memory_api.knowledge_bases b WHERE owner = c.owner AND c.kind = 'knowledge'
    ) costs (cost)
$$;
