-- What each of a deployed stack's roles may do. They are the users of this schema that are named
-- memory_api_reader, memory_api_writer or memory_api_maintenance, with any suffix.
-- A table that is not named here is denied to all of them. Keep any right that the last release needs.
CREATE FUNCTION routines.table_rights(kind text, table_name text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT (CASE
        --                                                   reader    writer    maintenance
        WHEN table_name IN ('state', 'outbox', 'outbox_marks', 'incidents')
                                                  THEN ARRAY['SELECT', 'SELECT', 'SELECT']
        WHEN table_name IN ('owners', 'feed', 'namespaces', 'shelves')
                                                  THEN ARRAY['SELECT', 'SELECT', write]
        WHEN table_name IN ('leases', 'expiry_checks', 'listed_blobs')
                                                  THEN ARRAY[NULL,     NULL,     write]
        WHEN table_name = 'releases'              THEN ARRAY[NULL,     NULL,     'SELECT, UPDATE']
        WHEN table_name IN ('teams', 'team_members')
                                                  THEN ARRAY[NULL,     'SELECT', NULL]
        WHEN table_name = 'api_keys'              THEN ARRAY[NULL,     write,    'SELECT, DELETE']
        WHEN table_name IN ('postings', 'vectors', 'unindexed')
                                                  THEN ARRAY[NULL,     write,    write]
        WHEN table_name IN ('corpora', 'memories', 'memory_versions', 'idempotency_keys',
                            'knowledge_bases', 'knowledge_items', 'passages', 'sandboxes',
                            'oauth_clients', 'oauth_grants', 'oauth_tokens')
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
    relayer_columns CONSTANT text := array_to_string(routines.relayer_columns(), ', ');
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
                   OR proname IN ('publish_outbox', 'relayer_obstacle', 'count_in_sources',
                                  'api_key_access', 'note_use', 'existing_credentials', 'active_role'))
            UNION ALL
            -- The sweep republishes the relayer's rows, for as long as they are attached.
            SELECT CASE WHEN attached THEN format(
                       'GRANT SELECT (%s) ON %s TO %s', relayer_columns, oid::regclass, role)
                   ELSE format('REVOKE ALL ON %s FROM %s', oid::regclass, role) END
                   || CASE WHEN attached AND NOT has_schema_privilege(role, relnamespace, 'USAGE')
                      THEN format('; GRANT USAGE ON SCHEMA %s TO %s', relnamespace::regnamespace, role)
                      ELSE '' END
            FROM pg_class, LATERAL (SELECT EXISTS (
                SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid AND tgname = 'memory_api_insert'
            )) AS found (attached)
            WHERE kind = 'maintenance' AND relkind = 'r' AND relnamespace <> 'memory_api'::regnamespace
              -- The table that had the grant may have been renamed since.
              AND (relname = 'vector_entries' OR NOT attached AND EXISTS (
                  SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = pg_class.oid AND grantee = role))
              AND pg_has_role(relowner, 'USAGE')
              AND attached <> has_any_column_privilege(role, oid, 'SELECT')
        LOOP
            EXECUTE command;
        END LOOP;
    END LOOP;
END $$;
