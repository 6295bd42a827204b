-- A plan made while a table was empty must still be right when it is huge, so each entry's rows are
-- found by a subquery of its own, and never by a join.

CREATE FUNCTION routines.owner_of(kind text, wanted text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE kind
        WHEN 'memory' THEN RETURN (SELECT owner FROM memory_api.memories WHERE id = wanted);
        WHEN 'knowledge_base' THEN RETURN (SELECT owner FROM memory_api.knowledge_bases WHERE id = wanted::uuid);
        WHEN 'knowledge_item' THEN RETURN routines.owner_of(
            'knowledge_base', (SELECT base::text FROM memory_api.knowledge_items WHERE id = wanted::uuid));
    END CASE;
END $$;

-- An exported id stays as it is, unless another owner here has it. Then it becomes one that
-- depends only on the two, so that references and a second import still find it.
CREATE FUNCTION routines.imported_id(address text, kind text, exported text) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    derived text := left(encode(sha256(convert_to(address || exported, 'UTF8')), 'hex'), 32)::uuid;
BEGIN
    RETURN CASE WHEN routines.owner_of(kind, exported) <> address
                  OR routines.owner_of(kind, derived) = address THEN derived ELSE exported END;
END $$;

-- A restart snapshot names its state by id.
CREATE FUNCTION routines.imported_metadata(address text, path text, metadata jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN path LIKE 'snapshots/%' AND jsonb_typeof(metadata->'state_id') = 'string'
        THEN metadata || jsonb_build_object('state_id', routines.imported_id(address, 'memory', metadata->>'state_id'))
        ELSE metadata END
$$;

-- The memory that this row of a file became before, with other options or from an earlier export.
CREATE FUNCTION routines.earlier_reading(corpus_id integer, arriving memory_api.memories)
RETURNS memory_api.memories LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT memories FROM memory_api.memories
            WHERE source_key = arriving.source_key AND corpus IS NOT DISTINCT FROM corpus_id LIMIT 1);
END $$;

-- `import --prune` deleted it because its note was gone. If the note returns, it is imported anew.
CREATE FUNCTION routines.was_pruned(m memory_api.memories) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT (m.deleted_at IS NOT NULL AND m.status_reason = 'Its note is no longer in the folder') IS TRUE
$$;

CREATE FUNCTION routines.was_imported(corpus_id integer, arriving memory_api.memories)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    earlier memory_api.memories;
BEGIN
    SELECT * INTO earlier FROM memory_api.memories
    WHERE import_key = arriving.import_key AND corpus IS NOT DISTINCT FROM corpus_id AND NOT routines.was_pruned(memories) LIMIT 1;
    IF NOT FOUND AND arriving.semantic_key IS NOT NULL THEN
        SELECT * INTO earlier FROM memory_api.memories
        WHERE hashtextextended(semantic_key, corpus) = hashtextextended(arriving.semantic_key, corpus_id)
          AND coalesce(user_id, '') = coalesce(arriving.user_id, '') AND semantic_key IS NOT NULL
          AND arriving.import_key = ANY (later_import_keys) AND NOT routines.was_pruned(memories) LIMIT 1;
    END IF;
    -- A note that was edited back to an earlier text has a key that we know, and must still be stored.
    RETURN FOUND AND (arriving.updated_at > earlier.updated_at AND earlier.deleted_at IS NULL AND arriving.import_key
                      <> earlier.later_import_keys[cardinality(earlier.later_import_keys)]) IS NOT TRUE;
END $$;

-- As with `remember`, a row becomes the next version of the memory that has its semantic key.
-- Returns that memory's id if it changed.
CREATE FUNCTION routines.import_over(corpus_id integer, w routines.writing, entry routines.import_entry, dry_run boolean, most_keys integer)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    given memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, entry.columns);
    holder memory_api.memories := routines.key_holder(corpus_id, given);
    next memory_api.memories := routines.edited(holder, w, entry.columns - '{written_by, updated_at, import_key}'::text[]);
    differs boolean := next IS DISTINCT FROM holder;
BEGIN
    IF NOT dry_run THEN
        IF differs THEN
            holder := routines.revise(holder, next, w, entry.indexed);
        END IF;
        UPDATE memory_api.memories
        SET later_import_keys = later_import_keys[cardinality(later_import_keys) - most_keys + 2:] || given.import_key
        WHERE id = holder.id RETURNING * INTO next;
        PERFORM routines.add_to_totals(corpus_id, 0, 0, routines.memory_cost(next) - routines.memory_cost(holder), w.quota);
    END IF;
    -- In a dry run, an earlier row of the page may be the one that holds the key.
    RETURN CASE WHEN differs THEN coalesce(holder.id, '') END;
END $$;

-- Updates a row's `earlier_reading`, and returns its id if it changed. If someone has edited that memory
-- since, only its date is corrected, and its text if the source has changed that too.
CREATE FUNCTION routines.correct_reading(corpus_id integer, w routines.writing, entry routines.import_entry, dry_run boolean, most_keys integer)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    given memory_api.memories := jsonb_populate_record(NULL::memory_api.memories, entry.columns);
    old memory_api.memories := routines.earlier_reading(corpus_id, given);
    -- Each correction adds one version and one key.
    is_as_imported boolean := old.version = 1 + coalesce(cardinality(old.later_import_keys), 0);
    next memory_api.memories := old;
