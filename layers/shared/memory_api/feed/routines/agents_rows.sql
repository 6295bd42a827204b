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

-- How many live memories an owner's agents have in one namespace, or with null in all: the feed's total,
-- corrected for what is yet to be published. Null if that cannot be told quickly.
CREATE FUNCTION routines.live_agent_count(address text, only_namespace text) RETURNS bigint
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    most_unpublished CONSTANT integer := 2000;
    feed_owner bigint := (SELECT id FROM memory_api.owners WHERE owners.address = $1);
    ids text[] := ARRAY(SELECT memory_id FROM routines.unpublished(feed_owner, address) LIMIT most_unpublished);
    published record;
BEGIN
    SELECT sum(memory_count) AS memories, bool_or(memory_count > 0 AND coalesce(from_relayer, attachment <> 'never')) AS is_mixed
    INTO published FROM memory_api.namespaces, memory_api.state
    WHERE owner_id = feed_owner AND (name = only_namespace) IS NOT FALSE AND singleton;
    IF published.is_mixed OR cardinality(ids) = most_unpublished OR routines.awaits_recheck(feed_owner) THEN
        RETURN NULL;
    END IF;
    RETURN published.memories + coalesce(sum(
        (SELECT count(*) FROM routines.agent_rows()
         WHERE id = changed AND (owner = address AND (namespace = only_namespace) IS NOT FALSE) IS TRUE)
        - (SELECT count(*) FROM routines.live_row(feed_owner, changed) WHERE (namespace = only_namespace) IS NOT FALSE)), 0)
    FROM (SELECT DISTINCT unnest(ids)) AS unpublished (changed);
END $$;
