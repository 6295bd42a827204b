-- Revoking marks a key's descendants, but misses one that is being issued at that moment.
CREATE OR REPLACE FUNCTION memory_api.has_revoked_ancestor(parent text) RETURNS boolean
LANGUAGE sql STABLE STRICT AS $$
    WITH RECURSIVE ancestors AS (
        SELECT parent, revoked_at FROM memory_api.api_keys WHERE id = $1
        UNION
        SELECT keys.parent, keys.revoked_at FROM memory_api.api_keys keys JOIN ancestors ON keys.id = ancestors.parent
    )
    SELECT EXISTS (SELECT FROM ancestors WHERE revoked_at IS NOT NULL)
$$;

CREATE OR REPLACE FUNCTION memory_api.valid_api_keys() RETURNS SETOF memory_api.api_keys
LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.api_keys
    WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > (SELECT memory_api.clock()))
      AND memory_api.has_revoked_ancestor(parent) IS NOT TRUE
$$;

-- These three run with our rights, so that the read functions need none on the tables.

CREATE OR REPLACE FUNCTION memory_api.api_key_access(presented_hash bytea)
RETURNS TABLE (id text, owner text, scopes text[], team text, expires_at timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT id, owner, scopes, team, expires_at FROM memory_api.valid_api_keys()
    WHERE key_hash = presented_hash
$$;

CREATE OR REPLACE FUNCTION memory_api.existing_credentials(hashes bytea[]) RETURNS SETOF bytea
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT key_hash FROM memory_api.valid_api_keys() WHERE key_hash = ANY (hashes)
    UNION ALL SELECT token_hash FROM memory_api.sandboxes WHERE token_hash = ANY (hashes)
    UNION ALL SELECT token_hash FROM memory_api.oauth_tokens WHERE token_hash = ANY (hashes) AND kind = 'access'
$$;

CREATE OR REPLACE FUNCTION memory_api.active_role(team_address text, member_address text) RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT role FROM memory_api.team_members
    WHERE team = team_address AND member = member_address AND active
$$;

-- Removes one batch of expired temporary agents, with their memories.
CREATE OR REPLACE FUNCTION memory_api.purge_sandboxes() RETURNS bigint LANGUAGE sql AS $$
    WITH expired AS (
        DELETE FROM memory_api.sandboxes WHERE id = ANY (ARRAY(
            SELECT id FROM memory_api.sandboxes WHERE expires_at <= (SELECT memory_api.clock()) LIMIT 20))
        RETURNING owner
    )
    SELECT count(memory_api.erase_content(owner)) FROM expired
$$;
