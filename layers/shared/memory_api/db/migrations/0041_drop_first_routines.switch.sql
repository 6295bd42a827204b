-- Releases up to 0.2.0 kept their routines beside the tables. Those of 0.2.0 stay, to serve until the
-- deploy ends. Those of 0.1.0, which is known by its `notes`, use what the next migrations drop.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'memory_api'::regnamespace AND to_regclass('memory_api.notes') IS NOT NULL
          AND prorettype <> 'trigger'::regtype AND proname NOT IN ('clock', 'relayer_rows', 'relayer_tombstones')
    LOOP
        EXECUTE format('DROP ROUTINE %s', routine);
    END LOOP;
END $$;