BEGIN
    -- Only a later export brings back what an earlier one had withdrawn.
    IF old.deleted_at IS NOT NULL AND (is_as_imported AND given.updated_at > old.deleted_at) IS NOT TRUE THEN
        RETURN NULL;
    ELSIF is_as_imported THEN
        next := routines.edited(
            old, w, '{"expires_at": null, "metadata": {}}' || (entry.columns - '{written_by, updated_at}'::text[]));
    ELSIF given.updated_at IS NOT NULL AND NOT EXISTS (
        SELECT FROM memory_api.memory_versions WHERE memory_id = old.id AND fields->>'content' = given.content
    ) THEN
        next := routines.edited(old, w, jsonb_build_object('content', given.content));
    END IF;
    next.import_key := given.import_key;
    next.later_import_keys := (old.later_import_keys || given.import_key)[:most_keys];
    next.created_at := coalesce(given.created_at, given.updated_at, old.created_at);
    next.deleted_at := given.deleted_at;
    IF NOT dry_run THEN
        PERFORM routines.revise(old, next, w, CASE WHEN next.content = given.content THEN entry.indexed END);
    END IF;
    RETURN old.id;
END $$;

-- An exported memory is known by its id, and any other row by its `import_key`.
CREATE FUNCTION routines.import_memories(
    address text, w routines.writing, numbers bigint[], command routines.import_page, OUT imported text[], OUT updated text[]
) LANGUAGE plpgsql AS $$
DECLARE
    is_dry_run boolean := command.dry_run;
    corpus_id integer := (routines.totals_of(address, 'memories')).id;
    moment timestamptz := memory_api.clock();
    documents bigint[];
    texts routines.indexed_text[];
    added_length bigint;
    added_bytes bigint;
    -- The entries whose semantic key is taken, by a stored memory or by an earlier entry, and those that
    -- correct an earlier reading.
    contested routines.import_entry[];
    contender routines.import_entry;
BEGIN
    IF NOT is_dry_run THEN
        corpus_id := routines.corpus_for(address, 'memories');
    END IF;
    WITH given AS MATERIALIZED (
        SELECT numbers[entry.place] AS new_number, entry, m,
               coalesce(routines.imported_id(address, 'memory', m.id), gen_random_uuid()::text) AS new_id
        FROM unnest(command.entries) entry, jsonb_populate_record(NULL::memory_api.memories, entry.columns) m
        WHERE entry.kind = 'memory'
    ), missing AS MATERIALIZED (
        SELECT *, (m).semantic_key IS NOT NULL AND ((m).deleted_at IS NULL OR (m).id IS NULL AND count(*) OVER any_state = 1) AND (
                      (m).deleted_at IS NULL AND row_number() OVER same_key > 1 OR (routines.key_holder(corpus_id, m)).id IS NOT NULL
                  ) OR (m).id IS NULL AND (m).source_key IS NOT NULL AND (routines.earlier_reading(corpus_id, m)).id IS NOT NULL
                  AS is_contested
        FROM given WHERE CASE WHEN (m).id IS NULL THEN NOT routines.was_imported(corpus_id, m)
                              ELSE routines.owner_of('memory', new_id) IS DISTINCT FROM address END
        WINDOW same_key AS (
            PARTITION BY (m).semantic_key, (m).bucket, (m).scope, (m).user_id, (m).deleted_at ORDER BY new_number
        ), any_state AS (PARTITION BY (m).semantic_key, (m).bucket, (m).scope, (m).user_id)
    ), new AS (
        SELECT (m).*, new_number, new_id, (entry).indexed FROM missing
        WHERE NOT is_contested OR (m).id IS NOT NULL
    ), inserted AS (
        INSERT INTO memory_api.memories (
            number, id, owner, corpus, version, created_at, updated_at, expires_at, deleted_at, deleted_by,
            redacted_at, status_reason, superseded_by, import_key, later_import_keys, source_key, importance, confidence,
            path, bucket, scope, user_id, session_id, role, memory_type, semantic_key, agent_id,
            agent_instance_id, source, written_by, metadata, provenance, content, length, terms)
        OVERRIDING SYSTEM VALUE
        SELECT new_number, new_id, address, corpus_id, coalesce(version, 1), coalesce(created_at, updated_at, moment),
               coalesce(updated_at, created_at, moment), expires_at, deleted_at, deleted_by, redacted_at, status_reason,
               routines.imported_id(address, 'memory', superseded_by), import_key, later_import_keys, source_key,
               importance, confidence, path, bucket, scope, user_id, session_id, role, coalesce(memory_type, 'semantic'),
               semantic_key, agent_id, agent_instance_id, source, written_by,
               routines.imported_metadata(address, path, coalesce(metadata, '{}')), provenance,
               content, (indexed).length, (indexed).terms
        FROM new WHERE NOT is_dry_run
        RETURNING length, routines.memory_cost(memories) AS cost
    )
    SELECT coalesce(array_agg(new_id), '{}'), array_agg(new_number), array_agg(indexed),
           (SELECT sum(length) FROM inserted), (SELECT sum(cost) FROM inserted),
           ARRAY(SELECT entry FROM missing WHERE is_contested ORDER BY new_number)
    INTO imported, documents, texts, added_length, added_bytes, contested FROM new;
    IF added_bytes IS NOT NULL THEN
        PERFORM routines.index_texts(corpus_id, documents, texts);
        PERFORM routines.add_to_totals(corpus_id, cardinality(imported), added_length, added_bytes, w.quota);
    END IF;

    updated := '{}';
    FOREACH contender IN ARRAY contested LOOP
        IF contender.columns ? 'id' THEN
            PERFORM routines.retire_older(w, m, routines.key_holder(corpus_id, m)) FROM memory_api.memories m
            WHERE number = numbers[contender.place] AND deleted_at IS NULL;
        ELSIF contender.columns ? 'source_key' THEN
            updated := updated || routines.correct_reading(corpus_id, w, contender, is_dry_run, command.most_keys);
        ELSE
            updated := updated || routines.import_over(corpus_id, w, contender, is_dry_run, command.most_keys);
        END IF;
    END LOOP;
    updated := array_remove(updated, NULL);
