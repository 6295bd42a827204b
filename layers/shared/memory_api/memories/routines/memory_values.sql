-- Single expressions about a memory, which PostgreSQL inlines into the statements that call them.

-- What a filter's `row_test` sees. Times are in microseconds since 1970.
CREATE FUNCTION routines.as_tested(m memory_api.memories) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN jsonb_build_object(
        'id', m.id, 'user_id', m.user_id, 'agent_id', m.agent_id, 'session_id', m.session_id, 'scope', m.scope,
        'metadata', m.metadata, 'created_at', extract(epoch FROM m.created_at) * 1000000,
        'updated_at', extract(epoch FROM m.updated_at) * 1000000);
END $$;

CREATE FUNCTION routines.matches(f routines.memory_filter, m memory_api.memories, moment timestamptz)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT (f.path IS NULL OR m.path = f.path)
       AND (f.path_prefix IS NULL OR starts_with(m.path, f.path_prefix))
       AND (f.bucket IS NULL OR m.bucket = f.bucket)
       AND (f.bucket_prefix IS NULL OR starts_with(m.bucket, f.bucket_prefix))
       AND (f.scope IS NULL OR m.scope = f.scope)
       AND (f.scope_prefix IS NULL OR starts_with(m.scope, f.scope_prefix))
       AND (f.memory_type IS NULL OR m.memory_type = f.memory_type)
       AND (f.user_id IS NULL OR m.user_id = f.user_id)
       AND (f.session_id IS NULL OR m.session_id = f.session_id)
       AND (f.role IS NULL OR m.role = f.role)
       AND (f.agent_id IS NULL OR m.agent_id = f.agent_id)
       AND (f.source IS NULL OR m.source = f.source)
       AND (f.semantic_key IS NULL OR m.semantic_key = f.semantic_key)
       AND (f.semantic_key_prefix IS NULL OR starts_with(m.semantic_key, f.semantic_key_prefix) IS TRUE)
       AND (f.without_user IS NOT TRUE OR m.user_id IS NULL)
       AND (f.without_scope IS NOT TRUE OR m.scope IS NULL)
       -- The first test lets the planner use the partial index.
       AND (f.metadata IS NULL OR (m.metadata <> '{}' AND m.metadata @> f.metadata))
       AND (f.metadata_test IS NULL OR jsonb_path_match(m.metadata, f.metadata_test))
       AND (f.row_test IS NULL OR jsonb_path_match(routines.as_tested(m), f.row_test))
       AND CASE f.status
               WHEN 'live' THEN m.deleted_at IS NULL
               WHEN 'superseded' THEN m.deleted_at IS NOT NULL AND NOT routines.is_deleted(m)
               WHEN 'deleted' THEN routines.is_deleted(m)
               WHEN 'readable' THEN NOT routines.is_deleted(m)
               WHEN 'restorable' THEN m.deleted_at IS NOT NULL
               ELSE f.status IS NULL END
       AND (f.is_expired IS NULL OR (m.expires_at IS NULL OR m.expires_at > moment) <> f.is_expired)
       AND (f.for_recall IS NOT TRUE OR NOT routines.is_bookkeeping(m))
       AND (f.created_since IS NULL OR m.created_at >= f.created_since)
       AND (f.created_until IS NULL OR m.created_at < f.created_until)
       AND (f.updated_since IS NULL OR m.updated_at >= f.updated_since)
       AND (f.updated_until IS NULL OR m.updated_at < f.updated_until)
$$;

-- The same within one corpus, in a form that can use the index of semantic keys.
CREATE FUNCTION routines.matches_in(corpus integer, f routines.memory_filter, m memory_api.memories, moment timestamptz)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT m.corpus = $1 AND routines.matches(f, m, moment) AND (
        f.semantic_key IS NULL OR hashtextextended(m.semantic_key, m.corpus) = hashtextextended(f.semantic_key, $1))
$$;

CREATE FUNCTION routines.memory_cost(m memory_api.memories) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT routines.storage_cost(
        1, octet_length(m.content) + octet_length(m.terms) + octet_length(m.metadata::text)
           + coalesce(octet_length(m.provenance::text), 0),
        routines.term_count(m.terms)) + routines.vectors_cost(m.content) + routines.labels_cost(concat(
            m.path, m.bucket, m.scope, m.user_id, m.session_id, m.semantic_key, m.source, m.agent_id,
            m.agent_instance_id, m.status_reason, m.written_by, m.deleted_by, m.later_import_keys))
$$;

-- What an edit can change, and so what the history keeps.
CREATE FUNCTION routines.version_fields(m memory_api.memories) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'content', m.content, 'path', m.path, 'bucket', m.bucket, 'scope', m.scope,
        'session_id', m.session_id, 'memory_type', m.memory_type, 'metadata', m.metadata,
        'provenance', m.provenance, 'importance', m.importance, 'confidence', m.confidence,
        'source', m.source, 'agent_id', m.agent_id, 'agent_instance_id', m.agent_instance_id,
        'written_by', m.written_by, 'version', m.version, 'updated_at', routines.rfc3339(m.updated_at),
        'expires_at', routines.rfc3339(m.expires_at))
$$;

CREATE FUNCTION routines.memory_json(m memory_api.memories, moment timestamptz)
RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'id', m.id, 'memory_id', m.id, 'content', m.content, 'path', m.path, 'bucket', m.bucket,
        'scope', m.scope, 'user_id', m.user_id, 'session_id', m.session_id, 'role', m.role,
        'memory_type', m.memory_type, 'status', routines.status_of(m, moment), 'superseded_by', m.superseded_by,
        'status_reason', m.status_reason, 'metadata', m.metadata, 'provenance', m.provenance,
        'importance', m.importance, 'confidence', m.confidence, 'semantic_key', m.semantic_key,
        'source', m.source, 'agent_id', m.agent_id, 'agent_instance_id', m.agent_instance_id,
        'written_by', m.written_by, 'version', m.version, 'created_at', routines.rfc3339(m.created_at),
        'updated_at', routines.rfc3339(m.updated_at),
        'expires_at', routines.rfc3339(m.expires_at),
        'deleted_at', CASE WHEN routines.is_deleted(m) THEN routines.rfc3339(m.deleted_at) END,
        'deleted_by', CASE WHEN routines.is_deleted(m) THEN m.deleted_by END,
        'redacted_at', routines.rfc3339(m.redacted_at))
$$;
