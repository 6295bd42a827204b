-- Single expressions about a memory, which PostgreSQL inlines into the statements that call them.

CREATE FUNCTION routines.matches(f memory_api.memory_filter, m memory_api.memories)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT (f.path IS NULL OR m.path = f.path)
       AND (f.path_prefix IS NULL OR starts_with(m.path, f.path_prefix))
       AND (f.bucket IS NULL OR m.bucket = f.bucket)
       AND (f.scope IS NULL OR m.scope = f.scope)
       AND (f.memory_type IS NULL OR m.memory_type = f.memory_type)
       AND (f.user_id IS NULL OR m.user_id = f.user_id)
       AND (f.session_id IS NULL OR m.session_id = f.session_id)
       AND (f.agent_id IS NULL OR m.agent_id = f.agent_id)
       AND (f.source IS NULL OR m.source = f.source)
       AND (f.semantic_key IS NULL OR m.semantic_key = f.semantic_key)
       -- The first test lets the planner use the partial index.
       AND (f.metadata IS NULL OR (m.metadata <> '{}' AND m.metadata @> f.metadata))
       AND (f.deleted IS NULL OR (f.deleted AND m.deleted_at IS NOT NULL)
                              OR (NOT f.deleted AND m.deleted_at IS NULL))
       AND (f.readable IS NULL OR f.readable = (m.deleted_at IS NULL OR m.superseded_by IS NOT NULL))
       AND (f.created_since IS NULL OR m.created_at >= f.created_since)
       AND (f.created_until IS NULL OR m.created_at < f.created_until)
       AND (f.updated_since IS NULL OR m.updated_at >= f.updated_since)
       AND (f.updated_until IS NULL OR m.updated_at < f.updated_until)
$$;

-- The same within one corpus, in a form that can use the index of semantic keys.
CREATE FUNCTION routines.matches_in(corpus integer, f memory_api.memory_filter, m memory_api.memories)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT m.corpus = $1 AND routines.matches(f, m) AND (
        f.semantic_key IS NULL OR hashtextextended(m.semantic_key, m.corpus) = hashtextextended(f.semantic_key, $1))
$$;

CREATE FUNCTION routines.memory_cost(m memory_api.memories) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT routines.storage_cost(
        1, octet_length(m.content) + octet_length(m.terms) + octet_length(m.metadata::text)
           + coalesce(octet_length(m.provenance::text), 0),
        routines.term_count(m.terms)) + routines.vectors_cost(m.content)
$$;

CREATE FUNCTION routines.unexpired(m memory_api.memories, moment timestamptz)
RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT m.expires_at IS NULL OR m.expires_at > moment';

CREATE FUNCTION routines.status_of(m memory_api.memories, moment timestamptz)
RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN m.superseded_by IS NOT NULL THEN 'superseded' WHEN m.deleted_at IS NOT NULL THEN 'deleted'
                WHEN m.expires_at <= moment THEN 'expired' ELSE 'active' END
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
        'scope', m.scope, 'user_id', m.user_id, 'session_id', m.session_id, 'memory_type', m.memory_type,
        'status', routines.status_of(m, moment), 'superseded_by', m.superseded_by,
        'status_reason', m.status_reason, 'metadata', m.metadata, 'provenance', m.provenance,
        'importance', m.importance, 'confidence', m.confidence, 'semantic_key', m.semantic_key,
        'source', m.source, 'agent_id', m.agent_id, 'agent_instance_id', m.agent_instance_id,
        'written_by', m.written_by, 'version', m.version, 'created_at', routines.rfc3339(m.created_at),
        'updated_at', routines.rfc3339(m.updated_at),
        'expires_at', routines.rfc3339(m.expires_at),
        'redacted_at', routines.rfc3339(m.redacted_at))
$$;
