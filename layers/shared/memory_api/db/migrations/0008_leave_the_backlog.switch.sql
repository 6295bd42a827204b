DO $$
DECLARE
    source regclass;
BEGIN
    -- Twice, so that a large backlog is moved before the writers are held up.
    FOR round IN 1..2 LOOP
        WITH taken AS (DELETE FROM memory_api.backlog RETURNING owner, memory_id),
        truncations AS (
            INSERT INTO memory_api.incidents SELECT 'truncated', now() FROM taken WHERE owner = '*')
        INSERT INTO memory_api.outbox
        SELECT hashtextextended(owner, 0), pg_current_xact_id()::text::bigint, clock_timestamp(), true,
               owner, memory_id
        FROM taken WHERE owner <> '*';

        -- Once these are held, no transaction has notes that its commit has yet to publish.
        FOR source IN
            SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = 'memory_api.note_changes'::regproc
        LOOP
            EXECUTE format('LOCK %s IN SHARE MODE', source);
        END LOOP;
    END LOOP;
END $$;

UPDATE memory_api.state SET relayer_table = (
    SELECT substring(prosrc FROM ' FROM (.+)$') FROM pg_proc WHERE oid = 'memory_api.relayer_rows'::regproc);
