-- A memory's states, and every move between them. Being deleted and being superseded are separate
-- facts. Either sets `deleted_at`, which takes the memory out of recall and the feed.
--
--   from \ move           edit      supersede    delete      restore       redact   erase
--   live                  live      superseded   deleted     -             same     gone
--   superseded            refused   refused      both        live          same     gone
--   deleted               -         -            -           live          same     gone
--   both                  -         -            -           superseded    same     gone
--
-- A dash is a 404. A live memory is `active`, or `expired` once its time has passed. Redacting or erasing
-- does the same to all that the memory superseded, deleted or not. The caller holds `lock_writes`.

CREATE FUNCTION routines.is_deleted(m memory_api.memories) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT m.deleted_at IS NOT NULL AND (m.superseded_by IS NULL OR m.deleted_by IS NOT NULL)
$$;

CREATE FUNCTION routines.status_of(m memory_api.memories, moment timestamptz)
RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN routines.is_deleted(m) THEN 'deleted' WHEN m.superseded_by IS NOT NULL THEN 'superseded'
                WHEN m.expires_at <= moment THEN 'expired' ELSE 'active' END
$$;

CREATE FUNCTION routines.deleted(m memory_api.memories, w routines.writing, reason text)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    IF NOT routines.is_deleted(m) THEN
        SELECT memory_api.clock(), w.actor, reason INTO m.deleted_at, m.deleted_by, m.status_reason;
    END IF;
    RETURN m;
END $$;

CREATE FUNCTION routines.restored(m memory_api.memories) RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    IF m.superseded_by IS NULL OR NOT routines.is_deleted(m) THEN
        m.deleted_at := NULL;
        m.superseded_by := NULL;
    END IF;
    m.deleted_by := NULL;
    RETURN m;
END $$;

-- `written_by`, and the names that a writer gives itself, say who wrote the text. So they change only
-- with the text. Names that an edit leaves out stay only if the same member or app makes it.
CREATE FUNCTION routines.edited(m memory_api.memories, w routines.writing, columns jsonb)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    -- Otherwise the feed's `agent_id` could confirm a guess at the text.
    IF (columns->>'content' <> m.content OR columns ? 'content' AND w.cannot_read) IS NOT TRUE THEN
        RETURN jsonb_populate_record(m, columns - '{source, agent_id, agent_instance_id}'::text[]);
    ELSIF (m.written_by->>'member', m.written_by->>'oauth_client_id', m.written_by->>'via')
          IS DISTINCT FROM (w.actor->>'member', w.actor->>'oauth_client_id', w.actor->>'via') THEN
        SELECT NULL, NULL, NULL INTO m.source, m.agent_id, m.agent_instance_id;
    END IF;
    m.written_by := w.actor;
    RETURN jsonb_populate_record(m, columns);
END $$;

-- It clears all that could quote the text, or confirm a guess at it. `revise` drops the history.
CREATE FUNCTION routines.redacted(m memory_api.memories, w routines.writing, replacement text)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
BEGIN
    m.written_by := CASE WHEN m.content = replacement AND NOT w.cannot_read THEN m.written_by ELSE w.actor END;
    SELECT replacement, '{}', memory_api.clock() INTO m.content, m.metadata, m.redacted_at;
    SELECT NULL, NULL, NULL, NULL, NULL, NULL
    INTO m.provenance, m.semantic_key, m.status_reason, m.import_key, m.later_import_keys, m.source_key;
    RETURN m;
END $$;

-- Retires a memory in favour of `successor`, and returns it. The two must be the same user's.
CREATE FUNCTION routines.supersede(address text, w routines.writing, old_id text, successor memory_api.memories)
RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    old memory_api.memories := routines.find_memory(address, w, old_id);
    retired memory_api.memories := old;
BEGIN
    IF old.id IS NULL OR routines.is_deleted(old) OR old.id = successor.id OR successor.deleted_at IS NOT NULL THEN
        RAISE 'nothing_to_supersede';
    ELSIF old.superseded_by IS NOT NULL THEN
        RAISE 'superseded';
    ELSIF successor.user_id IS DISTINCT FROM old.user_id THEN
        RAISE 'another_users_memory';
    END IF;
    SELECT memory_api.clock(), successor.id, NULL INTO retired.deleted_at, retired.superseded_by, retired.deleted_by;
    PERFORM routines.audit(address, w.audit_id, w.actor, 'memory.supersede', ARRAY[old.id]);
    w.quota := NULL;
    RETURN routines.revise(old, retired, w, NULL);
END $$;

