-- Agents' live memories, as the feed sees them.
CREATE OR REPLACE FUNCTION memory_api.agent_rows() RETURNS SETOF memory_api.source_row
LANGUAGE sql STABLE AS $$
    SELECT id, owner, bucket, '', created_at, updated_at, octet_length(content)::bigint, agent_id,
           NULL::text, NULL::integer, expires_at, importance::real, version
    FROM memory_api.memories WHERE deleted_at IS NULL
$$;
