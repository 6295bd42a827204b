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
