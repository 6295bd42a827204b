-- 0.2.0 publishes until the deploy ends, and must give these memories the same `agent_id` as we do.
DO $$
BEGIN
    IF to_regproc('memory_api.agent_rows') IS NOT NULL THEN
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION memory_api.agent_rows() RETURNS SETOF memory_api.source_row '
            'LANGUAGE sql STABLE AS %L', (SELECT prosrc FROM pg_proc WHERE oid = 'routines.agent_rows'::regproc));
    END IF;
END $$;
