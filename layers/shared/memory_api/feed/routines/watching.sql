-- Which triggers a source of the feed needs, and putting them there.

-- A table, with its partitions and the tables that inherit from it.
CREATE FUNCTION routines.table_tree(root oid) RETURNS SETOF oid LANGUAGE sql STABLE AS $$
    WITH RECURSIVE tree (member) AS (
        SELECT root WHERE root IS NOT NULL
        UNION
        SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member
    )
    SELECT member FROM tree
$$;

-- The triggers that are not enabled ALWAYS, which covers writers that set session_replication_role.
-- `mode` is null for one that is missing, and 'O' after a DISABLE and a plain ENABLE.
CREATE FUNCTION routines.unwatched(source oid) RETURNS TABLE (member regclass, event text, mode "char")
LANGUAGE sql STABLE AS $$
    SELECT pg_class.oid, event, tgenabled
    FROM pg_class CROSS JOIN unnest(CASE
        WHEN relispartition THEN '{row}'
        WHEN relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = pg_class.oid) THEN '{row, truncate}'
        ELSE '{insert, update, delete, truncate}' END::text[]) AS event
    LEFT JOIN pg_trigger ON tgrelid = pg_class.oid AND tgname = ('memory_api_' || event)::name
    WHERE pg_class.oid = ANY (ARRAY(SELECT routines.table_tree(source))) AND tgenabled IS DISTINCT FROM 'A'
    -- A partition gets its trigger from its parent.
    ORDER BY pg_class.oid <> source, pg_class.oid
$$;

CREATE PROCEDURE routines.watch(source regclass) LANGUAGE plpgsql AS $$
DECLARE
    wanted record;
BEGIN
    LOOP
        SELECT * INTO wanted FROM routines.unwatched(source) LIMIT 1;
        EXIT WHEN NOT FOUND;
        IF wanted.mode IS NULL THEN
            EXECUTE format('CREATE TRIGGER memory_api_%s AFTER %s', wanted.event, format(CASE wanted.event
                WHEN 'row' THEN 'INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW'
                WHEN 'insert' THEN 'INSERT ON %s REFERENCING NEW TABLE AS new_rows'
                WHEN 'update' THEN 'UPDATE ON %s REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows'
                WHEN 'delete' THEN 'DELETE ON %s REFERENCING OLD TABLE AS old_rows'
                ELSE 'TRUNCATE ON %s' END, wanted.member))
                || format(' EXECUTE FUNCTION memory_api.%s()', CASE wanted.event WHEN 'row' THEN 'note_row_change' ELSE 'note_changes' END);
        END IF;
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER memory_api_%s', wanted.member, wanted.event);
    END LOOP;
END $$;

-- Agents' memories are a source too. This file sorts after triggers.sql, which has the functions.
CALL routines.watch('memory_api.memories');
