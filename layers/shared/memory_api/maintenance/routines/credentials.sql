-- Removes one batch of expired tokens, the grants left without any, and unused clients.
CREATE FUNCTION routines.purge_oauth() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
    grant_ids bigint[];
    clients bigint;
BEGIN
    WITH expired AS (
        DELETE FROM memory_api.oauth_tokens WHERE token_hash = ANY (ARRAY(
            SELECT token_hash FROM memory_api.oauth_tokens WHERE expires_at <= moment
            LIMIT 2000 FOR UPDATE SKIP LOCKED))
        RETURNING grant_id
    )
    SELECT coalesce(array_agg(grant_id), '{}') INTO grant_ids FROM expired;
    DELETE FROM memory_api.oauth_grants grants WHERE id = ANY (grant_ids)
        AND NOT EXISTS (SELECT FROM memory_api.oauth_tokens WHERE grant_id = grants.id);

    DELETE FROM memory_api.oauth_clients WHERE purge_at <= moment AND id = ANY (ARRAY(
        SELECT id FROM memory_api.oauth_clients WHERE NOT verified AND purge_at <= moment LIMIT 2000));
    GET DIAGNOSTICS clients = ROW_COUNT;
    RETURN cardinality(grant_ids) + clients;
END $$;

-- Removes one batch of expired temporary agents, with their memories.
CREATE FUNCTION routines.purge_sandboxes() RETURNS bigint LANGUAGE sql AS $$
    WITH expired AS (
        DELETE FROM memory_api.sandboxes WHERE id = ANY (ARRAY(
            SELECT id FROM memory_api.sandboxes WHERE expires_at <= (SELECT memory_api.clock()) LIMIT 20))
        RETURNING owner
    )
    SELECT count(routines.erase_content(owner)) FROM expired
$$;

CREATE FUNCTION routines.purge_audit() RETURNS bigint LANGUAGE sql AS $$
    WITH purged AS (
        DELETE FROM memory_api.audit WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM memory_api.audit WHERE happened_at < (SELECT memory_api.clock() - interval '2160 hours')
            LIMIT 5000 FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT count(*) FROM purged
$$;