CREATE FUNCTION routines.erase(address text, ids text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone record;
BEGIN
    WITH history AS (
        DELETE FROM memory_api.memory_versions WHERE memory_id = ANY (ids) RETURNING routines.version_cost(fields) AS cost
    ), erased AS (
        DELETE FROM memory_api.memories m WHERE id = ANY (ids) RETURNING corpus, number, terms, length, bucket, routines.memory_cost(m) AS cost
    )
    SELECT min(corpus) AS corpus, array_agg(number) AS numbers, array_agg(terms) AS terms, array_agg(bucket) AS buckets,
           sum(length) AS length, (sum(cost) + (SELECT coalesce(sum(cost), 0) FROM history))::bigint AS cost
    INTO gone FROM erased;
    PERFORM routines.unindex_texts(gone.corpus, gone.numbers, gone.terms),
            routines.add_to_totals(gone.corpus, -cardinality(gone.numbers), -gone.length, -gone.cost, NULL),
            routines.count_tombstones(address, gone.buckets);
END $$;

-- Stores `new` as the next version of `old`, unless they are the same. `indexed` is of the new text, if one was given.
CREATE FUNCTION routines.revise(
    old memory_api.memories, new memory_api.memories, w routines.writing, indexed routines.indexed_text
) RETURNS memory_api.memories LANGUAGE plpgsql AS $$
DECLARE
    earlier jsonb := routines.version_fields(old);
    added_bytes bigint := 0;
BEGIN
    new.terms := coalesce(indexed.terms, old.terms);
    new.length := coalesce(indexed.length, old.length);
    IF new IS NOT DISTINCT FROM old AND NOT w.cannot_read THEN
        RETURN old;
    ELSIF new.redacted_at IS DISTINCT FROM old.redacted_at THEN
        added_bytes := -routines.trim_history(old.id, 0);
    ELSIF routines.version_fields(new) <> earlier THEN
        added_bytes := routines.keep_version(old, earlier, NULL);
    END IF;
    IF new.semantic_key IS NOT NULL AND new.deleted_at IS NULL
       AND (new.bucket, new.scope, new.deleted_at) IS DISTINCT FROM (old.bucket, old.scope, old.deleted_at)
       AND (routines.key_holder(new.corpus, new)).id IS NOT NULL THEN
        RAISE 'semantic_key_taken';
    END IF;
    UPDATE memory_api.memories SET
        content = new.content, terms = new.terms, length = new.length, path = new.path,
        bucket = new.bucket, scope = new.scope, session_id = new.session_id, role = new.role, memory_type = new.memory_type,
        importance = new.importance, confidence = new.confidence, metadata = new.metadata,
        provenance = new.provenance, semantic_key = new.semantic_key, source = new.source,
        agent_id = new.agent_id, agent_instance_id = new.agent_instance_id, written_by = new.written_by,
        created_at = new.created_at, expires_at = new.expires_at, deleted_at = new.deleted_at, deleted_by = new.deleted_by,
        superseded_by = new.superseded_by, import_key = new.import_key, later_import_keys = new.later_import_keys,
        source_key = new.source_key, redacted_at = new.redacted_at, status_reason = new.status_reason, version = version + 1,
        updated_at = greatest(memory_api.clock(), updated_at + interval '1 microsecond')
    WHERE id = old.id RETURNING * INTO new;
    IF (new.content, new.terms) <> (old.content, old.terms) THEN
        PERFORM routines.unindex_texts(old.corpus, ARRAY[old.number], ARRAY[old.terms]);
        PERFORM routines.index_texts(new.corpus, ARRAY[new.number], ARRAY[indexed]);
    END IF;
    IF new.bucket <> old.bucket THEN
        PERFORM routines.count_tombstones(old.owner, ARRAY[old.bucket]);
    END IF;
    added_bytes := added_bytes + routines.memory_cost(new) - routines.memory_cost(old);
    IF (new.length, added_bytes) <> (old.length, 0) THEN
        PERFORM routines.add_to_totals(new.corpus, 0, new.length - old.length, added_bytes, w.quota);
    END IF;
    RETURN new;
END $$;

-- A memory that leaves a bucket has a tombstone there for 30 days, which counts towards the quota.
CREATE FUNCTION routines.count_tombstones(address text, buckets text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    DELETE FROM memory_api.leftovers WHERE owner = address AND gone_on <= moment::date;
    INSERT INTO memory_api.leftovers AS counted
    SELECT address, (moment + routines.retention())::date + 1, sum(500 + 3 * octet_length(bucket)) FROM unnest(buckets) AS bucket
    ON CONFLICT (owner, gone_on) DO UPDATE SET bytes = counted.bytes + excluded.bytes;
END $$;