END $$;

-- Stores an earlier version, a base or an item. Returns whether it was new, or null if the memory
-- or the base that it belongs to is missing.
CREATE FUNCTION routines.import_other(address text, w routines.writing, number bigint, entry routines.import_entry, is_dry_run boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    kind text := replace(entry.kind, 'version', 'memory');
    columns jsonb := entry.columns;
    new_id text := routines.imported_id(address, kind, columns->>'id');
    placed jsonb := columns || jsonb_build_object('id', new_id, 'number', number);
    memory memory_api.memories;
    item memory_api.knowledge_items;
BEGIN
    IF kind = 'memory' THEN
        SELECT * INTO memory FROM memory_api.memories WHERE id = new_id AND owner IS NOT DISTINCT FROM address;
        IF NOT FOUND THEN
            RETURN CASE WHEN is_dry_run THEN true END;
        END IF;
        -- An old file must not bring back what a redaction has since removed.
        IF (columns->'version')::integer >= memory.version OR (columns->>'updated_at')::timestamptz < memory.redacted_at
           OR EXISTS (SELECT FROM memory_api.memory_versions
                      WHERE memory_id = new_id AND version = (columns->'version')::integer) THEN
            RETURN false;
        ELSIF NOT is_dry_run THEN
            PERFORM routines.add_to_totals(memory.corpus, 0, 0, routines.keep_version(
                memory, routines.version_fields(jsonb_populate_record(NULL::memory_api.memories, columns)), number
            ), w.quota);
        END IF;
    ELSIF routines.owner_of(kind, new_id) = address THEN
        RETURN false;
    ELSIF is_dry_run THEN
        RETURN true;
    ELSIF kind = 'knowledge_base' THEN
        PERFORM routines.store_base(address, w, jsonb_populate_record(NULL::memory_api.knowledge_bases, placed));
    ELSE
        item := jsonb_populate_record(item, placed);
        item.base := routines.imported_id(address, 'knowledge_base', item.base::text);
        IF routines.owner_of('knowledge_base', item.base::text) IS DISTINCT FROM address THEN
            RETURN NULL;
        END IF;
        PERFORM routines.store_item(address, w, item, entry.passages);
    END IF;
    RETURN true;
END $$;

-- One page, all or nothing. Numbering it in the file's order keeps that order in the next export.
CREATE FUNCTION routines.import_records(address text, w routines.writing, command routines.import_page) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
SET work_mem = '64MB' AS $$
DECLARE
    numbers bigint[];
    imported text[];
    updated text[];
    entry routines.import_entry;
    is_new boolean;
    orphans integer[] := '{}';
BEGIN
    PERFORM routines.lock_writes(address);
    numbers := ARRAY(SELECT nextval('memory_api.memories_number_seq') FROM generate_series(1, command.lines));
    SELECT * INTO imported, updated FROM routines.import_memories(address, w, numbers, command);
    FOR entry IN SELECT * FROM unnest(command.entries) WHERE kind <> 'memory' LOOP
        is_new := routines.import_other(address, w, numbers[entry.place], entry, command.dry_run);
        IF is_new THEN
            imported := imported || routines.imported_id(address, replace(entry.kind, 'version', 'memory'), entry.columns->>'id');
        ELSIF is_new IS NULL THEN
            orphans := orphans || entry.place;
        END IF;
    END LOOP;
    PERFORM routines.audit(address, w.audit_id, w.actor, 'import', imported || updated) WHERE NOT command.dry_run;
    RETURN json_build_object('imported', cardinality(imported), 'updated', cardinality(updated), 'orphans', orphans);
EXCEPTION WHEN unique_violation OR deadlock_detected THEN
    -- Another owner is importing the same ids. The next try will give them new ones.
    RAISE 'owner_busy';
END $$;
