-- Agents' memories are a source of the feed. This sorts after triggers.sql, which defines `watch`.
DO $$
BEGIN
    -- Making the triggers again would lock the table against its writers.
    IF NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = 'memory_api.memories'::regclass AND tgname = 'memory_api_insert'
    ) THEN
        CALL routines.watch('memory_api.memories');
    END IF;
END $$;
