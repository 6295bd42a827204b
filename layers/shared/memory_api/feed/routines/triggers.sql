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

-- For a table that can be written under more than one name, since a statement fires only the
-- statement triggers of the table that it names. A new partition gets this one by itself.
CREATE OR REPLACE FUNCTION memory_api.note_row_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    -- The old row's owner and id, and then the new row's.
    keys text[];
BEGIN
    BEGIN
        BEGIN
            keys := ARRAY[OLD.owner::text, OLD.id::text, NEW.owner::text, NEW.id::text];
        -- A session keeps the types that it first saw, even after the columns are given others.
        EXCEPTION WHEN datatype_mismatch THEN
            EXECUTE 'SELECT ARRAY[$1.owner::text, $1.id::text, $2.owner::text, $2.id::text]' INTO keys USING OLD, NEW;
        END;
    EXCEPTION WHEN undefined_column THEN
        INSERT INTO memory_api.incidents VALUES ('relayer_column_missing', memory_api.clock());
        RETURN NULL;
    END;
    INSERT INTO memory_api.outbox
    SELECT hashtextextended(owner, 0), pg_current_xact_id()::text::bigint, memory_api.clock(), true, owner, id
    FROM (VALUES (keys[1], keys[2], keys[1:2] <> keys[3:4]), (keys[3], keys[4], true)) AS touched (owner, id, is_news)
    WHERE is_news AND (owner, id) IS NOT NULL;
    RETURN NULL;
END $$;
