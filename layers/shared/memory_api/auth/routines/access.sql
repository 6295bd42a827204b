-- Revoking marks a key's descendants, but misses one that is being issued at that moment.
CREATE FUNCTION routines.has_revoked_ancestor(parent text) RETURNS boolean
LANGUAGE sql STABLE STRICT AS $$
    WITH RECURSIVE ancestors AS (
        SELECT parent, revoked_at FROM memory_api.api_keys WHERE id = $1
        UNION
        SELECT keys.parent, keys.revoked_at FROM memory_api.api_keys keys JOIN ancestors ON keys.id = ancestors.parent
    )
    SELECT EXISTS (SELECT FROM ancestors WHERE revoked_at IS NOT NULL)
$$;

CREATE FUNCTION routines.family_of(key_id text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family AS (
        SELECT id FROM memory_api.api_keys WHERE id = key_id
        UNION SELECT child.id FROM memory_api.api_keys child JOIN family ON child.parent = family.id
    )
    SELECT id FROM family
$$;

CREATE FUNCTION routines.valid_api_keys() RETURNS SETOF memory_api.api_keys
LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.api_keys
    WHERE revoked_at IS NULL AND (expires_at IS NULL OR expires_at > (SELECT memory_api.clock()))
      AND routines.has_revoked_ancestor(parent) IS NOT TRUE
$$;

-- The valid keys that a key may list and end: itself and what came of it, or all of its owner's.
CREATE FUNCTION routines.keys_reached_by(own text, manages boolean)
RETURNS SETOF memory_api.api_keys LANGUAGE sql STABLE AS $$
    SELECT reached.* FROM routines.valid_api_keys() caller
    JOIN routines.valid_api_keys() reached ON reached.owner = caller.owner
    WHERE caller.id = own AND (manages OR reached.id IN (SELECT routines.family_of(own)))
$$;

-- The keys that a person's sign-ins act with, and that no one holds. Only the operator can end one.
CREATE FUNCTION routines.unheld_keys(address text) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT key_hash FROM memory_api.sign_ins WHERE person = address AND NOT is_linked
$$;

-- The sign-ins that speak for a person. A linked one does so only while its key works and has keys:manage,
-- since a lesser key may have been lent. Disabling a person revokes their keys, but leaves these theirs.
CREATE FUNCTION routines.own_sign_ins(address text) RETURNS SETOF memory_api.sign_ins LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.sign_ins WHERE person = $1 AND (NOT is_linked OR key_hash IN (
        SELECT key_hash FROM routines.valid_api_keys() WHERE owner = $1 AND 'keys:manage' = ANY (scopes)
        UNION ALL
        SELECT key_hash FROM memory_api.api_keys JOIN memory_api.people ON people.address = owner
        WHERE owner = $1 AND 'keys:manage' = ANY (scopes)
          AND revoked_at = disabled_at AND (expires_at > disabled_at) IS NOT FALSE))
$$;

CREATE FUNCTION routines.emails_of(address text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT email FROM routines.own_sign_ins(address) WHERE email IS NOT NULL ORDER BY is_linked, email
$$;

-- The names by which a person can be invited: their address and their emails.
CREATE FUNCTION routines.names_of(address text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT address UNION SELECT routines.emails_of(address)
$$;

-- The connections that a key may list and end.
CREATE FUNCTION routines.grants_reached_by(own text, manages boolean)
RETURNS SETOF memory_api.oauth_grants LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.oauth_grants
    WHERE person = (SELECT owner FROM routines.valid_api_keys() WHERE id = own)
      AND (key_id IN (SELECT id FROM routines.keys_reached_by(own, manages)) OR key_id IS NULL AND manages)
$$;

-- Returns the ids of the key and of all that came of it.
CREATE FUNCTION routines.revoke_key(key_id text, audit_id uuid, actor jsonb) RETURNS text[] LANGUAGE sql AS $$
    WITH revoked AS (
        UPDATE memory_api.api_keys SET revoked_at = now()
        WHERE id IN (SELECT routines.family_of(key_id)) AND revoked_at IS NULL RETURNING owner, id
    )
    SELECT routines.audit(owner, audit_id, actor, 'key.revoke', ids),
           routines.audit(owner, audit_id, actor, 'connection.end', ARRAY(
               SELECT id::text FROM memory_api.oauth_grants grants WHERE grants.key_id = ANY (ids)))
    FROM (SELECT owner, array_agg(id) AS ids FROM revoked GROUP BY owner) family;
    SELECT array_agg(id) FROM routines.family_of(key_id) AS id
$$;

-- Returns how many there were.
CREATE FUNCTION routines.end_grants(ids bigint[], audit_id uuid, actor jsonb) RETURNS bigint LANGUAGE sql AS $$
    WITH ended AS (DELETE FROM memory_api.oauth_grants WHERE id = ANY (ids) RETURNING person, id)
    SELECT coalesce(sum(grants), 0)::bigint FROM (
        SELECT count(*) AS grants, routines.audit(person, audit_id, actor, 'connection.end', array_agg(id::text))
        FROM ended GROUP BY person) audited
$$;

-- Whoever had the old secret may have made keys, user tokens and webhooks, approved assistants and
-- claimed agents with it. Those end too, unless they are kept. Returns whether there was such a key.
CREATE FUNCTION routines.replace_key(replaced text, new_hash bytea, keeps_issued boolean, audit_id uuid, actor jsonb)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holder text;
    old_hash bytea := (SELECT key_hash FROM memory_api.api_keys WHERE id = replaced FOR NO KEY UPDATE);
BEGIN
    UPDATE memory_api.api_keys SET key_hash = new_hash WHERE id = replaced AND revoked_at IS NULL RETURNING owner INTO holder;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM routines.audit(holder, audit_id, actor, 'key.replace', ARRAY[replaced]);
    IF keeps_issued THEN
        UPDATE memory_api.token_signers SET key_hash = new_hash WHERE key_id = replaced;
        UPDATE memory_api.sign_ins SET key_hash = new_hash WHERE sign_ins.person = holder AND key_hash = old_hash;
        UPDATE memory_api.watchers SET key_hash = new_hash WHERE gateway = 'webhooks' AND NOT is_disabled AND key_hash = old_hash;
    ELSE
        -- First, since it waits for an agent that is collecting its key.
        UPDATE memory_api.sandboxes SET claimed_with = NULL WHERE claimed_with = replaced;
        PERFORM routines.revoke_key(id, audit_id, actor) FROM memory_api.api_keys WHERE parent = replaced;
        PERFORM routines.end_grants(ARRAY(SELECT id FROM memory_api.oauth_grants WHERE key_id = replaced), audit_id, actor);
        DELETE FROM memory_api.token_signers WHERE key_id = replaced;
    END IF;
    RETURN true;
END $$;

-- These four run with our rights, so that the read functions need none on the tables.

-- `presented` is the hash of a key, or the public key that verified one of its user tokens.
CREATE FUNCTION routines.api_key_access(presented bytea)
RETURNS TABLE (id text, owner text, scopes text[], team text, expires_at timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT routines.unless_restoring(NULL);
    SELECT id, owner, scopes, team, expires_at FROM routines.valid_api_keys() WHERE id = coalesce(
        (SELECT id FROM memory_api.api_keys WHERE key_hash = presented),
        (SELECT id FROM memory_api.token_signers JOIN memory_api.api_keys USING (key_hash)
         WHERE public_key = presented AND counts_until > memory_api.clock()))
$$;

-- Notes the use of a grant, or with none of a key, once a minute and without ever waiting. Returns the
-- key whose budgets it spends: its nearest ancestor that has budgets of its own, or else its first.
CREATE FUNCTION routines.note_key_use(key_id text, grant_id bigint, OUT budget_key text, OUT budgets jsonb)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moment timestamptz := memory_api.clock();
    ancestor text := key_id;
BEGIN
    IF grant_id IS NULL THEN
        UPDATE memory_api.api_keys SET last_used_at = moment WHERE id = (
            SELECT id FROM memory_api.api_keys
            WHERE id = key_id AND (last_used_at > moment - interval '1 minute') IS NOT TRUE FOR NO KEY UPDATE SKIP LOCKED);
    ELSE
        UPDATE memory_api.oauth_grants SET last_used_at = moment WHERE id = (
            SELECT id FROM memory_api.oauth_grants
            WHERE id = grant_id AND (last_used_at > moment - interval '1 minute') IS NOT TRUE FOR NO KEY UPDATE SKIP LOCKED);
    END IF;
    WHILE ancestor IS NOT NULL AND budgets IS NULL LOOP
        SELECT id, parent, keys.budgets INTO budget_key, ancestor, budgets FROM memory_api.api_keys keys WHERE id = ancestor;
    END LOOP;
END $$;

CREATE FUNCTION routines.existing_credentials(hashes bytea[]) RETURNS SETOF bytea
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT routines.unless_restoring(NULL);
    SELECT key_hash FROM routines.valid_api_keys() WHERE key_hash = ANY (hashes)
    UNION ALL SELECT public_key FROM memory_api.token_signers WHERE public_key = ANY (hashes)
    UNION ALL SELECT token_hash FROM memory_api.sandboxes WHERE token_hash = ANY (hashes)
    UNION ALL SELECT token_hash FROM memory_api.oauth_tokens WHERE token_hash = ANY (hashes) AND kind = 'access'
$$;

CREATE FUNCTION routines.active_role(team_address text, member_address text) RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT role FROM memory_api.team_members
    WHERE team = team_address AND member = member_address AND active
$$;
