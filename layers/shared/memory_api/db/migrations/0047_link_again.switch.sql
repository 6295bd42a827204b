-- A relayer may widen this column. PostgreSQL casts the integers that the last release's routines give.
ALTER TYPE memory_api.source_row ALTER ATTRIBUTE end_epoch TYPE bigint;

DO $$
DECLARE
    link memory_api.state := (SELECT state FROM memory_api.state);
    entries oid := to_regclass(link.relayer_table);
    -- Whether the tables are as the last release's check saw them. If not, every owner is rechecked.
    unchanged boolean := link.relayer_table IS NULL OR link.table_oids = ARRAY[
        'memory_api.state'::regclass, entries,
        (SELECT hashtext(string_agg(attnum::text, ' ' ORDER BY attname)) FROM pg_attribute
         WHERE attrelid = entries AND attname IN (SELECT name FROM routines.relayer_columns())),
        (SELECT relfilenode FROM pg_class WHERE oid = entries)]::oid[];
BEGIN
    IF link.attachment IN ('attached', 'copying') THEN
        SET LOCAL check_function_bodies = off;
        CALL routines.read_relayer_rows_from(link.relayer_table);
    END IF;
    IF unchanged AND routines.find_relayer_fault() IS NULL AND NOT EXISTS (SELECT FROM routines.unwatched(entries)) THEN
        UPDATE memory_api.state SET fingerprint = routines.fingerprint();
    END IF;
END $$;
