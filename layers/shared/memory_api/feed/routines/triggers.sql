-- All that a writer does for us. It runs with our rights, waits for no one, reads none of our
-- tables, and leaves nothing for the commit. Every release shares the triggers, so their functions
-- are kept beside the tables, and call no routine of one release.

-- A statement trigger, for any table with `id` and `owner` columns.
CREATE OR REPLACE FUNCTION memory_api.note_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
-- The table may have a column with a variable's name.
#variable_conflict use_variable
BEGIN
    -- A changed table must not fail its writer. The usual insert is left unguarded, since it would
    -- use up a subtransaction, and over 64 of those in a transaction slow the whole server down.
    BEGIN
        IF TG_OP IN ('INSERT', 'UPDATE') THEN
            PERFORM new_rows.owner, new_rows.id FROM new_rows LIMIT 1;
        ELSIF TG_OP = 'DELETE' THEN
            PERFORM old_rows.owner, old_rows.id FROM old_rows LIMIT 1;
        ELSE
            INSERT INTO memory_api.incidents VALUES ('truncated', memory_api.clock());
            RETURN NULL;
        END IF;
    EXCEPTION WHEN undefined_column THEN
        INSERT INTO memory_api.incidents VALUES ('relayer_column_missing', memory_api.clock());
        RETURN NULL;
    END;

    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO memory_api.outbox
        SELECT hashtextextended(owner::text, 0), pg_current_xact_id()::text::bigint, memory_api.clock(),
               TG_TABLE_SCHEMA <> 'memory_api', owner, id
        FROM new_rows WHERE (owner, id) IS NOT NULL;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO memory_api.outbox
        SELECT hashtextextended(owner::text, 0), pg_current_xact_id()::text::bigint, memory_api.clock(),
               TG_TABLE_SCHEMA <> 'memory_api', owner, id
        FROM old_rows WHERE (owner, id) IS NOT NULL;
    ELSE
        INSERT INTO memory_api.outbox
        SELECT hashtextextended(owner::text, 0), pg_current_xact_id()::text::bigint, memory_api.clock(),
               TG_TABLE_SCHEMA <> 'memory_api', owner, id
        FROM (SELECT owner, id FROM new_rows UNION SELECT owner, id FROM old_rows) touched
        WHERE (owner, id) IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;

-- Makes a table a source of the feed. ALWAYS covers writers that set session_replication_role.
CREATE PROCEDURE routines.watch(source regclass) LANGUAGE plpgsql AS $$
DECLARE
    event text;
    transitions text;
BEGIN
    FOR event, transitions IN VALUES
        ('insert', 'REFERENCING NEW TABLE AS new_rows'),
        ('update', 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows'),
        ('delete', 'REFERENCING OLD TABLE AS old_rows'),
        ('truncate', '')
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER memory_api_%1$s AFTER %1$s ON %2$s %3$s '
            'FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes()',
            event, source, transitions);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER memory_api_%s', source, event);
    END LOOP;
END $$;
