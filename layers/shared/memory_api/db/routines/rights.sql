-- What each of a deployed stack's roles may do. They are the users of this schema that are named
-- memory_api_reader, memory_api_writer or memory_api_maintenance, with any suffix.
-- A table that is not named here is denied to all of them. Keep any right that the last release needs.
CREATE FUNCTION routines.table_rights(kind text, table_name text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT (CASE
        --                                                   reader    writer    maintenance
        WHEN table_name = 'state'                 THEN ARRAY['SELECT', 'SELECT', 'SELECT, UPDATE (recheck_began_at, recheck_progress)']
        WHEN table_name IN ('outbox', 'outbox_marks', 'incidents', 'rechecks')
                                                  THEN ARRAY['SELECT', 'SELECT', 'SELECT']
        WHEN table_name IN ('owners', 'feed', 'namespaces', 'shelves', 'past_eras')
                                                  THEN ARRAY['SELECT', 'SELECT', write]
        WHEN table_name IN ('leases', 'expiry_checks', 'listed_blobs', 'stirrings', 'gateways')
                                                  THEN ARRAY[NULL,     NULL,     write]
        WHEN table_name = 'releases'              THEN ARRAY[NULL,     NULL,     'SELECT, UPDATE']
        -- A row can only be locked with some right to update it.
        WHEN table_name = 'people'                THEN ARRAY[NULL,     'SELECT, UPDATE (created_at)', NULL]
        WHEN table_name IN ('teams', 'team_members', 'sign_ins')
                                                  THEN ARRAY[NULL,     write,    NULL]
        WHEN table_name IN ('api_keys', 'token_signers', 'invitations')
                                                  THEN ARRAY[NULL,     write,    'SELECT, DELETE']
        WHEN table_name IN ('postings', 'vectors', 'unindexed', 'passages', 'watchers')
                                                  THEN ARRAY[NULL,     write,    write]
        WHEN table_name IN ('corpora', 'memories', 'memory_versions', 'idempotency_keys',
                            'knowledge_bases', 'knowledge_items', 'sandboxes',
                            'oauth_clients', 'oauth_grants', 'oauth_tokens', 'audit', 'leftovers')
                                                  THEN ARRAY[NULL,     write,    'SELECT, UPDATE, DELETE']
    END)[array_position(ARRAY['reader', 'writer', 'maintenance'], kind)]
    FROM (VALUES ('SELECT, INSERT, UPDATE, DELETE')) AS rights (write)
$$;

CREATE FUNCTION routines.stack_roles() RETURNS TABLE (role regrole, kind text)
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT pg_roles.oid::regrole, split_part(rolname, '_', 3)
    FROM pg_namespace, aclexplode(nspacl) JOIN pg_roles ON pg_roles.oid = grantee
    WHERE nspname = 'memory_api' AND grantee <> nspowner
      AND rolname ~ '^memory_api_(reader|writer|maintenance)(_|$)'
$$;

-- Replaces the roles' rights with those that today's tables, routines and attachment call for.
CREATE PROCEDURE routines.grant_rights() LANGUAGE plpgsql AS $$
DECLARE
    own_schema CONSTANT regnamespace := (SELECT pronamespace FROM pg_proc WHERE oid = 'routines.grant_rights'::regproc);
    role regrole;
    kind text;
    command text;
BEGIN
    FOR role, kind IN SELECT * FROM routines.stack_roles() LOOP
        -- PostgreSQL lets everyone run a new routine, and some of ours run with our rights.
        REVOKE ALL ON ALL ROUTINES IN SCHEMA memory_api FROM PUBLIC;
        EXECUTE format('REVOKE ALL ON ALL ROUTINES IN SCHEMA %s FROM PUBLIC, %s', own_schema, role);
        EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', own_schema, role);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA memory_api FROM %s', role);
        FOR command IN
            SELECT format('GRANT %s ON %s TO %s', rights, oid::regclass, role)
            FROM pg_class, routines.table_rights(kind, relname::text) AS rights
            WHERE relnamespace = 'memory_api'::regnamespace AND relkind IN ('r', 'p', 'v', 'm')
              AND rights IS NOT NULL
            UNION ALL
            SELECT format('GRANT USAGE ON ALL SEQUENCES IN SCHEMA memory_api TO %s', role)
            WHERE kind = 'writer'
            UNION ALL
            -- A routine that runs with its caller's rights adds none. A trigger needs no grant.
            SELECT format('GRANT EXECUTE ON ROUTINE %s TO %s', oid::regprocedure, role)
            FROM pg_proc
            WHERE (pronamespace = own_schema OR pronamespace = 'memory_api'::regnamespace AND NOT prosecdef)
              AND (NOT prosecdef OR kind <> 'reader'
                   OR proname IN ('publish_outbox', 'check_relayer', 'relayer_obstacle', 'count_in_sources',
                                  'api_key_access', 'note_key_use', 'note_cache_use',
                                  'existing_credentials', 'active_role', 'add_socket', 'remove_socket'))
        LOOP
            EXECUTE command;
        END LOOP;
    END LOOP;
    CALL routines.grant_relayer_rights();
END $$;

-- Those that we read of `vector_entries`, with the types that we can serve. Never `plaintext` or
-- `embedding`. inspection.py has the same list, for a database that does not have our routines yet.
CREATE FUNCTION routines.relayer_columns() RETURNS TABLE (name name, types regtype[], required boolean)
LANGUAGE sql STABLE AS $$
    SELECT name, types, name IN ('id', 'owner', 'updated_at') FROM (VALUES
        ('{id, owner, namespace, blob_id, agent_id, package_id}'::name[], '{text, varchar}'::regtype[]),
        ('{blob_size_bytes, end_epoch}', '{bigint, integer, smallint, numeric}'),
        ('{importance}', '{real, float8, numeric}'),
        ('{created_at, updated_at, expires_at}', '{timestamptz}')
    ) AS kinds (names, types), unnest(names) AS name
$$;

-- The sweep republishes the relayer's rows, for as long as they are attached. It changes only
-- what is wrong, as after a column was dropped and added again.
CREATE PROCEDURE routines.grant_relayer_rights() LANGUAGE plpgsql AS $$
DECLARE
    attached oid := (
        SELECT to_regclass(relayer_table) FROM memory_api.state WHERE attachment IN ('attached', 'copying'));
    command text;
BEGIN
    FOR command IN
        SELECT unnest(ARRAY(
            SELECT format('GRANT SELECT (%s) ON %s TO %s', string_agg(name, ', '), attached::regclass, role)
            FROM routines.relayer_columns() JOIN pg_attribute ON attrelid = attached AND attname = name
            WHERE NOT has_column_privilege(role, attached, attnum, 'SELECT') HAVING count(*) > 0
            UNION ALL
            SELECT format('GRANT USAGE ON SCHEMA %s TO %s', relnamespace::regnamespace, role) FROM pg_class
            WHERE oid = attached AND NOT has_schema_privilege(role, relnamespace, 'USAGE')
            UNION ALL
            -- The table that had the grant may have been renamed since.
            SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', pg_class.oid::regclass, role)
            FROM pg_shdepend JOIN pg_class ON pg_class.oid = objid
            WHERE (refobjid, classid, deptype) = (role, 'pg_class'::regclass, 'a') AND objsubid > 0
              AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND objid IS DISTINCT FROM attached AND relnamespace <> 'memory_api'::regnamespace
              AND pg_has_role(relowner, 'USAGE')))
        FROM routines.stack_roles() WHERE kind = 'maintenance'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
