-- All that a writer does for us. It runs with our rights, waits for no one, reads none of our
-- tables, and leaves nothing for the commit.

-- A statement trigger, for any table with `id` and `owner` columns.
CREATE OR REPLACE FUNCTION memory_api.note_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
-- The table may have columns with these names.
#variable_conflict use_variable
DECLARE
    incident text;
    from_relayer boolean := TG_TABLE_SCHEMA <> 'memory_api';
    writer bigint;
BEGIN
    -- Only a read is guarded. A guarded write would use up a subtransaction for each statement,
    -- and over 64 of those in a transaction slow the whole server down.
    BEGIN
        IF TG_OP = 'TRUNCATE' THEN
            incident := 'truncated';
        ELSIF TG_OP = 'DELETE' THEN
            PERFORM old_rows.owner, old_rows.id FROM old_rows LIMIT 1;
        ELSE
            PERFORM new_rows.owner, new_rows.id FROM new_rows LIMIT 1;
        END IF;
    EXCEPTION WHEN undefined_column THEN
        incident := 'relayer_column_missing';
    END;

    IF incident IS NOT NULL THEN
        INSERT INTO memory_api.incidents (kind, happened_at) VALUES (incident, memory_api.clock());
    ELSIF FOUND THEN
        writer := memory_api.own_transaction();
        IF TG_OP = 'INSERT' THEN
            INSERT INTO memory_api.outbox
            SELECT memory_api.owner_key(owner::text), writer, memory_api.clock(), from_relayer, owner, id
            FROM new_rows WHERE (owner, id) IS NOT NULL;
        ELSIF TG_OP = 'DELETE' THEN
            INSERT INTO memory_api.outbox
            SELECT memory_api.owner_key(owner::text), writer, memory_api.clock(), from_relayer, owner, id
            FROM old_rows WHERE (owner, id) IS NOT NULL;
        ELSE
            INSERT INTO memory_api.outbox
            SELECT memory_api.owner_key(owner::text), writer, memory_api.clock(), from_relayer, owner, id
            FROM (SELECT owner, id FROM new_rows UNION SELECT owner, id FROM old_rows) touched
            WHERE (owner, id) IS NOT NULL;
        END IF;
    END IF;
    RETURN NULL;
END $$;

-- Makes a table a source of the feed. ALWAYS covers writers that set session_replication_role.
CREATE OR REPLACE PROCEDURE memory_api.watch(source regclass) LANGUAGE plpgsql AS $$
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
