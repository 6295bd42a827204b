-- Agents' live memories, as the feed sees them. In the feed, a public key names one of the account's
-- delegates, so an agent that gives one as its name is told apart.
CREATE FUNCTION routines.agent_rows() RETURNS SETOF memory_api.source_row
LANGUAGE sql STABLE AS $$
    SELECT id, owner, bucket, '', created_at, updated_at, octet_length(content)::bigint,
           CASE WHEN length(agent_id) >= 64 AND agent_id ~* '^\s*(0x)?[0-9a-f]{64}\s*$' THEN 'agent:' || agent_id ELSE agent_id END,
           NULL::text, NULL::integer, expires_at, importance::real, version
    FROM memory_api.memories WHERE deleted_at IS NULL
$$;

CREATE FUNCTION routines.agent_totals(address text, namespace text)
RETURNS TABLE (memories bigint, bytes numeric) LANGUAGE sql STABLE AS $$
    SELECT count(*), coalesce(sum(octet_length(content)::bigint), 0) FROM memory_api.memories
    WHERE corpus = (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'memories')
      AND bucket = namespace AND deleted_at IS NULL
$$;

CREATE FUNCTION routines.has_had_agents(address text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM memory_api.corpora WHERE owner = address AND kind = 'memories')
$$;

CREATE FUNCTION routines.agent_ids(address text, from_number bigint, at_most integer)
RETURNS TABLE (number bigint, id text) LANGUAGE sql STABLE AS $$
    -- With a range in place of `=`, only the index by corpus gives this order.
    SELECT found.* FROM memory_api.corpora, LATERAL (
        SELECT number, id FROM memory_api.memories
        WHERE (corpus, number) >= (corpora.id, from_number) AND corpus <= corpora.id
        ORDER BY corpus, number LIMIT at_most
    ) found
    WHERE corpora.owner = address AND kind = 'memories'
$$;
